use std::num::NonZeroU32;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use roomlog_core::{Head, Result};
use roomlog_event_store::Progress;

use super::survey::{RoomProblem, Sample};
use crate::hydrate::Sources;
use crate::{Scope, Snapshots};

/// Rooms that are folded to measure speed and size, and the most events folded in each.
const SAMPLE_ROOMS: usize = 32;
const SAMPLE_EVENTS: u64 = 50_000;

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
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Plan {
    /// Rooms in scope. Each is ready, will replay, or is unloadable.
    pub rooms: u64,
    /// Those that load from a sound snapshot, or from nothing, with a short tail.
    pub ready: u64,
    /// Those with a long one.
    pub will_replay: u64,
    /// Those whose cartridge this binary lacks, or whose branches are damaged. Only the gate folds every room.
    pub unloadable: u64,
    /// Rooms of the same cartridges that are outside the scope.
    pub outside_scope: u64,
    /// Those of them that will replay.
    pub will_replay_outside_scope: u64,
    /// Events after the best snapshots of all rooms in scope, short tails too: what pre-generation would fold.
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
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct LongReplay {
    /// Its name.
    pub room: String,
    /// The events that loading it folds.
    pub events: u64,
}

impl Plan {
    fn count(&mut self, head: &Head, tail: Option<u64>, options: &PlanOptions) {
        let replays = tail.is_some_and(|tail| tail > options.max_tail);
        if !options.scope.contains(head) {
            self.outside_scope += 1;
            self.will_replay_outside_scope += u64::from(replays);
            return;
        }
        self.rooms += 1;
        let Some(events) = tail else {
            return self.unloadable += 1;
        };
        self.events_to_replay += events;
        self.snapshots_to_write += u64::from(events > 0);
        *if replays {
            &mut self.will_replay
        } else {
            &mut self.ready
        } += 1;
        if replays {
            let place = self
                .longest
                .partition_point(|other| (other.events, &*head.room.name) > (events, &other.room));
            self.longest.insert(
                place,
                LongReplay {
                    room: head.room.name.to_string(),
                    events,
                },
            );
            self.longest.truncate(LONGEST);
        }
    }
}

/// What folding the sample took.
#[derive(Default)]
struct Measured {
    rooms: u64,
    events: u64,
    bytes: u64,
    folding: Duration,
    /// Reading the last snapshot and encoding the next.
    around: Duration,
}

/// Reads and checks every room's best snapshot, and folds a sample. Writes nothing. `progress` counts rooms.
pub async fn plan(
    snapshots: &Snapshots,
    options: &PlanOptions,
    progress: Progress<'_>,
) -> Result<Plan> {
    snapshots.plan(options, progress).await
}

impl Snapshots {
    async fn plan(&self, options: &PlanOptions, progress: Progress<'_>) -> Result<Plan> {
        let any_age = Scope {
            active_since: None,
            ..self.checked(&options.scope)?.clone()
        };
        let (snapshots, tally) = (
            &self.uncached(),
            &Mutex::new((Plan::default(), Sample::new(SAMPLE_ROOMS))),
        );
        let visit = |head: Head, sources: Result<Sources>| async move {
            let tail = match sources {
                Ok(mut sources) => Some(snapshots.restore(&mut sources, head.at).await?.replayed),
                Err(_) => None,
            };
            let (plan, sample) = &mut *tally.lock().expect("counting does not panic");
            plan.count(&head, tail, options);
            if options.scope.contains(&head) && tail > Some(0) {
                sample.offer(head);
            }
            progress(1);
            Ok(())
        };
        snapshots
            .survey(|head| any_age.contains(head), visit)
            .await?;

        let (mut plan, sample) = std::mem::replace(
            &mut *tally.lock().expect("counting does not panic"),
            (Plan::default(), Sample::new(0)),
        );
        let mut measured = Measured::default();
        for head in &sample.items {
            // A room that cannot be folded is the gate's to report.
            snapshots
                .measure(head, &mut measured)
                .await
                .or_else(|error| RoomProblem::of(error).map(drop))?;
        }
        let (events, rooms) = (plan.events_to_replay as f64, plan.snapshots_to_write as f64);
        let unthrottled = events * measured.folding.as_secs_f64() / measured.events.max(1) as f64
            + rooms * measured.around.as_secs_f64() / measured.rooms.max(1) as f64;
        plan.estimated_seconds = unthrottled.max(
            options
                .rate
                .map_or(0.0, |rate| events / f64::from(rate.get())),
        );
        plan.estimated_bytes = measured.bytes / measured.rooms.max(1) * plan.snapshots_to_write;
        plan.sampled_rooms = measured.rooms;
        Ok(plan)
    }

    async fn measure(&self, head: &Head, measured: &mut Measured) -> Result<()> {
        let mut sources = self.sources(std::slice::from_ref(head)).await?.remove(0)?;
        let started = Instant::now();
        let mut state = self.restore(&mut sources, head.at).await?.state;
        let (events, restored) = (
            (head.at.seq - state.seq()).min(SAMPLE_EVENTS),
            Instant::now(),
        );
        let end = head.at.with_seq(state.seq() + events);
        self.store
            .journal()
            .replay(&sources.tree, &mut state, end, &|_| {})
            .await?;
        let folding = restored.elapsed();
        let key = crate::SnapshotKey::new(
            head.room.key,
            end,
            sources.cartridge.snapshot_format().version(),
        );
        let bytes = crate::format::encode(key, head.hash, &state)
            .map_err(|cause| head.room.unreadable(end, cause))?;
        measured.rooms += 1;
        measured.events += events;
        measured.bytes += bytes.len() as u64;
        measured.folding += folding;
        measured.around += started.elapsed() - folding;
        Ok(())
    }

    /// A mistyped cartridge would give an empty scope with no sign of why.
    pub(super) fn checked<'a>(&self, scope: &'a Scope) -> Result<&'a Scope> {
        scope
            .cartridge
            .iter()
            .try_for_each(|cartridge| self.cartridges.get(cartridge).map(drop))?;
        Ok(scope)
    }
}
