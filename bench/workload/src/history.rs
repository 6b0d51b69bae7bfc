//! The histories that a store is filled with before it is measured.

use serde::{Deserialize, Serialize};

/// The rooms that an interleaved one shares its table with.
const OTHER_ROOMS: u64 = 1000;

/// What a store is filled with.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum History {
    /// See [`history`].
    Interleaved { events: u64, others: u64 },
    /// This many events in all, one for each room in turn.
    InTurn { rooms: u64, events: u64 },
}

impl History {
    /// Rooms and their events' numbers, in the order written.
    pub fn events(self) -> Box<dyn Iterator<Item = (String, u64)> + Send> {
        match self {
            Self::Interleaved { events, others } => Box::new(history(events, others)),
            Self::InTurn { rooms, events } => {
                let event = move |turn| (format!("room-{}", turn % rooms), turn / rooms);
                Box::new((0..events).map(event))
            }
        }
    }
}

/// Rooms and their events' numbers, in the order written: `events` of `room-0`, each followed by
/// `others` of the other rooms in turn.
pub fn history(events: u64, others: u64) -> impl Iterator<Item = (String, u64)> + Send {
    (0..events).flat_map(move |nth| {
        let turns = nth * others..(nth + 1) * others;
        let between = turns.map(|turn| (1 + turn % OTHER_ROOMS, turn / OTHER_ROOMS));
        std::iter::once((0, nth))
            .chain(between)
            .map(|(room, nth)| (format!("room-{room}"), nth))
    })
}
