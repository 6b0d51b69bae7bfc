//! What a release is: the snapshots that it wants, of which rooms, from when and how fast.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use roomlog_core::{Cartridge, Cartridges, Hash, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[cfg(doc)]
use crate::scope::Scope;

/// The snapshots that a release wants for one cartridge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Target {
    /// The snapshot schema version.
    pub version: u32,
    /// The fingerprint of its shape.
    pub fingerprint: Hash,
}

impl Target {
    pub(super) fn of(cartridge: &Cartridge) -> Self {
        Self {
            version: cartridge.snapshot_format().version(),
            fingerprint: cartridge.snapshot_format().fingerprint(),
        }
    }
}

/// Whether workers may work on a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReleaseState {
    /// Yes, from its start time on, topping up rooms that change.
    Running,
    /// Not until it is resumed.
    Paused,
    /// Not unless it is scheduled again.
    Cancelled,
    /// No: a later release wants the same snapshots, on its own terms.
    Superseded,
}

impl ReleaseState {
    /// Whether it is running or paused.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Running | Self::Paused)
    }

    /// Its name in the database and in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Cancelled => "cancelled",
            Self::Superseded => "superseded",
        }
    }
}

/// A declared release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Release {
    /// Its name.
    #[serde(rename = "release")]
    pub name: String,
    /// What it wants, by cartridge.
    pub targets: BTreeMap<String, Target>,
    /// See [`Scope::active_since`].
    pub active_since: Option<Time>,
    /// Events a second, for all workers together.
    pub rate: Option<NonZeroU32>,
    /// When work may start.
    pub not_before: Time,
    /// Whether it may go on.
    pub state: ReleaseState,
}

impl Release {
    /// Whether this binary writes the snapshots that the release wants.
    pub fn suits(&self, cartridges: &Cartridges) -> bool {
        self.targets.iter().all(|(name, target)| {
            cartridges
                .get(name)
                .is_ok_and(|cartridge| Target::of(cartridge) == *target)
        })
    }

    pub(crate) fn wants(&self, cartridge: &str, version: u32) -> bool {
        self.targets
            .get(cartridge)
            .is_some_and(|target| target.version == version)
    }

    /// Whether the two are the same, but for their rates.
    pub(super) fn has_same_terms(&self, other: &Self) -> bool {
        let at_own_rate = Self {
            rate: self.rate,
            ..other.clone()
        };
        *self == at_own_rate
    }

    /// Whether it wants no more than these.
    pub(super) fn is_covered_by(&self, targets: &BTreeMap<String, Target>) -> bool {
        self.targets
            .iter()
            .all(|(name, target)| targets.get(name) == Some(target))
    }
}
