//! The SQL of the releases table.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use roomlog_core::{Error, Result, Time};
use roomlog_event_store::db::{Db, Transaction, sql};

use super::declaration::{Release, ReleaseState, Target};

#[derive(sqlx::FromRow)]
struct ReleaseRow {
    name: String,
    targets: String,
    active_since: Option<i64>,
    rate: Option<i64>,
    not_before: i64,
    state: String,
    read_at: i64,
}

impl ReleaseRow {
    fn into_release(self) -> Result<Release> {
        let targets = serde_json::from_str(&self.targets)
            .map_err(|_| Error::invalid(format!("release {} is damaged", self.name)))?;
        let rate = self.rate.and_then(|rate| u32::try_from(rate).ok());
        let state = match self.state.as_str() {
            "running" => ReleaseState::Running,
            "paused" => ReleaseState::Paused,
            "superseded" => ReleaseState::Superseded,
            _ => ReleaseState::Cancelled,
        };

        Ok(Release {
            name: self.name,
            targets,
            active_since: self.active_since.map(Time::from_micros),
            rate: rate.and_then(NonZeroU32::new),
            not_before: Time::from_micros(self.not_before),
            state,
        })
    }
}

/// Every release, by name, with the database's clock.
pub(super) async fn all(db: &Db) -> Result<Vec<(Release, Time)>> {
    let query = sql(
        "SELECT name, targets, active_since, rate, not_before, state, {now} AS read_at
         FROM roomlog_releases
         ORDER BY name",
    );

    let mut releases = Vec::new();
    for row in db.read::<ReleaseRow>(query).await? {
        let now = Time::from_micros(row.read_at);
        releases.push((row.into_release()?, now));
    }
    Ok(releases)
}

/// A release to store, as running.
pub(super) struct NewRelease<'a> {
    pub name: &'a str,
    pub targets: &'a BTreeMap<String, Target>,
    pub active_since: Option<Time>,
    pub rate: Option<NonZeroU32>,
    /// None for now.
    pub not_before: Option<Time>,
}

/// Stores a release in place of any with its name.
pub(super) async fn put(transaction: &mut Transaction, release: NewRelease<'_>) -> Result<()> {
    let targets = serde_json::to_string(release.targets).map_err(Error::invalid)?;
    // `writer` tells this row from one of 0.1.0, which is refused once the upgrade is finished.
    let query = sql("INSERT INTO roomlog_releases
            (name, targets, active_since, rate, not_before, state, paid_until, writer)
         VALUES ($1, $2, $3, $4, coalesce($5, {now}), 'running', 0, 2)
         ON CONFLICT (name)
         DO UPDATE SET targets = $2, active_since = $3, rate = $4,
            not_before = excluded.not_before, state = 'running'");
    let query = query
        .bind(release.name)
        .bind(targets.as_str())
        .bind(release.active_since.map(Time::micros))
        .bind(stored_rate(release.rate))
        .bind(release.not_before.map(Time::micros));
    transaction.execute(query).await?;
    Ok(())
}

pub(super) async fn supersede(transaction: &mut Transaction, name: &str) -> Result<()> {
    let query = sql("UPDATE roomlog_releases
         SET state = 'superseded'
         WHERE name = $1 AND state <> 'cancelled'");
    transaction.execute(query.bind(name)).await?;
    Ok(())
}

/// Changes only a release that is open, and returns whether it was.
pub(super) async fn set_state(
    transaction: &mut Transaction,
    name: &str,
    state: ReleaseState,
) -> Result<bool> {
    let query = sql("UPDATE roomlog_releases
         SET state = $2
         WHERE name = $1 AND state IN ('running', 'paused')");
    let changed = transaction
        .execute(query.bind(name).bind(state.name()))
        .await?;
    Ok(changed == 1)
}

/// Changes only a release that is open.
pub(super) async fn set_rate(db: &Db, name: &str, rate: Option<NonZeroU32>) -> Result<()> {
    let query = sql("UPDATE roomlog_releases
         SET rate = $2
         WHERE name = $1 AND state IN ('running', 'paused')");
    db.execute(query.bind(name).bind(stored_rate(rate))).await?;
    Ok(())
}

fn stored_rate(rate: Option<NonZeroU32>) -> Option<i64> {
    rate.map(|rate| i64::from(rate.get()))
}
