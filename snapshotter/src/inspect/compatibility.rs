//! Counting the rooms that hold something which this binary cannot read.

use std::collections::BTreeMap;

use roomlog_core::{Cartridge, Head, RoomState};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::problem::RoomProblem;

/// An event version that this binary cannot read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct EventVersion {
    cartridge: String,
    kind: String,
    version: u32,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct MajorVersion {
    cartridge: String,
    major: u32,
}

/// The number of rooms that this binary cannot read, by cause.
#[derive(Default)]
pub(super) struct Incompatibilities {
    unreadable_types: BTreeMap<EventVersion, u64>,
    later_majors: BTreeMap<MajorVersion, u64>,
    /// A reason for each cartridge whose past may have changed.
    pub uncompared: Vec<String>,
    unreadable_timers: u64,
    /// The first by name of the rooms that have such a timer.
    unreadable_timer_room: Option<String>,
    /// By cartridge, the rooms that have a snapshot of another shape under this binary's version.
    other_shapes: BTreeMap<String, u64>,
    /// The sampled rooms that could not be compared, since replaying them failed.
    pub failed_replays: Vec<RoomProblem>,
}

impl Incompatibilities {
    pub fn count_event_types(&mut self, cartridge: &Cartridge, head: &Head) {
        for (kind, version) in head.types.iter() {
            if cartridge.reads(kind, version) {
                continue;
            }
            let event = EventVersion {
                cartridge: cartridge.name().to_owned(),
                kind: kind.to_owned(),
                version,
            };
            *self.unreadable_types.entry(event).or_default() += 1;
        }
    }

    /// Counts a room if `major`, that of its last event, is later than the cartridge's.
    pub fn count_major(&mut self, cartridge: &Cartridge, major: u32) {
        if major > cartridge.major() {
            let version = MajorVersion {
                cartridge: cartridge.name().to_owned(),
                major,
            };
            *self.later_majors.entry(version).or_default() += 1;
        }
    }

    pub fn count_timers(&mut self, head: &Head, state: &RoomState) {
        if !state.has_unreadable_timer() {
            return;
        }
        self.unreadable_timers += 1;

        let name = head.room.name.as_str();
        let first = self.unreadable_timer_room.as_deref();
        if first.is_none_or(|first| name < first) {
            self.unreadable_timer_room = Some(name.to_owned());
        }
    }

    pub fn count_other_shape(&mut self, head: &Head) {
        let cartridge = head.room.cartridge.to_string();
        *self.other_shapes.entry(cartridge).or_default() += 1;
    }

    pub fn unreadable_types(&self) -> Vec<UnreadableType> {
        self.unreadable_types
            .iter()
            .map(|(event, rooms)| UnreadableType {
                cartridge: event.cartridge.clone(),
                kind: event.kind.clone(),
                version: event.version,
                rooms: *rooms,
            })
            .collect()
    }

    /// A reason for the gate to say no, for each cause.
    pub fn reasons(&self) -> Vec<String> {
        let mut reasons = self.uncompared.clone();
        for (event, rooms) in &self.unreadable_types {
            reasons.push(format!(
                "this binary cannot read {} version {}, which is in {rooms} of the {} rooms",
                event.kind, event.version, event.cartridge
            ));
        }
        for (MajorVersion { cartridge, major }, rooms) in &self.later_majors {
            reasons.push(format!(
                "this binary's rules are older than major version {major}, \
                 under which {rooms} of the {cartridge} rooms have been played"
            ));
        }
        for (cartridge, rooms) in &self.other_shapes {
            reasons.push(format!(
                "the state has another shape than in the snapshots of {rooms} of the {cartridge} \
                 rooms, under the same schema version: raise the schema version"
            ));
        }
        if let Some(room) = &self.unreadable_timer_room {
            reasons.push(format!(
                "this binary cannot read the command of a pending timer in {} of the rooms, \
                 such as {room}",
                self.unreadable_timers
            ));
        }
        reasons
    }
}
