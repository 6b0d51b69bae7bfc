//! Keeping a follower for each build, and stepping them together.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use roomlog_core::{Cartridges, Result, Time};
use roomlog_event_store::{Listening, Progress, Step, Store, Worker, WorkerOptions};
use tokio::time::Instant;

use super::context::BuildContext;
use super::follower::Follower;
use super::relevance::LastStep;
use crate::builds::catalog::{self, Build};
use crate::builds::lifecycle;
use crate::builds::purge::purge;
use crate::commit_signals::CommitSignals;
use crate::definition::Definition;
use crate::definitions::Definitions;
use crate::handle::Projections;
use crate::{trimming, views};

/// Each step spends at most about this long deleting a replaced build, and as long trimming the
/// feed, so that the builds in use are not held up.
const PURGE_TIME: Duration = Duration::from_millis(20);

/// The time from finishing one trim of the feed to starting the next.
const TRIM_INTERVAL: Duration = Duration::from_secs(600);

/// The worker that keeps read models up to date and feeds subscriptions. Any number can run, in any
/// number of processes.
#[derive(Debug)]
pub struct Projector {
    store: Store,
    definitions: Definitions,
    commits: CommitSignals,
    cartridges: Cartridges,
    options: WorkerOptions,
    /// By the ids of their builds.
    followers: BTreeMap<i64, Follower>,
    listening: Option<Arc<Listening>>,
    /// Whether dropped builds may have rows left.
    purging: bool,
    /// The builds as they were when this worker last tidied up.
    tidied: Option<Vec<Build>>,
    /// When its host could first take a command. A new subscription starts from then.
    started: Time,
    /// None unless the last step ran to its end.
    last_step: Option<LastStep>,
    next_trim: Instant,
}

impl Projector {
    /// A worker for all of these projections and subscriptions.
    ///
    /// Its steps wait for each of them, so give subscriptions, which may be slow, workers of their
    /// own: see `Projections::lanes`.
    pub fn new(projections: &Projections, cartridges: &Cartridges, options: WorkerOptions) -> Self {
        Self {
            store: projections.store.clone(),
            definitions: projections.definitions.clone(),
            commits: projections.commits.clone(),
            cartridges: cartridges.clone(),
            options,
            followers: BTreeMap::new(),
            listening: None,
            purging: false,
            tidied: None,
            started: projections.store.now(),
            last_step: None,
            next_trim: Instant::now(),
        }
    }

    /// Registers the definitions that have no build. Returns every build.
    async fn register(&self) -> Result<Vec<Build>> {
        let db = self.store.db();
        let mut builds = catalog::all(db).await?;
        for definition in self.definitions.iter() {
            if !builds.iter().any(|build| build.is_of(definition)) {
                lifecycle::register(db, definition, self.started).await?;
                builds = catalog::all(db).await?;
            }
        }
        Ok(builds)
    }

    /// Finishes what follows a change of builds, in case whoever committed it was cut short.
    async fn tidy(&mut self, builds: &[Build]) -> Result<()> {
        if self.tidied.as_deref() == Some(builds) {
            return Ok(());
        }

        for definition in self.definitions.iter() {
            if !definition.is_subscription() {
                views::refresh(self.store.db(), definition.name).await?;
            }
        }
        self.tidied = Some(builds.to_vec());
        self.last_step = None;
        self.purging = true;
        Ok(())
    }

    /// Has a follower for each build of this binary's versions, and for no other. Returns those
    /// builds, by id.
    async fn update_followers(&mut self, builds: &[Build]) -> Result<BTreeMap<i64, Build>> {
        let mut own = BTreeMap::new();
        for build in builds {
            let Some(definition) = self.definitions.iter().find(|own| build.is_of(own)) else {
                continue;
            };
            if !self.followers.contains_key(&build.id) {
                let follower = self.new_follower(definition, build)?;
                self.followers.insert(build.id, follower);
            }
            own.insert(build.id, build.clone());
        }

        let dropped: Vec<_> = self
            .followers
            .extract_if(.., |id, _| !own.contains_key(id))
            .collect();
        for (_, mut follower) in dropped {
            follower.leave().await?;
        }
        Ok(own)
    }

    fn new_follower(&self, definition: &Definition, build: &Build) -> Result<Follower> {
        let context = BuildContext::new(
            &self.store,
            &self.commits,
            &self.cartridges,
            definition,
            build,
        )?;
        Ok(Follower::new(context, &build.job(), self.options))
    }

    async fn step_followers(
        &mut self,
        builds: &BTreeMap<i64, Build>,
        progress: Progress<'_>,
    ) -> Result<Step> {
        let ends = self.store.feed().ends().await?;
        let mut all_stepped = Instant::now();
        let mut changed = None;
        if let Some(last) = self.last_step.take()
            && self.followers.values().any(Follower::follows_one_cartridge)
        {
            let interval = self.options.poll.min(self.options.lease / 6);
            changed = last
                .cartridges_since(self.store.feed(), &ends, interval)
                .await?;
            if changed.is_some() {
                all_stepped = last.all_stepped;
            }
        }

        let mut steps = Vec::new();
        for (id, follower) in &mut self.followers {
            let can_rest = changed
                .as_ref()
                .is_some_and(|changed| follower.can_rest(changed));
            if !can_rest {
                steps.push(follower.step(&builds[id], &ends, progress));
            }
        }
        let mut overall = Step::Idle { due_in: None };
        for step in join_all(steps).await {
            overall = overall.and(step?);
        }

        self.last_step = Some(LastStep { ends, all_stepped });
        Ok(overall)
    }

    /// Returns whether there is more to trim.
    async fn trim_feed(&mut self) -> Result<bool> {
        let has_read_models = self.definitions.iter().any(|one| !one.is_subscription());
        if !has_read_models || Instant::now() < self.next_trim {
            return Ok(false);
        }
        let keep_since = self.store.now() - trimming::FEED_KEPT;
        let trimmed = trimming::trim(&self.store, keep_since, PURGE_TIME).await?;
        if trimmed.is_finished {
            self.next_trim = Instant::now() + TRIM_INTERVAL;
        }
        Ok(!trimmed.is_finished)
    }
}

impl Worker for Projector {
    async fn step(&mut self, progress: Progress<'_>) -> Result<Step> {
        if self.listening.is_none() {
            self.listening = Some(self.store.feed().listen());
        }

        let builds = self.register().await?;
        self.tidy(&builds).await?;
        let own = self.update_followers(&builds).await?;
        let step = self.step_followers(&own, progress).await?;

        // A build that has just been completed may have replaced another, which the next step must
        // see.
        let mut builds_changed = false;
        if own.values().any(Build::is_waiting) {
            builds_changed = catalog::all(self.store.db()).await? != builds;
        }
        if self.purging {
            let finished = purge(self.store.db(), PURGE_TIME).await?;
            self.purging = !finished;
        }

        let is_trimming = self.trim_feed().await?;

        if builds_changed || self.purging || is_trimming {
            return Ok(Step::Worked);
        }
        Ok(step)
    }

    async fn leave(&mut self) -> Result<()> {
        self.listening = None;
        while let Some(mut follower) = self.followers.first_entry() {
            let left = follower.get_mut().leave().await;
            follower.remove();
            left?;
        }
        Ok(())
    }
}
