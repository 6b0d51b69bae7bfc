//! The gate: finding out whether this binary can load the rooms, and load them fast.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard};

use roomlog_core::{At, Head, Result, RoomKey, RoomState, migration};
use roomlog_event_store::Progress;

use super::compatibility::Incompatibilities;
use super::predecessor;
use super::sample::Sample;
use super::survey::{RoomVisitor, survey};
use super::verdict::{Gate, GateOptions};
use super::verify::DIFFERS_FROM_REPLAY;
use crate::format::{self, Flaw};
use crate::problem::RoomProblem;
use crate::snapshots::Snapshots;
use crate::sources::Sources;

/// Once the answer is no, rooms that are not ready are replayed only up to this many events in all.
/// A gate that is run too early must not be a replay storm itself.
const EVENTS_AFTER_NO: u64 = 1_000_000;

/// Against that limit, a room counts for at least this many events: the cost of its queries.
const MIN_EVENTS_A_ROOM: u64 = 1000;

/// Rooms that will replay, which the verdict names.
const SLOWEST_NAMED: usize = 10;

/// Loads every room in scope from live data, as a host would. Writes nothing. `progress` counts
/// rooms.
pub async fn gate(
    snapshots: &Snapshots,
    options: &GateOptions,
    progress: Progress<'_>,
) -> Result<Gate> {
    options.scope.check(snapshots.cartridges())?;
    let snapshots = snapshots.uncached();

    let visitor = GateVisitor {
        snapshots: &snapshots,
        options,
        progress,
        state: Mutex::new(GateState::new(options)),
    };
    survey(&snapshots, &visitor).await?;
    let mut state = visitor.state.into_inner().expect("counting does not panic");

    state.gate.unreadable_events = state.incompatibilities.unreadable_types();
    state.gate.one_way = predecessor::one_way(&snapshots, &options.scope).await?;
    state.incompatibilities.uncompared =
        predecessor::objections(&snapshots, &state.with_lower_snapshots, &options.scope).await?;
    state.compare_sample(&snapshots).await?;
    state.try_long_tails(&snapshots, options).await?;
    state.gate.problems.sort();
    Ok(state.gate)
}

/// The first pass: it loads the rooms with short tails, and puts the others aside.
struct GateVisitor<'a> {
    snapshots: &'a Snapshots,
    options: &'a GateOptions,
    progress: Progress<'a>,
    state: Mutex<GateState>,
}

impl RoomVisitor for GateVisitor<'_> {
    /// A room that this binary cannot read is lost to it whenever it wakes, so these count outside
    /// the scope too.
    async fn visit_page(&self, heads: &[Head]) -> Result<()> {
        let mut unknown = Vec::new();
        for head in heads {
            let cartridge = head.room.cartridge.as_str();
            let is_known = self.state().with_lower_snapshots.contains(cartridge);
            if !is_known && self.options.scope.covers_cartridge_of(head) {
                unknown.push(head);
            }
        }
        let found = predecessor::with_lower_snapshots(self.snapshots, &unknown).await?;
        self.state().with_lower_snapshots.extend(found);

        let majors = self.snapshots.store().journal().last_majors(heads).await?;

        let incompatibilities = &mut self.state().incompatibilities;
        for (head, major) in heads.iter().zip(majors) {
            if self.options.scope.covers_cartridge_of(head)
                && let Ok(cartridge) = self.snapshots.cartridges().of(&head.room)
            {
                incompatibilities.count_event_types(cartridge, head);
                if let Some(major) = major {
                    incompatibilities.count_major(cartridge, major);
                }
            }
        }
        Ok(())
    }

    fn wants(&self, head: &Head) -> bool {
        self.options.scope.contains(head)
    }

    async fn visit_room(&self, head: Head, sources: Result<Sources>) -> Result<()> {
        self.state().gate.rooms += 1;
        if let Err(error) = self.try_room(head, sources).await {
            let problem = RoomProblem::from_error(error)?;
            self.state().count_unloadable(problem);
        }
        (self.progress)(1);
        Ok(())
    }
}

impl GateVisitor<'_> {
    fn state(&self) -> MutexGuard<'_, GateState> {
        self.state.lock().expect("counting does not panic")
    }

    async fn try_room(&self, head: Head, sources: Result<Sources>) -> Result<()> {
        let mut sources = sources?;
        let mut start = self.snapshots.restore(&mut sources, head.at).await?;

        // A short room would be ready even so. But nobody would be asked for a comparison, and the
        // two binaries would replace each other's snapshots.
        if start.ignored.iter().any(|one| one.flaw == Flaw::OtherShape) {
            self.state().incompatibilities.count_other_shape(&head);
        }

        if start.replayed > self.options.max_tail {
            self.state().long_tails.push(LongTail {
                events: start.replayed,
                room: head.room.key,
            });
        } else {
            let journal = self.snapshots.store().journal();
            journal
                .replay(&sources.tree, &mut start.state, head.at, &|_| {})
                .await?;
            try_migration(self.snapshots, &head, &start.state)?;

            let mut state = self.state();
            state.gate.ready += 1;
            state.incompatibilities.count_timers(&head, &start.state);
        }

        if start.snapshot.is_some() {
            self.state().sample.offer(head);
        }
        Ok(())
    }
}

