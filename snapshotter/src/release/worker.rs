//! The worker that joins each running release, and gives them turns.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use roomlog_core::{Result, Time};
use roomlog_event_store::{Progress, Step, Store, Worker, WorkerOptions};
use tokio::time::Instant;

use super::declaration::{Release, ReleaseState};
use super::job::ReleaseJob;
use super::{backlog, storage};
use crate::snapshots::Snapshots;

/// Rooms that are being played never stop changing. After this many rounds, one that was done since
/// the worker started no longer keeps it from being idle.
const EAGER_ROUNDS: u32 = 4;

/// After those, rooms that changed are topped up only this often.
const TOP_UP: Duration = Duration::from_secs(10);

/// The worker that carries out releases. It does nothing else, so no work escapes a release's rate.
#[derive(Debug)]
pub struct Pregenerator {
    snapshots: Snapshots,
    options: WorkerOptions,
    joined: BTreeMap<String, JoinedRelease>,
    /// The releases of other binaries that it has warned of.
    passed_over: BTreeSet<String>,
    written: u64,
}

#[derive(Debug)]
struct JoinedRelease {
    job: ReleaseJob,
    /// When this worker joined, by the database's clock.
    joined_at: Time,
    phase: JobPhase,
}

#[derive(Debug)]
enum JobPhase {
    /// It goes through the pending rooms, round after round.
    Sweeping,
    /// The queue ran out while some room, this worker's or another's, was still untouched.
    Behind,
    /// Every room has been done. The next look for rooms that changed is at this time.
    ToppingUp(Instant),
}

impl JoinedRelease {
    /// Whether this step may look for more rooms. A yes uses up the turn that was due.
    fn take_refill(&mut self) -> bool {
        match self.phase {
            JobPhase::Sweeping => self.job.rounds() < EAGER_ROUNDS,
            JobPhase::Behind => {
                self.phase = JobPhase::Sweeping;
                true
            }
            JobPhase::ToppingUp(due) if Instant::now() < due => false,
            JobPhase::ToppingUp(_) => {
                self.schedule_top_up();
                true
            }
        }
    }

    fn schedule_top_up(&mut self) {
        self.phase = JobPhase::ToppingUp(Instant::now() + TOP_UP);
    }

    /// Whether any pending room has not been done, by any worker, since this one joined.
    async fn any_untouched(&self, store: &Store) -> Result<bool> {
        let release = self.job.release();
        for part in 0..store.partitions().into() {
            if backlog::any_untouched(store.db(), release, part, self.joined_at).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Pregenerator {
    /// A worker for the releases that want this binary's snapshots.
    pub fn new(snapshots: &Snapshots, options: WorkerOptions) -> Self {
        Self {
            snapshots: snapshots.clone(),
            options,
            joined: BTreeMap::new(),
            passed_over: BTreeSet::new(),
            written: 0,
        }
    }

    /// The number of snapshots that this worker has stored.
    pub fn written(&self) -> u64 {
        self.written
    }

    /// Joins the releases that can be worked on now and leaves the others. Returns when the next
    /// one starts.
    async fn update_releases(&mut self) -> Result<Option<Duration>> {
        let mut started = BTreeMap::new();
        let mut starts_in = Vec::new();
        for (release, now) in storage::all(self.snapshots.store().db()).await? {
            if release.state != ReleaseState::Running {
                continue;
            }
            if !release.suits(self.snapshots.cartridges()) {
                self.pass_over(&release);
            } else if release.not_before > now {
                starts_in.push(release.not_before.since(now));
            } else {
                started.insert(release.name.clone(), (release, now));
            }
        }

        // One that was scheduled again on other terms is left, and then joined afresh.
        let is_over = |name: &String, joined: &mut JoinedRelease| match started.get(name) {
            Some((release, _)) => !joined.job.release().has_same_terms(release),
            None => true,
        };
        let over: Vec<_> = self.joined.extract_if(.., is_over).collect();
        for (_, mut joined) in over {
            joined.job.leave().await?;
        }

        for (name, (release, now)) in started {
            self.joined.entry(name).or_insert_with(|| JoinedRelease {
                job: ReleaseJob::new(&self.snapshots, release, self.options),
                joined_at: now,
                phase: JobPhase::Sweeping,
            });
        }
        Ok(starts_in.into_iter().min())
    }

    fn pass_over(&mut self, release: &Release) {
        let is_first_time = self.passed_over.insert(release.name.clone());
        if is_first_time {
            tracing::warn!(
                release = release.name,
                "passing over a release that wants another binary's snapshots"
            );
        }
    }
}

impl Worker for Pregenerator {
    async fn step(&mut self, progress: Progress<'_>) -> Result<Step> {
        let due_in = self.update_releases().await?;

        let mut worked = false;
        for joined in self.joined.values_mut() {
            let refill = joined.take_refill();
            let stepped = joined.job.step(refill, progress).await;
            // A step that failed may have stored some.
            self.written += joined.job.take_written();
            if stepped? {
                worked = true;
            }
        }
        if worked {
            return Ok(Step::Worked);
        }

        for joined in self.joined.values_mut() {
            if matches!(joined.phase, JobPhase::ToppingUp(_)) {
                continue;
            }
            if joined.any_untouched(self.snapshots.store()).await? {
                joined.phase = JobPhase::Behind;
                return Ok(Step::Waiting);
            }
            joined.schedule_top_up();
        }
        Ok(Step::Idle { due_in })
    }

    async fn leave(&mut self) -> Result<()> {
        while let Some(mut joined) = self.joined.first_entry() {
            let left = joined.get_mut().job.leave().await;
            joined.remove();
            left?;
        }
        Ok(())
    }
}
