//! A table's state, with its turn order and its log. The marks on its fields say who sees what.

use std::collections::VecDeque;

use roomlog::{Entities, Named, Personal, Refusal, Singleton, Watched};

use super::creature::{Creature, CreatureReader};
use super::dice::Roll;
use super::map::Board;
use super::refusals::no_such_creature;
use super::story::Story;

// An entity's name is unique in the whole room, so all but creatures have a prefix.
pub(super) const PLAYER_PREFIX: &str = "@";
pub(super) const NOTE_PREFIX: &str = "#note:";
pub(super) const SEAT_PREFIX: &str = "#seat:";

/// A table.
#[roomlog::state]
#[derive(Default)]
#[computed(you = Tabletop::you, of())]
pub struct Tabletop {
    /// Characters and monsters, by id.
    #[visible(each, when = Creature::is_shown)]
    pub creatures: Entities<Creature>,
    /// What each actor has asked to be called, by their id.
    #[visible(everyone, prefix = PLAYER_PREFIX)]
    pub names: Entities<Personal<String>>,
    /// Whose turn it is.
    #[visible(everyone, as = Turns::view)]
    pub turns: Singleton<Turns>,
    /// The latest chat and dice. The journal has the rest.
    #[visible(everyone)]
    pub log: Singleton<Log>,
    /// The ground.
    #[visible(everyone, as = Board::view)]
    pub map: Singleton<Board>,
    /// What only GMs read, by title.
    #[visible(gm, prefix = NOTE_PREFIX)]
    pub notes: Entities<String>,
    /// Who did what to whom, between the log's lines.
    #[visible(everyone, as = Story::view)]
    pub story: Watched<Story>,
    /// The campaign's name; empty if it has none.
    #[visible(everyone)]
    pub title: Watched<String>,
    /// The actors who have joined, and whether each still has their seat.
    #[visible(everyone, prefix = SEAT_PREFIX)]
    pub seats: Entities<bool>,
}

impl Tabletop {
    /// The creature with this id.
    pub fn creature(&self, id: &str) -> Result<&Creature, Refusal> {
        self.creatures.get(id).ok_or_else(|| no_such_creature(id))
    }

    /// The same for a decision, whose premises are then only the fields that it asks for.
    pub(super) fn read_creature(&self, id: &str) -> Result<CreatureReader<'_>, Refusal> {
        self.creatures.read(id).ok_or_else(|| no_such_creature(id))
    }
}

pub(super) fn player_entity(actor: &str) -> String {
    format!("{PLAYER_PREFIX}{actor}")
}

pub(super) fn seat_entity(actor: &str) -> String {
    format!("{SEAT_PREFIX}{actor}")
}

pub(super) fn note_entity(title: &str) -> String {
    format!("{NOTE_PREFIX}{title}")
}

/// The order of a fight. Outside one it is empty.
#[roomlog::state]
#[derive(Default, PartialEq, Eq)]
pub struct Turns {
    /// Creatures' ids, first to last.
    pub order: Vec<String>,
    /// The place in `order` of the one whose turn it is.
    pub current: u32,
    /// Counts from 1.
    pub round: u32,
}

/// Whose turn it is, as far as one player can tell.
#[derive(Clone, Copy)]
pub(super) struct KnownTurn<'a> {
    pub creature: &'a str,
    pub round: u32,
    /// The turns before it that they know nothing of.
    pub passed_over: usize,
}

impl Named for Turns {
    const NAME: &str = "#turns";
}

impl Turns {
    /// The id of the creature whose turn it is.
    pub fn active(&self) -> Option<&str> {
        self.order.get(self.current as usize).map(String::as_str)
    }

    /// The turn, to someone who knows of only some of the fighters. The others' turns must not hold
    /// them up, or they would know of those too. None if they know of no fighter.
    pub(super) fn first_known(&self, is_known: impl Fn(&str) -> bool) -> Option<KnownTurn<'_>> {
        let fighters = self.order.len();
        for passed_over in 0..fighters {
            let place = self.current as usize + passed_over;
            let creature = &self.order[place % fighters];
            if is_known(creature) {
                let is_next_round = place >= fighters;
                return Some(KnownTurn {
                    creature,
                    round: self.round.saturating_add(u32::from(is_next_round)),
                    passed_over,
                });
            }
        }
        None
    }

    pub(super) fn advance(&mut self) {
        self.current += 1;
        self.start_next_round_if_due();
    }

    pub(super) fn includes(&self, creature: &str) -> bool {
        self.order.iter().any(|id| id == creature)
    }

    pub(super) fn leave(&mut self, creature: &str) {
        let Some(place) = self.order.iter().position(|id| id == creature) else {
            return;
        };

        self.order.remove(place);
        if place < self.current as usize {
            self.current -= 1;
        }
        self.start_next_round_if_due();
    }

    fn start_next_round_if_due(&mut self) {
        if self.current as usize >= self.order.len() {
            self.current = 0;
            self.round = self.round.saturating_add(1);
        }
    }
}

/// The latest lines, oldest first.
#[roomlog::state(public)]
#[derive(Default, PartialEq, Eq)]
pub struct Log(pub VecDeque<LogLine>);

impl Named for Log {
    const NAME: &str = "#log";
}

impl Log {
    /// Enough to fill a screen for someone who joins late.
    pub(super) const LINES: usize = 50;

    pub(super) fn push(&mut self, line: LogLine) {
        if self.0.len() == Self::LINES {
            self.0.pop_front();
        }
        self.0.push_back(line);
    }
}

/// A line of the log.
#[roomlog::state(public)]
#[derive(PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum LogLine {
    /// Someone spoke.
    Said {
        /// The actor.
        by: String,
        /// Their words.
        text: Personal<String>,
    },
    /// Someone rolled.
    Rolled {
        /// The actor.
        by: String,
        /// What for.
        purpose: String,
        /// The outcome.
        roll: Roll,
    },
}
