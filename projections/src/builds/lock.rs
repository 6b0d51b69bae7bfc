//! The statements that change builds, which all run under one lock.

use roomlog_core::{Error, Result, Time};
use roomlog_event_store::db::{Db, IDLE_LIMIT, Transaction, sql};

use super::catalog::{self, Build, BuildState, Shape};
use crate::definition::Definition;
use crate::starting;

/// The builds of one name, which nobody else can change until this ends.
pub(super) struct LockedBuilds {
    transaction: Transaction,
    /// As they were when the lock was taken.
    builds: Vec<Build>,
}

impl LockedBuilds {
    pub async fn open(db: &Db, name: &str) -> Result<Self> {
        let mut transaction = db.begin(IDLE_LIMIT).await?;
        let lock =
            sql("SELECT {postgres: pg_advisory_xact_lock(hashtext('roomlog_builds'))}{sqlite: 1}");
        transaction.execute(lock).await?;

        let mut builds = catalog::all_in(&mut transaction).await?;
        builds.retain(|build| build.name == name);
        Ok(Self {
            transaction,
            builds,
        })
    }

    pub fn builds(&self) -> &[Build] {
        &self.builds
    }

    pub fn find(&self, is_wanted: impl Fn(&Build) -> bool) -> Option<Build> {
        self.builds.iter().find(|build| is_wanted(build)).cloned()
    }

    pub fn has(&self, is_wanted: impl Fn(&Build) -> bool) -> bool {
        self.builds.iter().any(is_wanted)
    }

    /// Adds a build. Only the newest version so far takes over by itself.
    pub async fn add(&mut self, definition: &Definition, since: Time) -> Result<()> {
        // The first has nothing to replace, so it is read as it grows.
        let is_first = !self.has(|build| build.is_live() || build.is_of(definition));
        let state = if is_first {
            BuildState::Live
        } else {
            BuildState::Building
        };
        let is_newest = !self.has(|build| build.version >= definition.version);
        let is_successor = !is_first && is_newest;
        let shape = Shape::of(definition, since);
        let shape = serde_json::to_string(&shape).map_err(Error::invalid)?;

        let insert = sql(
            "INSERT INTO roomlog_builds (build, name, version, state, successor, shape, writer)
             SELECT coalesce(max(build), 0) + 1, $1, $2, $3, $4, $5, 2 FROM roomlog_builds
             RETURNING build",
        )
        .bind(definition.name)
        .bind(definition.version)
        .bind(state.as_stored())
        .bind(u32::from(is_successor))
        .bind(shape.as_str());
        let (build,) = self.transaction.fetch(insert).await?.remove(0);

        if definition.starts_now() {
            starting::pass_over_history(&mut self.transaction, build, definition, since).await?;
        }
        Ok(())
    }

    pub async fn do_without_archived(&mut self, build: &Build) -> Result<()> {
        let shape = Shape {
            does_without_archived: true,
            ..build.shape.clone()
        };
        let shape = serde_json::to_string(&shape).map_err(Error::invalid)?;
        let update = sql("UPDATE roomlog_builds SET shape = $2 WHERE build = $1");
        let update = update.bind(build.id).bind(shape.as_str());
        self.transaction.execute(update).await?;
        Ok(())
    }

    pub async fn set_state(&mut self, build: &Build, state: BuildState) -> Result<()> {
        self.store_state(build, state.as_stored()).await
    }

    /// The build's rows stay until they are [purged](super::purge).
    pub async fn mark_dropped(&mut self, build: &Build) -> Result<()> {
        self.store_state(build, "dropped").await
    }

    async fn store_state(&mut self, build: &Build, state: &str) -> Result<()> {
        let update = sql("UPDATE roomlog_builds SET state = $2, successor = 0 WHERE build = $1")
            .bind(build.id)
            .bind(state);
        self.transaction.execute(update).await?;
        Ok(())
    }

    /// Leaves this version as the only one that is to take over.
    pub async fn choose_successor(&mut self, definition: &Definition) -> Result<()> {
        let update = sql("UPDATE roomlog_builds
             SET successor = CASE WHEN version = $2 AND state <> 'live' THEN 1 ELSE 0 END
             WHERE name = $1 AND state <> 'dropped'")
        .bind(definition.name)
        .bind(definition.version);
        self.transaction.execute(update).await?;
        Ok(())
    }

    /// An older version that catches up later must not take over from this one.
    pub async fn cancel_older_successors(&mut self, build: &Build) -> Result<()> {
        let update =
            sql("UPDATE roomlog_builds SET successor = 0 WHERE name = $1 AND version < $2")
                .bind(build.name.as_str())
                .bind(build.version);
        self.transaction.execute(update).await?;
        Ok(())
    }

    /// Whether `new` parks a room that `old` serves.
    pub async fn has_regressions(&mut self, new: &Build, old: &Build) -> Result<bool> {
        // The `+ 0` leaves only the index of parked rooms to search by.
        let count = sql("SELECT count(*)
             FROM roomlog_checkpoints new {sqlite: INDEXED BY roomlog_parked}
             {each roomlog_checkpoints old ON old.part = new.part AND old.build = $2
                AND old.room = new.room}
             WHERE new.build + 0 = $1 AND new.retry_at IS NOT NULL AND new.attempts > 0
                AND old.attempts = 0")
        .bind(new.room_rows())
        .bind(old.room_rows());
        let counted: Vec<(i64,)> = self.transaction.fetch(count).await?;
        Ok(counted != [(0,)])
    }

    pub async fn commit(self) -> Result<()> {
        self.transaction.commit().await
    }

    pub async fn rollback(self) -> Result<()> {
        self.transaction.rollback().await
    }
}
