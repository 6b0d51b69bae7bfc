//! A build is one set of rows for one version of a projection. Several exist at once, and one of each name is live.

use std::time::Duration;

use roomlog_core::{Error, Result};
use roomlog_event_store::db::{Db, IDLE_LIMIT, Query, Transaction, sql};
use roomlog_event_store::joins::partitions;

use crate::shape::Shape;
use crate::{Definition, Projections, views};

/// One statement deletes this many rows, and the rest of the last one's room.
const PURGE_ROWS: usize = 4096;

/// Where a build stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BuildState {
    /// It has not caught up yet, and nobody reads it.
    Building,
    /// It is the one that reporting tools read, and binaries that have no complete build of their own version.
    Live,
    /// It is complete, and read and kept up by the binaries that have its version.
    Standby,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Build {
    pub id: i64,
    pub name: String,
    pub version: u32,
    pub state: BuildState,
    pub successor: bool,
    pub shape: Shape,
}

type BuildRow = (i64, String, i64, String, i64, String);

fn listing() -> Query<'static> {
    sql(
        "SELECT build, name, version, state, successor, shape FROM roomlog_builds WHERE state <> 'dropped' ORDER BY name, build",
    )
}

fn builds(rows: Vec<BuildRow>) -> Vec<Build> {
    let build = |(id, name, version, state, successor, shape): BuildRow| Build {
        id,
        name,
        version: version as u32,
        state: match state.as_str() {
            "live" => BuildState::Live,
            "standby" => BuildState::Standby,
            _ => BuildState::Building,
        },
        successor: successor != 0,
        shape: serde_json::from_str(&shape).unwrap_or_default(),
    };
    rows.into_iter().map(build).collect()
}

/// Every build that is not dropped, by name and then oldest first.
pub(crate) async fn all(db: &Db) -> Result<Vec<Build>> {
    db.read(listing()).await.map(builds)
}

/// The build that a binary with this definition reads: its own version's if that is complete, and else the live one.
pub(crate) fn readable<'a>(builds: &'a [Build], definition: &Definition) -> Option<&'a Build> {
    let own = builds
        .iter()
        .find(|build| build.is_of(definition) && build.state != BuildState::Building);
    own.or_else(|| {
        builds
            .iter()
            .find(|build| build.name == definition.name && build.state == BuildState::Live)
    })
}

impl Build {
    pub fn is_of(&self, definition: &Definition) -> bool {
        self.name == definition.name && self.version == definition.version
    }

    /// The name of its leases.
    pub fn job(&self) -> String {
        format!("build {}", self.id)
    }

    /// Whether something is to happen once it has caught up.
    pub fn is_waiting(&self) -> bool {
        self.state == BuildState::Building || self.successor
    }
}

/// The builds of one name, which nobody else can change until this ends.
struct Locked {
    transaction: Transaction,
    builds: Vec<Build>,
}

impl Locked {
    async fn open(db: &Db, name: &str) -> Result<Self> {
        let mut transaction = db.begin(IDLE_LIMIT).await?;
        transaction
            .execute(sql(
                "SELECT {postgres: pg_advisory_xact_lock(hashtext('roomlog_builds'))}{sqlite: 1}",
            ))
            .await?;
        let mut builds = builds(transaction.fetch(listing()).await?);
        builds.retain(|build| build.name == name);
        Ok(Self {
            transaction,
            builds,
        })
    }

    fn live(&self) -> Option<&Build> {
        self.builds
            .iter()
            .find(|build| build.state == BuildState::Live)
    }

    async fn set(&mut self, build: i64, state: &str) -> Result<()> {
        let update = sql("UPDATE roomlog_builds SET state = $2, successor = 0 WHERE build = $1");
        self.transaction
            .execute(update.bind(build).bind(state))
            .await
            .map(drop)
    }

