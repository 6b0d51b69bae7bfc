use std::collections::BTreeMap;
use std::num::NonZeroU32;

use roomlog_core::Cartridge;
use roomlog_core::{Error, Hash, Head, Result, Time};
use roomlog_event_store::db::{Db, sql};
use serde::{Deserialize, Serialize};

use roomlog_core::Cartridges;

/// Which rooms a release, a plan or a gate is about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// Only rooms whose last record is no older than this.
    pub active_since: Option<Time>,
    /// Only rooms of this cartridge.
    pub cartridge: Option<String>,
}

impl Scope {
    /// Whether the room is in it.
    pub fn contains(&self, head: &Head) -> bool {
        self.active_since.is_none_or(|since| head.time >= since)
            && self
                .cartridge
                .as_ref()
                .is_none_or(|cartridge| head.room.cartridge == cartridge)
    }
}

/// The snapshots that a release wants for one cartridge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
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

    /// Every release, with the database's clock.
    pub(super) async fn all(db: &Db) -> Result<Vec<(Self, Time)>> {
        let query = "SELECT name, targets, active_since, rate, not_before, state, {now} FROM roomlog_releases ORDER BY name";
        let rows: Vec<(String, String, Option<i64>, Option<i64>, i64, String, i64)> =
            db.read(sql(query)).await?;
        let release = |(name, targets, active_since, rate, not_before, state, now): (
            _,
            String,
            Option<_>,
            Option<i64>,
            _,
            String,
            _,
        )| {
            let known = [
                ReleaseState::Running,
                ReleaseState::Paused,
                ReleaseState::Superseded,
            ]
            .into_iter()
            .find(|known| known.name() == state);
            let release = Self {
                targets: serde_json::from_str(&targets)
                    .map_err(|_| Error::invalid(format!("release {name} is damaged")))?,
                name,
                active_since: active_since.map(Time::from_micros),
                rate: rate.and_then(|rate| NonZeroU32::new(rate.try_into().ok()?)),
                not_before: Time::from_micros(not_before),
                state: known.unwrap_or(ReleaseState::Cancelled),
            };
            Ok((release, Time::from_micros(now)))
        };
        rows.into_iter().map(release).collect()
    }
}
