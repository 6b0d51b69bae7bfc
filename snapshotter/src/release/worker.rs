use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use roomlog_core::{Result, Time};
use roomlog_event_store::{Progress, Step, Worker, WorkerOptions};
use tokio::time::Instant;

use super::shift::Shift;
use super::{Release, ReleaseState, backlog};
use crate::Snapshots;

/// Rooms that are being played never stop changing. After this many rounds, one that was done since the worker
/// started no longer keeps it from being idle.
const EAGER_ROUNDS: u32 = 4;

/// After those, rooms that changed are topped up only this often.
const TOP_UP: Duration = Duration::from_secs(10);

/// The worker that carries out releases. It does nothing else, so no work escapes a release's rate.
#[derive(Debug)]
pub struct Pregenerator {
    snapshots: Snapshots,
    options: WorkerOptions,
    shifts: BTreeMap<String, Attended>,
    passed_over: BTreeSet<String>,
    written: u64,
}

#[derive(Debug)]
struct Attended {
    shift: Shift,
    /// When this worker joined, by the database's clock.
    joined: Time,
    phase: Phase,
}

#[derive(Debug)]
enum Phase {
    Sweeping,
    /// The queue ran out while some room, this worker's or another's, was still untouched.
    Behind,
    /// Every room has been done. The next look for rooms that changed is at this time.
    ToppingUp(Instant),
}

impl Attended {
    fn refill_due(&mut self) -> bool {
        match self.phase {
            Phase::Sweeping => return self.shift.rounds < EAGER_ROUNDS,
            Phase::ToppingUp(due) if Instant::now() < due => return false,
            Phase::ToppingUp(_) => self.phase = Phase::ToppingUp(Instant::now() + TOP_UP),
            Phase::Behind => self.phase = Phase::Sweeping,
        }
        true
    }
}

impl Pregenerator {
    /// A worker for the releases that want this binary's snapshots.
    pub fn new(snapshots: &Snapshots, options: WorkerOptions) -> Self {
        Self {
            snapshots: snapshots.clone(),
            options,
            shifts: BTreeMap::new(),
            passed_over: BTreeSet::new(),
            written: 0,
        }
    }

    /// The number of snapshots that this worker has stored.
    pub fn written(&self) -> u64 {
        self.written
    }

    /// Joins the releases that can be worked on now and leaves the others. Returns when the next one starts.
    async fn attend(&mut self) -> Result<Option<Duration>> {
        let (mut open, mut starts_in) = (BTreeMap::new(), Vec::new());
        for (release, now) in Release::all(self.snapshots.store.db()).await? {
            match release.state {
                ReleaseState::Running if !release.suits(&self.snapshots.cartridges) => {
                    if self.passed_over.insert(release.name.clone()) {
                        tracing::warn!(
                            release = release.name,
                            "passing over a release that wants another binary's snapshots"
                        );
                    }
                }
                ReleaseState::Running if release.not_before > now => {
                    starts_in.push(release.not_before.since(now))
                }
                ReleaseState::Running => drop(open.insert(release.name.clone(), (release, now))),
                ReleaseState::Paused | ReleaseState::Cancelled | ReleaseState::Superseded => {}
            }
        }
        let declared_alike = |was: &Release, is: &Release| {
            *was == Release {
                rate: was.rate,
                ..is.clone()
            }
        };
        let over = |name: &String, attended: &mut Attended| {
            open.get(name)
                .is_none_or(|(release, _)| !declared_alike(&attended.shift.release, release))
        };
        for (_, mut attended) in self.shifts.extract_if(.., over).collect::<Vec<_>>() {
            attended.shift.lease_set.leave().await?;
        }
        for (name, (release, joined)) in open {
            self.shifts.entry(name).or_insert_with(|| Attended {
                shift: Shift::new(&self.snapshots, release, self.options),
                joined,
                phase: Phase::Sweeping,
            });
        }
        Ok(starts_in.into_iter().min())
    }
}

impl Worker for Pregenerator {
    async fn step(&mut self, progress: Progress<'_>) -> Result<Step> {
        let due_in = self.attend().await?;
        let mut worked = false;
        for attended in self.shifts.values_mut() {
            let refill = attended.refill_due();
            let stepped = attended.shift.step(refill, progress).await;
            self.written += std::mem::take(&mut attended.shift.written);
            worked |= stepped?;
        }
        if worked {
            return Ok(Step::Worked);
        }
        for attended in self
            .shifts
            .values_mut()
            .filter(|attended| !matches!(attended.phase, Phase::ToppingUp(_)))
        {
            if any_untouched(&self.snapshots, &attended.shift.release, attended.joined).await? {
                attended.phase = Phase::Behind;
                return Ok(Step::Waiting);
            }
            attended.phase = Phase::ToppingUp(Instant::now() + TOP_UP);
        }
        Ok(Step::Idle { due_in })
    }

    async fn leave(&mut self) -> Result<()> {
        for mut attended in std::mem::take(&mut self.shifts).into_values() {
            attended.shift.lease_set.leave().await?;
        }
        Ok(())
    }
}

async fn any_untouched(snapshots: &Snapshots, release: &Release, since: Time) -> Result<bool> {
    for part in 0..snapshots.store.partitions().into() {
        if backlog::any_untouched(snapshots.store.db(), release, part, since).await? {
            return Ok(true);
        }
    }
    Ok(false)
}
