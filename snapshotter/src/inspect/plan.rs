//! The plan: what a release would have to do.

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::sync::Mutex;

use roomlog_core::{Head, Result, RoomKey};
use roomlog_event_store::Progress;
use serde::Serialize;

use super::estimate::Estimator;
use super::sample::Sample;
use super::survey::{RoomVisitor, survey};
use crate::problem::RoomProblem;
use crate::scope::Scope;
use crate::snapshots::Snapshots;
use crate::sources::Sources;

/// Rooms that are folded to measure speed and size.
const SAMPLE_ROOMS: usize = 32;

/// Long replays that a plan names.
const LONGEST: usize = 10;

/// What to plan for.
#[derive(Clone, Debug)]
pub struct PlanOptions {
    /// The rooms to pre-generate.
    pub scope: Scope,
    /// A room is ready if loading it folds at most this many events.
    pub max_tail: u64,
    /// The rate that the release would have.
    pub rate: Option<NonZeroU32>,
}

/// What deploying this binary would cost now, and what pre-generating would.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Plan {
    /// Rooms in scope. Each is ready, will replay, or is unloadable.
    pub rooms: u64,
    /// Those that load from a sound snapshot, or from nothing, with a short tail.
    pub ready: u64,
    /// Those with a long one.
    pub will_replay: u64,
    /// Those whose cartridge this binary lacks or has an earlier major version of, or whose
    /// branches are damaged. Only the gate folds every room.
    pub unloadable: u64,
    /// Rooms of the same cartridges that are outside the scope.
    pub outside_scope: u64,
    /// Those of them that will replay.
    pub will_replay_outside_scope: u64,
    /// Events after the best snapshots of all rooms in scope, short tails too: what pre-generation
    /// would fold.
    pub events_to_replay: u64,
    /// The longest replays in scope.
    pub longest: Vec<LongReplay>,
    /// Snapshots that pre-generation would write.
    pub snapshots_to_write: u64,
    /// Their size, going by the sample.
    pub estimated_bytes: u64,
    /// How long one worker would take, going by the sample, and no less than the rate allows.
    pub estimated_seconds: f64,
    /// Rooms that were folded for the estimates.
    pub sampled_rooms: u64,
}

/// A room that will replay.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LongReplay {
    /// Its name.
    pub room: String,
    /// The events that loading it folds.
    pub events: u64,
}

impl Plan {
    /// `tail` is the events after the room's best sound snapshot; none if it is unloadable.
    fn count(&mut self, head: &Head, tail: Option<u64>, options: &PlanOptions) {
        let will_replay = tail.is_some_and(|tail| tail > options.max_tail);
        if !options.scope.contains(head) {
            self.outside_scope += 1;
            if will_replay {
                self.will_replay_outside_scope += 1;
            }
            return;
        }

        self.rooms += 1;
        let Some(events) = tail else {
            self.unloadable += 1;
            return;
        };

        self.events_to_replay += events;
        if events > 0 {
            self.snapshots_to_write += 1;
        }
        if will_replay {
            self.will_replay += 1;
            self.rank_replay(&head.room.name, events);
        } else {
            self.ready += 1;
        }
    }

    /// Keeps `longest` in order: the most events first, and then by name.
    fn rank_replay(&mut self, room: &str, events: u64) {
        let rank = self.longest.partition_point(|other| {
            other.events > events || (other.events == events && other.room.as_str() < room)
        });
        let room = room.to_owned();
        self.longest.insert(rank, LongReplay { room, events });
        self.longest.truncate(LONGEST);
    }

    fn estimate(&mut self, estimator: &Estimator, rate: Option<NonZeroU32>) {
        let mut seconds = estimator.seconds(self.events_to_replay, self.snapshots_to_write);
        if let Some(rate) = rate {
            let at_rate = self.events_to_replay as f64 / f64::from(rate.get());
            seconds = seconds.max(at_rate);
        }

        self.estimated_seconds = seconds;
        self.estimated_bytes = estimator.bytes(self.snapshots_to_write);
        self.sampled_rooms = estimator.rooms_measured();
    }
}

/// Reads and checks every room's best snapshot, and folds a sample. Writes nothing. `progress`
/// counts rooms.
pub async fn plan(
    snapshots: &Snapshots,
    options: &PlanOptions,
    progress: Progress<'_>,
) -> Result<Plan> {
    options.scope.check(snapshots.cartridges())?;
    let snapshots = snapshots.uncached();

    let visitor = PlanVisitor {
        snapshots: &snapshots,
        options,
        progress,
        state: Mutex::new(PlanState {
            plan: Plan::default(),
            sample: Sample::new(SAMPLE_ROOMS),
            newer_rooms: HashSet::new(),
        }),
    };
    survey(&snapshots, &visitor).await?;
    let mut state = visitor.state.into_inner().expect("counting does not panic");

    let mut estimator = Estimator::default();
    for head in state.sample.items() {
        if let Err(error) = estimator.measure(&snapshots, head).await {
            // A room that cannot be folded is the gate's to report.
            RoomProblem::from_error(error)?;
        }
    }
    state.plan.estimate(&estimator, options.rate);
    Ok(state.plan)
}

struct PlanVisitor<'a> {
    snapshots: &'a Snapshots,
    options: &'a PlanOptions,
    progress: Progress<'a>,
    state: Mutex<PlanState>,
}

struct PlanState {
    plan: Plan,
    /// Of the rooms that pre-generation would fold.
    sample: Sample<Head>,
    /// The rooms of later rules, in the pages that are being visited.
    newer_rooms: HashSet<RoomKey>,
}

impl RoomVisitor for PlanVisitor<'_> {
    async fn visit_page(&self, heads: &[Head]) -> Result<()> {
        let majors = self.snapshots.store().journal().last_majors(heads).await?;

        let mut state = self.state.lock().expect("counting does not panic");
        for (head, major) in heads.iter().zip(majors) {
            if self.wants(head)
                && let Ok(cartridge) = self.snapshots.cartridges().of(&head.room)
                && cartridge.check_reads_major(major).is_err()
            {
                state.newer_rooms.insert(head.room.key);
            }
        }
        Ok(())
    }

    fn wants(&self, head: &Head) -> bool {
        self.options.scope.covers_cartridge_of(head)
    }

    async fn visit_room(&self, head: Head, sources: Result<Sources>) -> Result<()> {
        let tail = match sources {
            Ok(mut sources) => {
                let start = self.snapshots.restore(&mut sources, head.at).await?;
                Some(start.replayed)
            }
            Err(_) => None,
        };

        let mut state = self.state.lock().expect("counting does not panic");
        let is_newer = state.newer_rooms.remove(&head.room.key);
        let tail = tail.filter(|_| !is_newer);
        state.plan.count(&head, tail, self.options);
        if self.options.scope.contains(&head) && tail.is_some_and(|events| events > 0) {
            state.sample.offer(head);
        }
        (self.progress)(1);
        Ok(())
    }
}