    async fn add(&mut self, definition: &Definition) -> Result<()> {
        let insert = sql(
            "INSERT INTO roomlog_builds (build, name, version, state, successor, shape)
             SELECT coalesce(max(build), 0) + 1, $1, $2, $3, $4, $5 FROM roomlog_builds",
        );
        // The first has nothing to replace, so it is read as it grows.
        let first =
            self.live().is_none() && !self.builds.iter().any(|build| build.is_of(definition));
        let newest = self
            .builds
            .iter()
            .all(|build| build.version < definition.version);
        let (state, successor) = if first {
            ("live", false)
        } else {
            ("building", newest)
        };
        let shape = serde_json::to_string(&definition.shape).map_err(Error::invalid)?;
        let insert = insert
            .bind(definition.name)
            .bind(definition.version)
            .bind(state)
            .bind(u32::from(successor));
        self.transaction
            .execute(insert.bind(shape.as_str()))
            .await
            .map(drop)
    }
}

impl Projections {
    /// Makes sure that the definition has a build. Only the newest version so far takes over by itself.
    pub(crate) async fn register(&self, definition: &Definition) -> Result<()> {
        let mut locked = Locked::open(self.store.db(), definition.name).await?;
        if !locked.builds.iter().any(|build| build.is_of(definition)) {
            locked.add(definition).await?;
        }
        locked.transaction.commit().await?;
        views::refresh(self.store.db(), definition.name).await
    }

    /// Starts a fresh build of this binary's version beside the one in use, unless one is under way. Workers fill it,
    /// and it then replaces the other at once.
    pub async fn rebuild(&self, name: &str) -> Result<()> {
        self.check_reach(None)?;
        let definition = self.read_model(name)?;
        let mut locked = Locked::open(self.store.db(), name).await?;
        if !locked
            .builds
            .iter()
            .any(|build| build.is_of(definition) && build.state == BuildState::Building)
        {
            locked.add(definition).await?;
        }
        locked.transaction.commit().await?;
        views::refresh(self.store.db(), name).await
    }

    /// Has this binary's version become the live one once it has caught up, in place of any other that was to.
    pub async fn activate(&self, name: &str) -> Result<()> {
        self.check_reach(None)?;
        let definition = self.read_model(name)?;
        self.register(definition).await?;
        let mut locked = Locked::open(self.store.db(), name).await?;
        let update =
            sql("UPDATE roomlog_builds SET successor = CASE WHEN version = $2 AND state <> 'live' THEN 1 ELSE 0 END
             WHERE name = $1 AND state <> 'dropped'");
        locked
            .transaction
            .execute(update.bind(name).bind(definition.version))
            .await?;
        locked.transaction.commit().await
    }

    /// Deletes the rows of a version that is not live. With `force`, even if it is live or this binary's own.
    /// Returns the number of rows.
    pub async fn retire(&self, name: &str, version: u32, force: bool) -> Result<u64> {
        self.check_reach(None)?;
        // Counted first, since any running worker shares in the deleting.
        let count = sql(format!(
            "SELECT (SELECT count(*)
                FROM roomlog_rows w WHERE w.part = {part} AND w.build = b.build)
             FROM roomlog_builds b, {all_partitions}
             WHERE b.name = $1 AND b.version = $2 AND b.state <> 'dropped'",
            all_partitions = partitions::all(),
            part = partitions::PART,
        ));
        let counts: Vec<(i64,)> = self.store.db().read(count.bind(name).bind(version)).await?;
        let rows: i64 = counts.iter().map(|(rows,)| rows).sum();
        let mut locked = Locked::open(self.store.db(), name).await?;
        let retiring: Vec<_> = locked
            .builds
            .iter()
            .filter(|build| build.version == version)
            .cloned()
            .collect();
        let own = self
            .definitions
            .iter()
            .any(|definition| retiring.iter().any(|build| build.is_of(definition)));
        if retiring.is_empty() {
            return Err(Error::NotFound(format!(
                "{name:?} has no version {version}"
            )));
        } else if !force && (own || retiring.iter().any(|build| build.state == BuildState::Live)) {
            return Err(Error::invalid(format_args!(
                "version {version} of {name} is live, or this binary's own"
            )));
        }
        for build in retiring {
            locked.set(build.id, "dropped").await?;
        }
        locked.transaction.commit().await?;
        views::refresh(self.store.db(), name).await?;
        self.purge(Duration::MAX).await.map(|_| rows as u64)
    }

