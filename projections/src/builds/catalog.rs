//! What is stored of each build, and reading that from the table of builds.

use roomlog_core::{Hasher, Result, Time};
use roomlog_event_store::db::{Db, Transaction, sql};
use serde::{Deserialize, Serialize};

use crate::definition::Definition;
use crate::row_schema::RowSchema;

const LISTING: &str = "SELECT build, name, version, state, successor, shape
    FROM roomlog_builds
    WHERE state <> 'dropped'
    ORDER BY name, build";

/// Where a build stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BuildState {
    /// It has not caught up yet, and nobody reads it.
    Building,
    /// It is the one that reporting tools read, and binaries that have no complete build of their
    /// own version.
    Live,
    /// It is complete, and read and kept up by the binaries that have its version.
    Standby,
}

impl BuildState {
    pub(super) fn as_stored(self) -> &'static str {
        match self {
            Self::Building => "building",
            Self::Live => "live",
            Self::Standby => "standby",
        }
    }

    fn from_stored(state: &str) -> Self {
        match state {
            "live" => Self::Live,
            "standby" => Self::Standby,
            _ => Self::Building,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Build {
    pub id: i64,
    pub name: String,
    pub version: u32,
    pub state: BuildState,
    /// Whether it is to become the live one once it has caught up.
    pub successor: bool,
    pub shape: Shape,
}

/// What is stored of a build's definition, for binaries that do not have it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shape {
    #[serde(flatten)]
    pub schema: RowSchema,
    /// For one across rooms: the name and the version of the per-room model that it is made of.
    pub source: Option<(String, u32)>,
    /// For a subscription that left out what was stored already: when its first worker started.
    pub since: Option<Time>,
    /// Whether it may take over although it lacks archived rooms.
    #[serde(default)]
    pub does_without_archived: bool,
}

impl Shape {
    pub fn of(definition: &Definition, now: Time) -> Self {
        Self {
            schema: definition.schema.clone(),
            source: source_of(definition),
            since: definition.starts_now().then_some(now),
            does_without_archived: false,
        }
    }
}

fn source_of(definition: &Definition) -> Option<(String, u32)> {
    let source = &definition.across.as_ref()?.source;
    Some((source.name.into(), source.version))
}

/// The set that holds archived rooms' rows in one version of a per-room model. It belongs to no
/// build, so a rebuild has it too, and 0.1.0 leaves it alone. It is far below any other set.
pub(crate) fn kept_rows(name: &str, version: u32) -> i64 {
    let hash = Hasher::default().text(name).integer(version).hash();
    // With the top two bits 10, it is below -2^62.
    (hash.mark() | i64::MIN) & !(1 << 62)
}

impl Build {
    /// The set that holds its rooms' rows, checkpoints and cursors. A build across rooms has its
    /// results under its id, and these under the negative, where 0.1.0's archiving leaves them.
    pub fn room_rows(&self) -> i64 {
        if self.is_across_rooms() {
            -self.id
        } else {
            self.id
        }
    }

    /// The set that holds archived rooms' rows for it.
    pub fn kept_rows(&self) -> i64 {
        match &self.shape.source {
            Some((name, version)) => kept_rows(name, *version),
            None => kept_rows(&self.name, self.version),
        }
    }

    pub fn is_across_rooms(&self) -> bool {
        self.shape.source.is_some()
    }

    pub fn is_subscription(&self) -> bool {
        self.version == 0
    }

    pub fn is_of(&self, definition: &Definition) -> bool {
        self.name == definition.name && self.version == definition.version
    }

    /// Whether it is made of the same per-room model as the definition. If not, the definition needs
    /// a new version.
    pub fn has_source_of(&self, definition: &Definition) -> bool {
        self.shape.source == source_of(definition)
    }

    /// The name of its leases.
    pub fn job(&self) -> String {
        format!("build {}", self.id)
    }

    /// Whether it is to be put to use, or to become the live one, once it has caught up.
    pub fn is_waiting(&self) -> bool {
        self.state == BuildState::Building || self.successor
    }

    pub fn is_live(&self) -> bool {
        self.state == BuildState::Live
    }

    pub fn is_complete(&self) -> bool {
        self.state != BuildState::Building
    }
}

#[derive(sqlx::FromRow)]
struct BuildRow {
    build: i64,
    name: String,
    version: i64,
    state: String,
    successor: i64,
    shape: String,
}

impl From<BuildRow> for Build {
    fn from(row: BuildRow) -> Self {
        Self {
            id: row.build,
            name: row.name,
            version: row.version as u32,
            state: BuildState::from_stored(&row.state),
            successor: row.successor != 0,
            shape: serde_json::from_str(&row.shape).unwrap_or_default(),
        }
    }
}

/// Every build that is not dropped, by name and then oldest first.
pub(crate) async fn all(db: &Db) -> Result<Vec<Build>> {
    let rows: Vec<BuildRow> = db.read(sql(LISTING)).await?;
    Ok(rows.into_iter().map(Build::from).collect())
}

pub(super) async fn dropped(db: &Db) -> Result<Vec<Build>> {
    let query = sql("SELECT build, name, version, state, successor, shape
         FROM roomlog_builds WHERE state = 'dropped'");
    let rows: Vec<BuildRow> = db.read(query).await?;
    Ok(rows.into_iter().map(Build::from).collect())
}

/// Like [`all`], as a transaction sees them.
pub(crate) async fn all_in(transaction: &mut Transaction) -> Result<Vec<Build>> {
    let rows: Vec<BuildRow> = transaction.fetch(sql(LISTING)).await?;
    Ok(rows.into_iter().map(Build::from).collect())
}

/// Like [`all_in`], and the dropped builds too.
pub(crate) async fn with_dropped_in(transaction: &mut Transaction) -> Result<Vec<Build>> {
    let query = sql("SELECT build, name, version, state, successor, shape
         FROM roomlog_builds ORDER BY name, build");
    let rows: Vec<BuildRow> = transaction.fetch(query).await?;
    Ok(rows.into_iter().map(Build::from).collect())
}

/// The build that a binary with this definition reads: its own version's if that is complete, and
/// else the live one.
pub(crate) async fn readable(db: &Db, definition: &Definition) -> Result<Option<Build>> {
    let builds = all(db).await?;
    let own = builds
        .iter()
        .find(|build| build.is_of(definition) && build.is_complete());
    let live = builds
        .iter()
        .find(|build| build.name == definition.name && build.is_live());
    Ok(own.or(live).cloned())
}
