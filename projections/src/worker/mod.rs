//! The projection worker: [`Projector`] runs a [`Follower`] for each build, which works in batches of rooms.

mod batch;
mod follower;
mod task;

use roomlog_event_store::{Progress, Result, Step, Worker, WorkerOptions};

use self::follower::Follower;
use crate::{Projections, build};

/// The worker that keeps read models up to date. Any number can run, in any number of processes.
#[derive(Debug)]
pub struct Projector {
    projections: Projections,
    options: WorkerOptions,
    followers: Vec<Follower>,
}

impl Projector {
    /// A worker for all of these projections.
    pub fn new(projections: &Projections, options: WorkerOptions) -> Self {
        Self { projections: projections.clone(), options, followers: Vec::new() }
    }
}

impl Worker for Projector {
    async fn step(&mut self, progress: Progress<'_>) -> Result<Step> {
        let Projections { store, definitions } = &self.projections;
        for definition in &definitions[self.followers.len()..] {
            let build = build::find_or_create(store.db(), definition).await?;
            self.followers.push(Follower::new(store, definition, build, self.options));
        }
        let ends = store.feed_ends().await?;
        let mut overall = Step::Idle { due_in: None };
        for follower in &mut self.followers {
            overall = overall.and(follower.step(&ends, progress).await?);
        }
        Ok(overall)
    }

    async fn leave(&mut self) -> Result<()> {
        for mut follower in std::mem::take(&mut self.followers) {
            follower.crew.leave().await?;
        }
        Ok(())
    }
}
