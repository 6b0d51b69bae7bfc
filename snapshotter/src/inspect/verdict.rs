//! What the gate asks for, and how its counts become a verdict.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::compatibility::{Incompatibilities, UnreadableType};
use crate::problem::RoomProblem;
use crate::scope::Scope;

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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gate {
    /// The verdict.
    pub go: bool,
    /// Why not.
    pub reasons: Vec<String>,
    /// What this binary can write that the one in production cannot read: once it has, there is no
    /// way back. Null if no binary has served or been compared with.
    pub one_way: Option<Vec<String>>,
    /// Rooms in scope. Each is ready, will replay, or is unloadable.
    pub rooms: u64,
    /// Those that were loaded with a short tail.
    pub ready: u64,
    /// Those with a long one.
    pub will_replay: u64,
    /// The names of those with the longest.
    pub slowest_rooms: Vec<String>,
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

impl Gate {
    /// Sets `go` and `reasons` from what has been counted so far.
    pub(super) fn judge(&mut self, options: &GateOptions, incompatibilities: &Incompatibilities) {
        let rooms = self.rooms;
        let mut reasons = Vec::new();

        if rooms == 0 && !options.allow_empty {
            reasons.push("no room is in scope".to_owned());
        }
        let enough_ready = self.ready as f64 * 100.0 >= options.min_ready * rooms as f64;
        if !enough_ready {
            reasons.push(format!(
                "{} of {rooms} rooms load within {} events; {}% must",
                self.ready, options.max_tail, options.min_ready
            ));
        }
        if self.unloadable > 0 {
            reasons.push(format!(
                "{} of {rooms} rooms cannot be loaded",
                self.unloadable
            ));
        }
        let failed_replays = &incompatibilities.failed_replays;
        if let Some(RoomProblem { room, cause, .. }) = failed_replays.iter().min() {
            reasons.push(format!(
                "in {} of {} sampled rooms, replay fails, as in {room}: {cause}",
                failed_replays.len(),
                self.sampled
            ));
        }
        let differing = self.mismatched - failed_replays.len() as u64;
        if differing > 0 {
            reasons.push(format!(
                "in {differing} of {} sampled rooms, the snapshot differs from replay",
                self.sampled
            ));
        }
        reasons.extend(incompatibilities.reasons());

        self.go = reasons.is_empty();
        self.reasons = reasons;
    }
}
