use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use roomlog_event_store::db::{Db, sql};
use roomlog_event_store::{Error, Hash, Head, Result, Time, check_name};
use serde::{Deserialize, Serialize};

use crate::{Format, Formats, Snapshots};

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
            && self.cartridge.as_ref().is_none_or(|cartridge| head.room.cartridge == cartridge)
    }
}

/// The snapshots that a release wants for one cartridge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// The snapshot schema version.
    pub version: u32,
    /// The fingerprint of its shape.
    pub fingerprint: Hash,
}

impl Target {
    fn of(format: &Format) -> Self {
        Self { version: format.version(), fingerprint: format.fingerprint() }
    }
}

/// Whether workers may work on a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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
    pub fn suits(&self, formats: &Formats) -> bool {
        self.targets.iter().all(|(name, target)| formats.get(name).is_ok_and(|format| Target::of(format) == *target))
    }

    /// Every release, with the database's clock.
    pub(super) async fn all(db: &Db) -> Result<Vec<(Self, Time)>> {
        let query =
            "SELECT name, targets, active_since, rate, not_before, state, {now} FROM roomlog_releases ORDER BY name";
        let rows: Vec<(String, String, Option<i64>, Option<i64>, i64, String, i64)> = db.read(sql(query)).await?;
        let release = |(name, targets, active_since, rate, not_before, state, now): (
            _,
            String,
            Option<_>,
            Option<i64>,
            _,
            String,
            _,
        )| {
            let known = [ReleaseState::Running, ReleaseState::Paused, ReleaseState::Superseded]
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

impl Snapshots {
    /// Declares a release of this binary's snapshot versions, in place of any with the same name. It supersedes
    /// others that want no more than the same versions, since they would top up rooms outside its rate and start time.
    ///
    /// Rooms that have a sound snapshot at their head cost next to nothing the second time; failed ones are retried.
    pub async fn schedule(
        &self,
        name: &str,
        scope: &Scope,
        rate: Option<NonZeroU32>,
        not_before: Option<Time>,
    ) -> Result<Release> {
        check_name("release name", name)?;
        let formats = match &scope.cartridge {
            Some(cartridge) => vec![self.formats.get(cartridge)?],
            None => self.formats.iter().collect(),
        };
        let targets: BTreeMap<_, _> =
            formats.iter().map(|format| (format.cartridge().name(), Target::of(format))).collect();
        let covered =
            |other: &Release| other.targets.iter().all(|(name, target)| targets.get(name.as_str()) == Some(target));
        let superseded: Vec<_> = self.releases().await?.into_iter().filter(covered).collect();
        let targets = serde_json::to_string(&targets).map_err(Error::invalid)?;
        let declare =
            sql("INSERT INTO roomlog_releases (name, targets, active_since, rate, not_before, state, paid_until)
             VALUES ($1, $2, $3, $4, coalesce($5, {now}), 'running', 0)
             ON CONFLICT (name) DO UPDATE SET targets = $2, active_since = $3, rate = $4,
                not_before = excluded.not_before, state = 'running'");
        let declare = (declare.bind(name).bind(targets.as_str()).bind(scope.active_since.map(Time::micros)))
            .bind(rate.map(|rate| i64::from(rate.get())))
            .bind(not_before.map(Time::micros));
        let mut transaction = self.store.db().begin(Duration::from_secs(15)).await?;
        for other in &superseded {
            let supersede =
                sql("UPDATE roomlog_releases SET state = 'superseded' WHERE name = $1 AND state <> 'cancelled'");
            transaction.execute(supersede.bind(other.name.as_str())).await?;
        }
        transaction.execute(declare).await?;
        // Raising the tokens fences workers that are busy with the release as it was declared before.
        let fence = sql("UPDATE roomlog_leases SET token = token + 1 WHERE job = 'release ' || $1");
        transaction.execute(fence.bind(name)).await?;
        transaction.execute(sql("DELETE FROM roomlog_release_rooms WHERE release = $1").bind(name)).await?;
        transaction.commit().await?;
        self.release(name).await
    }

    /// Every declared release, by name.
    pub async fn releases(&self) -> Result<Vec<Release>> {
        Ok(Release::all(self.store.db()).await?.into_iter().map(|(release, _)| release).collect())
    }

    /// The release with this name.
    pub async fn release(&self, name: &str) -> Result<Release> {
        let found = self.releases().await?.into_iter().find(|release| release.name == name);
        found.ok_or_else(|| Error::NotFound(format!("there is no release named {name:?}")))
    }
}
