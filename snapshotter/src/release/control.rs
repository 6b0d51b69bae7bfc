//! Declaring and steering releases.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use roomlog_core::{Error, Result, Time, check_reachable};
use roomlog_event_store::db::{IDLE_LIMIT, sql};

use super::{Release, ReleaseState, Scope, Target, backlog};
use crate::Snapshots;

/// Schedules releases, steers them, and reports on them.
#[derive(Clone, Debug)]
pub struct Releases {
    pub(super) store: roomlog_event_store::Store,
    cartridges: roomlog_core::Cartridges,
}

impl Releases {
    /// The releases of the same store, as the same binary sees them.
    pub fn of(snapshots: &Snapshots) -> Self {
        Self {
            store: snapshots.store().clone(),
            cartridges: snapshots.cartridges().clone(),
        }
    }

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
        if !self.all().await?.iter().any(|release| release.name == name) {
            check_reachable("release name", name)?;
        }
        let cartridges = match &scope.cartridge {
            Some(cartridge) => vec![self.cartridges.get(cartridge)?],
            None => self.cartridges.iter().collect(),
        };
        let targets: BTreeMap<_, _> = cartridges
            .iter()
            .map(|cartridge| (cartridge.name(), Target::of(cartridge)))
            .collect();
        let covered = |other: &Release| {
            other
                .targets
                .iter()
                .all(|(name, target)| targets.get(name.as_str()) == Some(target))
        };
        let mut open = self.all().await?;
        open.retain(|other| other.state.is_open());
        if open
            .iter()
            .any(|other| other.name == name && !other.suits(&self.cartridges))
        {
            return Err(Error::invalid(format_args!(
                "release {name:?} is open for another binary: choose another name"
            )));
        }
        let superseded: Vec<_> = open
            .into_iter()
            .filter(|other| other.name != name && covered(other))
            .collect();
        let targets = serde_json::to_string(&targets).map_err(Error::invalid)?;
        let declare =
            sql("INSERT INTO roomlog_releases (name, targets, active_since, rate, not_before, state, paid_until)
             VALUES ($1, $2, $3, $4, coalesce($5, {now}), 'running', 0)
             ON CONFLICT (name) DO UPDATE SET targets = $2, active_since = $3, rate = $4,
                not_before = excluded.not_before, state = 'running'");
        let declare = (declare
            .bind(name)
            .bind(targets.as_str())
            .bind(scope.active_since.map(Time::micros)))
        .bind(rate.map(|rate| i64::from(rate.get())))
        .bind(not_before.map(Time::micros));
        let mut transaction = self.store.db().begin(IDLE_LIMIT).await?;
        for other in &superseded {
            tracing::info!(release = other.name, "superseding an earlier release");
            let supersede = sql(
                "UPDATE roomlog_releases SET state = 'superseded' WHERE name = $1 AND state <> 'cancelled'",
            );
            transaction
                .execute(supersede.bind(other.name.as_str()))
                .await?;
        }
        transaction.execute(declare).await?;
        backlog::restart(&mut transaction, name).await?;
        transaction.commit().await?;
        self.get(name).await
    }

    /// Every declared release, by name.
    pub async fn all(&self) -> Result<Vec<Release>> {
        Ok(Release::all(self.store.db())
            .await?
            .into_iter()
            .map(|(release, _)| release)
            .collect())
    }

    /// The release with this name.
    pub async fn get(&self, name: &str) -> Result<Release> {
        let found = self
            .all()
            .await?
            .into_iter()
            .find(|release| release.name == name);
        found.ok_or_else(|| Error::NotFound(format!("there is no release named {name:?}")))
    }

    /// Pauses, resumes or cancels a release. Resuming also has its failed rooms tried again.
    pub async fn set_state(&self, name: &str, state: ReleaseState) -> Result<Release> {
        let mut transaction = self.store.db().begin(IDLE_LIMIT).await?;
        let query = sql(
            "UPDATE roomlog_releases SET state = $2 WHERE name = $1 AND state IN ('running', 'paused')",
        );
        if transaction
            .execute(query.bind(name).bind(state.name()))
            .await?
            == 1
            && state == ReleaseState::Running
        {
            backlog::retry_failures(&mut transaction, name).await?;
        }
        transaction.commit().await?;
        self.release_if(name, |release| release.state == state)
            .await
    }

    /// Changes a release's rate; none lifts the limit.
    pub async fn throttle(&self, name: &str, rate: Option<NonZeroU32>) -> Result<Release> {
        let query = sql(
            "UPDATE roomlog_releases SET rate = $2 WHERE name = $1 AND state IN ('running', 'paused')",
        );
        self.store
            .db()
            .execute(
                query
                    .bind(name)
                    .bind(rate.map(|rate| i64::from(rate.get()))),
            )
            .await?;
        self.release_if(name, |release| release.state.is_open())
            .await
    }

    async fn release_if(
        &self,
        name: &str,
        took_effect: impl FnOnce(&Release) -> bool,
    ) -> Result<Release> {
        let release = self.get(name).await?;
        match took_effect(&release) {
            true => Ok(release),
            false => Err(Error::invalid(format_args!(
                "release {name:?} is {}: schedule it again",
                release.state.name()
            ))),
        }
    }

    /// After snapshots were deleted, has the releases that wanted them look at every room again.
    pub(crate) async fn reopen(&self, cartridge: &str, version: u32) -> Result<()> {
        for release in self.all().await? {
            if release.wants(cartridge, version) {
                let mut transaction = self.store.db().begin(IDLE_LIMIT).await?;
                backlog::restart(&mut transaction, &release.name).await?;
                transaction.commit().await?;
            }
        }
        Ok(())
    }
}
