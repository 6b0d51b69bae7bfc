//! What a comparison found, as it is stored, and what the gate makes of it.

use std::collections::BTreeMap;

use roomlog_core::{At, Cartridge, Hash, Result, Time};
use roomlog_event_store::db::Db;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::abilities::Abilities;
use crate::findings::{self, Finding};
use crate::problem::RoomProblem;
use crate::scope::Scope;

/// How one cartridge's rooms differ between two binaries.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    /// The cartridge.
    pub cartridge: String,
    /// The new binary's snapshot schema version.
    pub version: u32,
    /// The fingerprint of its shape.
    pub fingerprint: Hash,
    /// The old binary's version.
    pub old_version: u32,
    /// When it began.
    pub time: Time,
    /// It covered the rooms whose last record was no older than this; null for all.
    pub active_since: Option<Time>,
    /// Rooms that were compared.
    pub rooms: u64,
    /// Those that differ, at accepted paths too.
    pub changed: u64,
    /// Rooms with events that the old binary never knew.
    pub newer: u64,
    /// Rooms that the new binary could not fold.
    pub failed: u64,
    /// The first of those.
    pub problems: Vec<RoomProblem>,
    /// By path.
    pub differences: Vec<Difference>,
    /// Every path that has been accepted for this version, with all that is inside it.
    pub accepted: BTreeMap<String, Acceptance>,
}

/// The rooms that differ at one path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    /// A JSON Pointer, with `*` for each key of a map and each index of a list.
    pub path: String,
    /// How many.
    pub rooms: u64,
    /// Whether it is meant.
    pub accepted: bool,
    /// One of them.
    pub example: Example,
}

/// One place at which one room differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Example {
    /// The room's name.
    pub room: String,
    /// Where it was compared.
    pub at: At,
    /// The place itself. It is shown once, and never stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values: Option<ExampleValues>,
}

/// Each value is the start of its JSON, or says in brackets why it is not shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ExampleValues {
    /// The JSON Pointer.
    pub path: String,
    /// The old binary's.
    pub old: String,
    /// The new one's.
    pub new: String,
}

/// Who said that a difference is meant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Acceptance {
    /// Who.
    pub actor: String,
    /// When.
    pub time: Time,
}

impl Finding for Comparison {
    const KIND: &str = "comparison";
}

impl Comparison {
    /// The last comparison of this snapshot version with a lower one.
    pub(crate) async fn stored(db: &Db, cartridge: &str, version: u32) -> Result<Option<Self>> {
        findings::get(db, &findings::of_version(cartridge, version)).await
    }

    /// A room's values are left out, since deleting the room would not reach them here.
    pub(super) async fn store(&self, db: &Db) -> Result<()> {
        let mut stored = self.clone();
        for difference in &mut stored.differences {
            difference.example.values = None;
        }
        let name = findings::of_version(&self.cartridge, self.version);
        findings::put(db, &name, &stored).await
    }

    /// Whether every room was compared, and differs only as was accepted.
    pub fn is_clear(&self) -> bool {
        self.failed == 0 && self.unaccepted().is_empty()
    }

    fn unaccepted(&self) -> Vec<&str> {
        let unaccepted = self.differences.iter().filter(|one| !one.accepted);
        unaccepted.map(|one| one.path.as_str()).collect()
    }

    fn covers(&self, scope: &Scope) -> bool {
        // None is before any time.
        self.active_since <= scope.active_since
    }

    /// Why the gate must say no to a cartridge that has snapshots of a lower version, if it must.
    pub(crate) async fn objection(
        db: &Db,
        cartridge: &Cartridge,
        scope: &Scope,
    ) -> Result<Option<String>> {
        let name = cartridge.name();
        let format = cartridge.snapshot_format();
        let version = format.version();
        let command = format!(
            "`snapshots compare {} --with OLD_BINARY`",
            scope.as_flags(db.now())
        );

        let stored = Self::stored(db, name, version).await?;
        let Some(last) = stored.filter(|last| last.fingerprint == format.fingerprint()) else {
            return Ok(Some(format!(
                "snapshot version {version} of {name} may give old games other states: run {command}"
            )));
        };

        let served = Abilities::served_version(db, name).await?;
        let unaccepted = last.unaccepted();

        let objection = if last.old_version < served && served < version {
            format!(
                "{name} was compared with snapshot version {}, but {served} is in production: \
                 run {command}",
                last.old_version
            )
        } else if !unaccepted.is_empty() {
            format!(
                "this binary gives {} of {} {name} rooms other states, at {}: correct the fold \
                 or add --accept PATH, and run {command}",
                last.changed,
                last.rooms,
                unaccepted.join(", ")
            )
        } else if last.failed > 0 {
            format!(
                "this binary could not fold {} of the {name} rooms: put that right, and run \
                 {command}",
                last.failed
            )
        } else if !last.covers(scope) {
            format!(
                "the last comparison of {name} covered fewer rooms than this scope: run {command}"
            )
        } else {
            return Ok(None);
        };
        Ok(Some(objection))
    }
}