    /// Puts a build that has caught up to use, unless it parks a room that the build it would replace serves.
    pub(crate) async fn complete(&self, caught_up: &Build) -> Result<()> {
        let mut locked = Locked::open(self.store.db(), &caught_up.name).await?;
        let Some(build) = locked
            .builds
            .iter()
            .find(|build| build.id == caught_up.id && build.is_waiting())
            .cloned()
        else {
            return locked.transaction.rollback().await;
        };
        let twin = |other: &&Build| {
            other.id != build.id
                && other.version == build.version
                && other.state != BuildState::Building
        };
        let (twin, live) = (
            locked.builds.iter().find(twin).cloned(),
            locked.live().cloned(),
        );
        let replaced_live = live.filter(|live| build.successor || live.version == build.version);
        for replaced in twin.iter().chain(&replaced_live) {
            // The `+ 0` leaves only the index of parked rooms to search by.
            let regressions = sql("SELECT count(*) FROM roomlog_checkpoints new {sqlite: INDEXED BY roomlog_parked}
                 {each roomlog_checkpoints old ON old.part = new.part AND old.build = $2 AND old.room = new.room}
                 WHERE new.build + 0 = $1 AND new.retry_at IS NOT NULL AND new.attempts > 0 AND old.attempts = 0");
            if locked
                .transaction
                .fetch::<(i64,)>(regressions.bind(build.id).bind(replaced.id))
                .await?
                != [(0,)]
            {
                return locked.transaction.rollback().await;
            }
        }
        if let Some(live) = &replaced_live {
            locked.set(live.id, "standby").await?;
        }
        if let Some(twin) = &twin {
            locked.set(twin.id, "dropped").await?;
        }
        if build.successor {
            // An older version that catches up later must not take over from this one.
            let overtaken =
                sql("UPDATE roomlog_builds SET successor = 0 WHERE name = $1 AND version < $2");
            locked
                .transaction
                .execute(overtaken.bind(build.name.as_str()).bind(build.version))
                .await?;
        }
        let goes_live = replaced_live.is_some() || locked.live().is_none();
        locked
            .set(build.id, if goes_live { "live" } else { "standby" })
            .await?;
        locked.transaction.commit().await?;
        tracing::info!(
            projection = build.name,
            version = build.version,
            live = goes_live,
            "a build has caught up and is in use"
        );
        views::refresh(self.store.db(), &build.name).await?;
        Ok(())
    }

    /// Deletes what dropped builds left, a few rooms at a time.
    /// Stops after about `time`. Returns whether it finished.
    pub(crate) async fn purge(&self, time: Duration) -> Result<bool> {
        let (db, started) = (self.store.db(), tokio::time::Instant::now());
        // Each table goes by its own contents, so that two purges at once leave nothing behind.
        for table in ["roomlog_rows", "roomlog_checkpoints"] {
            let left = sql(format!(
                "SELECT {part}, b.build
                 FROM roomlog_builds b, {all_partitions}
                 WHERE b.state = 'dropped' AND (
                    SELECT room FROM {table} t WHERE t.part = {part} AND t.build = b.build
                    ORDER BY room LIMIT 1
                 ) IS NOT NULL",
                all_partitions = partitions::all(),
                part = partitions::PART,
            ));
            let delete = format!(
                "DELETE FROM {table} WHERE part = $1 AND build = $2 AND room <= (SELECT max(room) FROM (
                    SELECT room FROM {table} WHERE part = $1 AND build = $2 ORDER BY room LIMIT $3) AS first)"
            );
            for (part, build) in db.read::<(i64, i64)>(left).await? {
                while db
                    .execute(sql(delete.clone()).bind(part).bind(build).bind(PURGE_ROWS))
                    .await?
                    > 0
                {
                    if started.elapsed() >= time {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(true)
    }
}
