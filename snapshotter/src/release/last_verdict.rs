//! What the gate last said of a release's own binary.

use std::collections::BTreeMap;

use roomlog_core::{Result, Time};
use roomlog_event_store::db::Db;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::declaration::{Release, Target};
use crate::findings::{self, Finding};
use crate::inspect::Gate;
use crate::scope::Scope;

/// A verdict, and what it was on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LastVerdict {
    /// When it was given.
    pub time: Time,
    /// It judged the rooms whose last record was no older than this; null for all.
    pub active_since: Option<Time>,
    /// It judged only this cartridge's.
    pub cartridge: Option<String>,
    /// The verdict.
    #[serde(flatten)]
    pub gate: Gate,
    targets: BTreeMap<String, Target>,
}

impl Finding for LastVerdict {
    const KIND: &str = "verdict";
}

impl LastVerdict {
    pub(super) async fn of(db: &Db, release: &Release) -> Result<Option<Self>> {
        let last: Option<Self> = findings::get(db, &release.name).await?;
        // The name may have been another binary's then.
        Ok(last.filter(|last| last.targets == release.targets))
    }

    pub(super) async fn store(
        db: &Db,
        release: &Release,
        scope: &Scope,
        gate: &Gate,
    ) -> Result<()> {
        let verdict = Self {
            time: db.now(),
            active_since: scope.active_since,
            cartridge: scope.cartridge.clone(),
            gate: gate.clone(),
            targets: release.targets.clone(),
        };
        findings::put(db, &release.name, &verdict).await
    }
}
