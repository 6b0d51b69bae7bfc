use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use roomlog_core::{Head, Result, RoomKey};
use roomlog_event_store::Progress;

use super::survey::{LISTED, RoomProblem, Sample};
use crate::hydrate::Sources;
use crate::{Scope, Snapshots};

/// Once the answer is no, rooms that are not ready are replayed only up to this many events in all. A gate that is
/// run too early must not be a replay storm itself.
const EVENTS_AFTER_NO: u64 = 1_000_000;

/// What the gate asks for.
#[derive(Clone, Debug)]
pub struct GateOptions {
    /// The rooms to judge.
    pub scope: Scope,
    /// A room is ready if loading it folds at most this many events.
    pub max_tail: u64,
    /// The least share of them that must be ready, in percent.
    pub min_ready: f64,
    /// Whether a scope with no rooms passes. It usually means the wrong database.
    pub allow_empty: bool,
    /// Rooms, chosen at random, whose snapshot and tail are compared with a full replay.
    pub sample: usize,
}

impl Default for GateOptions {
    fn default() -> Self {
        Self {
            scope: Scope::default(),
            max_tail: 1000,
            min_ready: 100.0,
            allow_empty: false,
            sample: 20,
        }
    }
}

/// Whether this binary may take over.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, schemars::JsonSchema)]
pub struct Gate {
    /// The verdict.
    pub go: bool,
    /// Why not.
    pub reasons: Vec<String>,
    /// Rooms in scope. Each is ready, will replay, or is unloadable.
    pub rooms: u64,
    /// Those that were loaded with a short tail.
    pub ready: u64,
    /// Those with a long one.
    pub will_replay: u64,
    /// Those that failed to load.
    pub unloadable: u64,
    /// Of those that will replay, the ones that were not tried because the answer was no already.
    pub untried: u64,
    /// Rooms that were compared with a full replay.
    pub sampled: u64,
    /// Those that differed.
    pub mismatched: u64,
    /// The first of the unloadable and mismatched rooms.
    pub problems: Vec<RoomProblem>,
    /// Stored event versions, in any room and on any branch, that this binary cannot read.
    pub unreadable_events: Vec<UnreadableType>,
}

/// An event version that this binary cannot read.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
pub struct UnreadableType {
    /// The cartridge.
    pub cartridge: String,
    /// The type.
    #[serde(rename = "type")]
    pub kind: String,
    /// The version.
    pub version: u32,
    /// The number of rooms that hold it.
    pub rooms: u64,
}

struct Tally {
    gate: Gate,
    /// The rooms that will replay, with their tails. They are tried last, when it is known whether it matters.
    long: Vec<(u64, RoomKey)>,
    sample: Sample<Head>,
    unreadable: BTreeMap<(String, String, u32), u64>,
}

impl Gate {
    fn note(&mut self, problem: RoomProblem) {
        if self.problems.len() < LISTED {
            self.problems.push(problem);
        }
    }

    fn judge(&mut self, options: &GateOptions) {
        let Self {
            rooms,
            ready,
            unloadable,
            mismatched,
            ..
        } = *self;
        let (least, tail) = (options.min_ready, options.max_tail);
        let enough_ready = ready as f64 * 100.0 >= least * rooms as f64;
        let reasons = [
            (rooms == 0 && !options.allow_empty).then(|| "no room is in scope".to_owned()),
            (!enough_ready).then(|| {
                format!("{ready} of {rooms} rooms load within {tail} events; {least}% must")
            }),
            (unloadable > 0).then(|| format!("{unloadable} of {rooms} rooms cannot be loaded")),
            (mismatched > 0).then(|| {
                format!(
                    "in {mismatched} of {} sampled rooms, the snapshot differs from replay",
                    self.sampled
                )
            }),
        ];
        let unreadable = self.unreadable_events.iter().map(|UnreadableType { cartridge, kind, version, rooms }| {
            format!("this binary cannot read {kind} version {version}, which is in {rooms} of the {cartridge} rooms")
        });
        self.reasons = reasons.into_iter().flatten().chain(unreadable).collect();
        self.go = self.reasons.is_empty();
    }
}

/// Loads every room in scope from live data, as a host would. Writes nothing. `progress` counts rooms.
pub async fn gate(
    snapshots: &Snapshots,
    options: &GateOptions,
    progress: Progress<'_>,
) -> Result<Gate> {
    snapshots.gate(options, progress).await
}

