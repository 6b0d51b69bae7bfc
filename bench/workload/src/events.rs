//! The events that every store is given, and the state that they fold to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

const PIECES: u64 = 50;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub enum Event {
    Acted(Action),
}

/// About 170 bytes of JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Action {
    pub piece: String,
    pub round: u64,
    pub from: (i32, i32),
    pub to: (i32, i32),
    pub damage: i64,
    pub critical: bool,
    pub note: String,
}

/// A room's `nth` event.
pub fn event(nth: u64) -> Event {
    let mixed = nth.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16;
    let cell = |bits: u64| ((bits % 40) as i32, (bits / 40 % 30) as i32);
    Event::Acted(Action {
        piece: format!("goblin-{:02}", mixed % PIECES),
        round: nth / PIECES,
        from: cell(mixed >> 8),
        to: cell(mixed >> 20),
        damage: (mixed >> 32) as i64 % 19 - 9,
        critical: mixed.is_multiple_of(20),
        note: format!("steps over the rubble and swings at the nearest hero, {mixed:012x}"),
    })
}

/// Where a piece is, and its hit points.
pub type Piece = ((i32, i32), i64);

/// The state, with no store's types in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Board {
    pub pieces: BTreeMap<String, Piece>,
    pub actions: u64,
}

impl Board {
    /// What a room must hold after this many events.
    pub fn after(events: u64) -> Self {
        let mut board = Self::default();
        for nth in 0..events {
            board.fold(event(nth));
        }
        board
    }

    pub fn fold(&mut self, Event::Acted(action): Event) {
        let (cell, hit_points) = self.pieces.entry(action.piece).or_default();
        *cell = action.to;
        *hit_points -= action.damage;
        self.actions += 1;
    }
}
