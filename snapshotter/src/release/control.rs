//! Declaring and steering releases.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use roomlog_core::{Cartridges, Error, Result, Time, check_reachable};
use roomlog_event_store::Store;
use roomlog_event_store::db::IDLE_LIMIT;

use super::backlog;
use super::declaration::{Release, ReleaseState, Target};
use super::last_verdict::LastVerdict;
use super::status::ReleaseStatus;
use super::storage::{self, NewRelease};
use crate::inspect::Gate;
use crate::scope::Scope;
use crate::snapshots::Snapshots;

/// Schedules releases, steers them, and reports on them.
#[derive(Clone, Debug)]
pub struct Releases {
    store: Store,
    cartridges: Cartridges,
}

impl Releases {
    /// The releases of the same store, as the same binary sees them.
    pub fn of(snapshots: &Snapshots) -> Self {
        Self {
            store: snapshots.store().clone(),
            cartridges: snapshots.cartridges().clone(),
        }
    }

    /// Declares a release of this binary's snapshot versions, in place of any with the same name.
    /// It supersedes others that want no more than the same versions, since they would top up rooms
    /// outside its rate and start time.
    ///
    /// Rooms that have a sound snapshot at their head cost next to nothing the second time; failed
    /// ones are retried.
    pub async fn schedule(
        &self,
        name: &str,
        scope: &Scope,
        rate: Option<NonZeroU32>,
        not_before: Option<Time>,
    ) -> Result<Release> {
        let releases = self.all().await?;
        let existing = releases.iter().find(|release| release.name == name);
        if existing.is_none() {
            check_reachable("release name", name)?;
        }
        let targets = self.targets(scope)?;
        if let Some(existing) = existing
            && existing.state.is_open()
            && !existing.suits(&self.cartridges)
        {
            return Err(Error::invalid(format_args!(
                "release {name:?} is open for another binary: choose another name"
            )));
        }

        let mut transaction = self.store.db().begin(IDLE_LIMIT).await?;
        for other in &releases {
            if other.name != name && other.state.is_open() && other.is_covered_by(&targets) {
                tracing::info!(release = other.name, "superseding an earlier release");
                storage::supersede(&mut transaction, &other.name).await?;
            }
        }
        let release = NewRelease {
            name,
            targets: &targets,
            active_since: scope.active_since,
            rate,
            not_before,
        };
        storage::put(&mut transaction, release).await?;
        backlog::restart(&mut transaction, name).await?;
        transaction.commit().await?;

        self.get(name).await
    }

    /// This binary's snapshot versions for the cartridges in scope.
    fn targets(&self, scope: &Scope) -> Result<BTreeMap<String, Target>> {
        scope.check(&self.cartridges)?;
        let mut targets = BTreeMap::new();
        for cartridge in scope.cartridges(&self.cartridges) {
            targets.insert(cartridge.name().to_owned(), Target::of(cartridge));
        }
        Ok(targets)
    }

    /// Every declared release, by name.
    pub async fn all(&self) -> Result<Vec<Release>> {
        let releases = storage::all(self.store.db()).await?;
        Ok(releases.into_iter().map(|(release, _)| release).collect())
    }

    /// The release with this name.
    pub async fn get(&self, name: &str) -> Result<Release> {
        let releases = self.all().await?;
        let found = releases.into_iter().find(|release| release.name == name);
        found.ok_or_else(|| Error::NotFound(format!("there is no release named {name:?}")))
    }

    /// A release's progress, from live data.
    pub async fn status(&self, name: &str) -> Result<ReleaseStatus> {
        let release = self.get(name).await?;
        ReleaseStatus::read(&self.store, release).await
    }

    /// The open releases that a gate of this binary with this scope is about.
    pub async fn judged_by(&self, scope: &Scope) -> Result<Vec<Release>> {
        let mut releases = self.all().await?;
        releases.retain(|release| {
            let is_in_scope = scope
                .cartridge
                .as_ref()
                .is_none_or(|name| release.targets.contains_key(name));
            release.state.is_open() && release.suits(&self.cartridges) && is_in_scope
        });
        Ok(releases)
    }

    /// Keeps a verdict on this binary with each release that it is about.
    pub async fn note_verdict(&self, scope: &Scope, gate: &Gate) -> Result<()> {
        for release in self.judged_by(scope).await? {
            LastVerdict::store(self.store.db(), &release, scope, gate).await?;
        }
        Ok(())
    }

    /// Pauses, resumes or cancels a release. Resuming also has its failed rooms tried again.
    pub async fn set_state(&self, name: &str, state: ReleaseState) -> Result<Release> {
        let mut transaction = self.store.db().begin(IDLE_LIMIT).await?;
        let was_open = storage::set_state(&mut transaction, name, state).await?;
        if was_open && state == ReleaseState::Running {
            backlog::retry_failures(&mut transaction, name).await?;
        }
        transaction.commit().await?;

        let release = self.get(name).await?;
        if release.state != state {
            return Err(not_open(&release));
        }
        Ok(release)
    }

    /// Changes a release's rate; none lifts the limit.
    pub async fn throttle(&self, name: &str, rate: Option<NonZeroU32>) -> Result<Release> {
        storage::set_rate(self.store.db(), name, rate).await?;

        let release = self.get(name).await?;
        if !release.state.is_open() {
            return Err(not_open(&release));
        }
        Ok(release)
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

fn not_open(release: &Release) -> Error {
    Error::invalid(format_args!(
        "release {:?} is {}: schedule it again",
        release.name,
        release.state.name()
    ))
}
