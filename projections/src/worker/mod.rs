//! The worker: [`Projector`] runs a [`Follower`] for each build, which works in batches of rooms.

mod batch;
mod deliver;
mod follower;
mod store;
mod task;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use futures_util::future::join_all;
use roomlog_core::{Cartridges, Result};
use roomlog_event_store::{Listening, Progress, Step, Worker, WorkerOptions};

use self::follower::Follower;
use crate::builds::{self, Build};
use crate::{Projections, views};

/// Each step spends at most about this long deleting a replaced build, so that those in use are not held up.
const PURGE_TIME: std::time::Duration = std::time::Duration::from_millis(20);

/// The worker that keeps read models up to date and feeds subscriptions. Any number can run, in any number of processes.
#[derive(Debug)]
pub struct Projector {
    projections: Projections,
    cartridges: Cartridges,
    options: WorkerOptions,
    followers: BTreeMap<i64, Follower>,
    listening: Option<Arc<Listening>>,
    /// Whether dropped builds may have rows left.
    purging: bool,
    /// The builds as they were when this worker last tidied up.
    tidied: Option<Vec<Build>>,
}

impl Projector {
    /// A worker for all of these projections and subscriptions.
    ///
    /// Its steps wait for each of them, so give subscriptions, which may be slow, [workers of their own](Projections::lanes).
    pub fn new(projections: &Projections, cartridges: &Cartridges, options: WorkerOptions) -> Self {
        Self {
            projections: projections.clone(),
            cartridges: cartridges.clone(),
            options,
            followers: BTreeMap::new(),
            listening: None,
            purging: false,
            tidied: None,
        }
    }

    /// Finishes what follows a change of builds, in case whoever committed it was cut short.
    async fn tidy(&mut self, builds: &[Build]) -> Result<()> {
        if self.tidied.as_deref() == Some(builds) {
            return Ok(());
        }
        let read_models = self
            .projections
            .definitions
            .iter()
            .filter(|definition| definition.consumer().is_none());
        let names: Vec<_> = read_models.map(|definition| definition.name).collect();
        for name in names {
            views::refresh(self.projections.store.db(), name).await?;
        }
        (self.tidied, self.purging) = (Some(builds.to_vec()), true);
        Ok(())
    }

    /// Has a follower for each build of this binary's versions, and for no other. Returns those builds.
    async fn attend(&mut self) -> Result<Vec<Build>> {
        let projections = &self.projections.clone();
        let mut builds = builds::all(projections.store.db()).await?;
        for definition in &*projections.definitions {
            if !builds.iter().any(|build| build.is_of(definition)) {
                projections.register(definition).await?;
                builds = builds::all(projections.store.db()).await?;
            }
        }
        self.tidy(&builds).await?;
        let mut ours = Vec::new();
        for build in builds {
            let mut definitions = projections.definitions.iter();
            let Some(definition) = definitions.find(|definition| build.is_of(definition)) else {
                continue;
            };
            if let Entry::Vacant(vacant) = self.followers.entry(build.id) {
                let upcasting = definition.upcasting(&self.cartridges)?;
                vacant.insert(Follower::new(
                    projections,
                    definition,
                    upcasting,
                    &build,
                    self.options,
                ));
            }
            ours.push(build);
        }
        let builds = ours;
        let dropped = self
            .followers
            .extract_if(.., |id, _| builds.iter().all(|build| build.id != *id));
        for (_, mut follower) in dropped.collect::<Vec<_>>() {
            follower.lease_set.leave().await?;
        }
        Ok(builds)
    }
}

impl Worker for Projector {
    async fn step(&mut self, progress: Progress<'_>) -> Result<Step> {
        self.listening
            .get_or_insert_with(|| self.projections.store.feed().listen());
        let builds = self.attend().await?;
        let ends = self.projections.store.feed().ends().await?;
        let steps = self.followers.iter_mut().map(|(id, follower)| {
            let build = builds
                .iter()
                .find(|build| build.id == *id)
                .expect("followers are of these builds");
            follower.step(build, &ends, progress)
        });
        let steps = join_all(steps.collect::<Vec<_>>()).await;
        let step = steps
            .into_iter()
            .try_fold(Step::Idle { due_in: None }, |overall, step| {
                step.map(|step| overall.and(step))
            })?;
        // A build that has just been completed may have replaced another, which the next step must see.
        let completing = builds.iter().any(Build::is_waiting)
            && builds::all(self.projections.store.db()).await?
                != self.tidied.clone().unwrap_or_default();
        if self.purging {
            self.purging = !self.projections.purge(PURGE_TIME).await?;
        }
        Ok(if completing || self.purging {
            Step::Worked
        } else {
            step
        })
    }

    async fn leave(&mut self) -> Result<()> {
        self.listening = None;
        for mut follower in std::mem::take(&mut self.followers).into_values() {
            follower.lease_set.leave().await?;
        }
        Ok(())
    }
}