/// A room that will replay. The shortest sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LongTail {
    events: u64,
    room: RoomKey,
}

/// The verdict so far, and the rooms that the first pass has left to look into.
struct GateState {
    gate: Gate,
    incompatibilities: Incompatibilities,
    /// The cartridges that have snapshots of a lower version than this binary's.
    with_lower_snapshots: BTreeSet<String>,
    sample: Sample<Head>,
    /// They are tried last, when it is known whether it matters.
    long_tails: Vec<LongTail>,
}

impl GateState {
    fn new(options: &GateOptions) -> Self {
        Self {
            gate: Gate::default(),
            incompatibilities: Incompatibilities::default(),
            with_lower_snapshots: BTreeSet::new(),
            sample: Sample::new(options.sample),
            long_tails: Vec::new(),
        }
    }

    fn count_unloadable(&mut self, problem: RoomProblem) {
        self.gate.unloadable += 1;
        problem.add_to(&mut self.gate.problems);
    }

    async fn compare_sample(&mut self, snapshots: &Snapshots) -> Result<()> {
        let checked = Snapshots::new(snapshots.store(), snapshots.cartridges().cross_checked());
        for head in self.sample.items() {
            self.gate.sampled += 1;
            let problem = match compare_with_replay(&checked, head).await {
                Ok(None) => continue,
                Ok(Some(place)) => {
                    RoomProblem::from_error(head.room.unreadable(place, DIFFERS_FROM_REPLAY))?
                }
                Err(error) => {
                    let problem = RoomProblem::from_error(error)?;
                    self.incompatibilities.failed_replays.push(problem.clone());
                    problem
                }
            };
            self.gate.mismatched += 1;
            problem.add_to(&mut self.gate.problems);
        }
        Ok(())
    }

    /// Gives the verdict too, since that decides how many of them are tried.
    async fn try_long_tails(&mut self, snapshots: &Snapshots, options: &GateOptions) -> Result<()> {
        let mut long_tails = std::mem::take(&mut self.long_tails);
        long_tails.sort_unstable();
        self.gate.will_replay = long_tails.len() as u64;
        self.gate.judge(options, &self.incompatibilities);

        let slowest = long_tails
            .iter()
            .rev()
            .take(SLOWEST_NAMED)
            .map(|tail| tail.room);
        for head in snapshots.store().rooms().heads(slowest).await? {
            self.gate.slowest_rooms.push(head.room.name.to_string());
        }
        self.gate.slowest_rooms.sort();

        let mut events_left = EVENTS_AFTER_NO;
        for tail in long_tails {
            if !self.gate.go {
                let cost = tail.events.max(MIN_EVENTS_A_ROOM);
                if cost > events_left {
                    self.gate.untried += 1;
                    continue;
                }
                events_left -= cost;
            }

            let mut heads = snapshots.store().rooms().heads([tail.room]).await?;
            let Some(head) = heads.pop() else {
                continue;
            };
            match load_as_a_host(snapshots, &head).await {
                Ok(state) => self.incompatibilities.count_timers(&head, &state),
                Err(error) => {
                    self.gate.will_replay -= 1;
                    self.count_unloadable(RoomProblem::from_error(error)?);
                }
            }
            self.gate.judge(options, &self.incompatibilities);
        }
        Ok(())
    }
}

async fn load_as_a_host(snapshots: &Snapshots, head: &Head) -> Result<RoomState> {
    let loaded = snapshots.hydrate(head, head.at, &|_| {}).await?;
    try_migration(snapshots, head, &loaded.state)?;
    Ok(loaded.state)
}

/// A host serves a room of an earlier major version only once it has migrated it.
fn try_migration(snapshots: &Snapshots, head: &Head, state: &RoomState) -> Result<()> {
    if !state.is_outdated() {
        return Ok(());
    }
    let store = snapshots.store();
    match migration(head, &mut state.clone(), store.now(), store.limits()) {
        Ok(_) => Ok(()),
        Err(cause) => {
            let cause = format!("it cannot be migrated: {cause}");
            Err(head.room.unreadable(head.at, cause))
        }
    }
}

/// Gives the address of the snapshot, if it leads to another state than replay does.
async fn compare_with_replay(snapshots: &Snapshots, head: &Head) -> Result<Option<At>> {
    let cartridge = snapshots.cartridges().of(&head.room)?;
    let was_pure = cartridge.impurity().is_none();

    let loaded = snapshots.hydrate(head, head.at, &|_| {}).await?;
    let replayed = snapshots.replay(head, head.at, &|_| {}).await?;
    if was_pure && let Some(impurity) = cartridge.impurity() {
        return Err(head.room.unreadable(head.at, impurity));
    }
    if format::same_state(&loaded.state, &replayed.state) {
        return Ok(None);
    }
    Ok(Some(loaded.snapshot.unwrap_or(head.at)))
}