impl Snapshots {
    async fn gate(&self, options: &GateOptions, progress: Progress<'_>) -> Result<Gate> {
        let (snapshots, scope) = (&self.uncached(), self.checked(&options.scope)?);
        let tally = Mutex::new(Tally {
            gate: Gate::default(),
            long: Vec::new(),
            sample: Sample::new(options.sample),
            unreadable: BTreeMap::new(),
        });
        let lock = &|| tally.lock().expect("counting does not panic");
        let visit = |head: Head, sources| async move {
            lock().gate.rooms += 1;
            if let Err(error) = snapshots
                .try_room(head, sources, options.max_tail, lock)
                .await
            {
                let (problem, gate) = (RoomProblem::of(error)?, &mut lock().gate);
                gate.unloadable += 1;
                gate.note(problem);
            }
            progress(1);
            Ok(())
        };
        // A room that this binary cannot read is lost to it whenever it wakes, so these count outside the scope too.
        let any_age = Scope {
            active_since: None,
            ..scope.clone()
        };
        let wanted = |head: &Head| {
            if any_age.contains(head)
                && let Ok(cartridge) = self.cartridges.of(&head.room)
            {
                for (kind, version) in head
                    .types
                    .iter()
                    .filter(|(kind, version)| !cartridge.reads(kind, *version))
                {
                    *lock()
                        .unreadable
                        .entry((head.room.cartridge.to_string(), kind.into(), version))
                        .or_default() += 1;
                }
            }
            scope.contains(head)
        };
        snapshots.survey(wanted, visit).await?;

        let Tally {
            mut gate,
            long,
            sample,
            unreadable,
        } = tally.into_inner().expect("counting does not panic");
        let unreadable = unreadable
            .into_iter()
            .map(|((cartridge, kind, version), rooms)| UnreadableType {
                cartridge,
                kind,
                version,
                rooms,
            });
        gate.unreadable_events = unreadable.collect();
        for head in &sample.items {
            gate.sampled += 1;
            if let Err(error) = snapshots.compare_with_replay(head).await {
                gate.mismatched += 1;
                gate.note(RoomProblem::of(error)?);
            }
        }
        snapshots.try_long_rooms(&mut gate, long, options).await?;
        gate.problems.sort();
        Ok(gate)
    }

    async fn try_room<'a>(
        &self,
        head: Head,
        sources: Result<Sources>,
        max_tail: u64,
        tally: impl Fn() -> MutexGuard<'a, Tally>,
    ) -> Result<()> {
        let mut sources = sources?;
        let mut start = self.restore(&mut sources, head.at).await?;
        if start.replayed > max_tail {
            tally().long.push((start.replayed, head.room.key));
        } else {
            self.store
                .journal()
                .replay(&sources.tree, &mut start.state, head.at, &|_| {})
                .await?;
            tally().gate.ready += 1;
        }
        if start.snapshot.is_some() {
            tally().sample.offer(head);
        }
        Ok(())
    }

    async fn try_long_rooms(
        &self,
        gate: &mut Gate,
        mut long: Vec<(u64, RoomKey)>,
        options: &GateOptions,
    ) -> Result<()> {
        gate.will_replay = long.len() as u64;
        gate.judge(options);
        long.sort_unstable();
        let mut allowance = EVENTS_AFTER_NO;
        for (events, key) in long {
            if !gate.go && events.max(1000) > allowance {
                gate.untried += 1;
                continue;
            }
            // A room counts for at least the cost of its queries.
            allowance -= if gate.go { 0 } else { events.max(1000) };
            let Some(head) = self.store.rooms().heads([key]).await?.pop() else {
                continue;
            };
            if let Err(error) = self.hydrate(&head, head.at, &|_| {}).await {
                (gate.will_replay, gate.unloadable) = (gate.will_replay - 1, gate.unloadable + 1);
                gate.note(RoomProblem::of(error)?);
                gate.judge(options);
            }
        }
        Ok(())
    }

    async fn compare_with_replay(&self, head: &Head) -> Result<()> {
        let (loaded, replayed) = (
            self.hydrate(head, head.at, &|_| {}).await?,
            self.replay(head, head.at, &|_| {}).await?,
        );
        match crate::format::same(&loaded.state, &replayed.state) {
            true => Ok(()),
            false => Err(head
                .room
                .unreadable(loaded.snapshot.unwrap_or(head.at), super::verify::DIFFERS)),
        }
    }
}
