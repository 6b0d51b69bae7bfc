//! A table's state, and who sees which part of it.

mod fold;

use roomlog::{Entities, Personal, Savepoint, Time, Viewer, Watched};

pub use self::fold::{Event, Standing};
use crate::cards::{self, Card};

pub const PLAYERS: usize = 4;

/// Entities' names are unique in a room, and a hand has its player's.
const PASS_PREFIX: &str = "pass:";

#[roomlog::state]
#[derive(Default)]
#[computed(connected = Hearts::connected, of())]
#[computed(playable = Hearts::playable_by, of())]
#[computed(may_take_back = Hearts::may_take_back, of())]
pub struct Hearts {
    #[visible(everyone)]
    pub settings: Settings,
    /// In the order of play.
    #[visible(everyone)]
    pub seats: Watched<Vec<Seat>>,
    #[visible(each, owner, else = Vec::len)]
    pub hands: Entities<Vec<Card>>,
    /// The cards that each has chosen to pass. They are still in the hand.
    #[visible(each, owner, else = Vec::len, prefix = PASS_PREFIX)]
    pub passes: Entities<Vec<Card>>,
    #[visible(everyone)]
    pub play: Watched<Play>,
    /// While a take-back is voted on: the seats that agree, the asker's first.
    #[visible(everyone)]
    pub vote: Watched<Option<Vec<u8>>>,
    #[visible(everyone)]
    pub chat: Watched<Vec<Line>>,
    /// None once it has been asked back, so that nobody holds the table up twice.
    pub last_move: Watched<Option<Move>>,
}

#[roomlog::state(public)]
#[derive(Default)]
pub struct Settings {
    /// The game ends with the deal in which someone reaches this score.
    pub target: u32,
    pub turn_seconds: u32,
    /// A private table is not listed, and cannot be watched.
    pub private: bool,
}

#[roomlog::state(public)]
pub struct Seat {
    pub actor: String,
    pub name: Personal<String>,
    pub score: u32,
    /// The points taken in this deal.
    pub taken: u32,
    /// Whether the computer plays for them.
    pub has_stand_in: bool,
}

#[roomlog::state(public)]
#[derive(Default, Copy, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Waiting,
    Passing,
    Playing,
    Over,
}

#[roomlog::state(public)]
#[derive(Default)]
pub struct Play {
    pub phase: Phase,
    /// Counts from 1.
    pub deal: u32,
    /// How many seats to the left this deal's cards are passed.
    pub pass_by: u8,
    /// The seat that plays next.
    pub turn: u8,
    /// When the turn, the passing or the vote runs out.
    pub until: Option<Time>,
    pub trick: Vec<Laid>,
    pub last_trick: Vec<Laid>,
    pub hearts_broken: bool,
    /// The seat that has just had its card back.
    pub taken_back: Option<u8>,
}

#[roomlog::state(public)]
#[derive(Copy)]
pub struct Laid {
    pub seat: u8,
    pub card: Card,
}

#[roomlog::state(public)]
#[derive(PartialEq)]
pub struct Line {
    pub name: Personal<String>,
    pub text: Personal<String>,
}

/// A card that a player chose to play.
#[roomlog::state]
#[derive(Copy)]
pub struct Move {
    pub seat: u8,
    pub before: Savepoint,
}

impl Hearts {
    pub fn phase(&self) -> Phase {
        self.play.get().phase
    }

    pub fn seat(&self, seat: u8) -> &Seat {
        &self.seats.get()[usize::from(seat)]
    }

    pub fn seat_of(&self, actor: &str) -> Option<u8> {
        let place = self
            .seats
            .get()
            .iter()
            .position(|seat| seat.actor == actor)?;
        Some(place as u8)
    }

    pub fn hand(&self, seat: u8) -> &[Card] {
        self.hands
            .get(&self.seat(seat).actor)
            .map_or(&[], Vec::as_slice)
    }

    pub fn has_passed(&self, seat: u8) -> bool {
        self.passes.contains(&self.pass_name(seat))
    }

    /// Empty unless it is their turn.
    pub fn playable(&self, seat: u8) -> Vec<Card> {
        let play = self.play.get();
        if play.phase != Phase::Playing || play.turn != seat || self.vote.get().is_some() {
            return Vec::new();
        }
        let lead = play.trick.first().map(|laid| laid.card);
        cards::playable(self.hand(seat), lead, play.hearts_broken)
    }

    fn pass_name(&self, seat: u8) -> String {
        format!("{PASS_PREFIX}{}", self.seat(seat).actor)
    }

    /// For each seat. Those who only watch are nobody's business.
    fn connected(&self, viewer: &Viewer) -> Vec<bool> {
        let seats = self.seats.get().iter();
        seats.map(|seat| viewer.is_connected(&seat.actor)).collect()
    }

    fn playable_by(&self, viewer: &Viewer) -> Vec<Card> {
        let seat = self.seat_of(&viewer.actor);
        seat.map(|seat| self.playable(seat)).unwrap_or_default()
    }

    fn may_take_back(&self, viewer: &Viewer) -> bool {
        let last_move = self.last_move.get().filter(|_| self.vote.get().is_none());
        last_move.is_some_and(|last| Some(last.seat) == self.seat_of(&viewer.actor))
    }
}

pub fn all_seats() -> impl Iterator<Item = u8> {
    0..PLAYERS as u8
}
