//! The state.

use std::collections::VecDeque;

use roomlog::{Entities, Named, Personal, Refusal, Singleton};

use super::creature::Creature;
use super::dice::Roll;
use super::map::Map;
use super::refusals::no_such_creature;

// An entity's name is unique in the whole room, so all but creatures have a prefix.
pub(super) const PLAYER_PREFIX: &str = "@";
pub(super) const NOTE_PREFIX: &str = "#note:";

/// A table.
#[roomlog::state]
#[derive(Default)]
pub struct Tabletop {
    /// Characters and monsters, by id.
    pub creatures: Entities<Creature>,
    /// What each actor has asked to be called, under `@` and their id.
    pub names: Entities<Personal<String>>,
    /// Whose turn it is.
    pub turns: Singleton<Turns>,
    /// The latest chat and dice. The journal has the rest.
    pub log: Singleton<Log>,
    /// The ground.
    pub map: Singleton<Map>,
    /// What only GMs read, under `#note:` and a title.
    pub notes: Entities<String>,
}

impl Tabletop {
    /// The creature with this id.
    pub fn creature(&self, id: &str) -> Result<&Creature, Refusal> {
        self.creatures.get(id).ok_or_else(|| no_such_creature(id))
    }
}

pub(super) fn player_entity(actor: &str) -> String {
    format!("{PLAYER_PREFIX}{actor}")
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

impl Named for Turns {
    const NAME: &str = "#turns";
}

impl Turns {
    /// The id of the creature whose turn it is.
    pub fn active(&self) -> Option<&str> {
        self.order.get(self.current as usize).map(String::as_str)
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
#[roomlog::state]
#[derive(Default, PartialEq, Eq)]
pub struct Log(pub VecDeque<LogLine>);

impl Named for Log {
    const NAME: &str = "#log";
}

impl Log {
    /// Enough to fill a screen for someone who joins late.
    const LINES: usize = 50;

    pub(super) fn push(&mut self, line: LogLine) {
        if self.0.len() == Self::LINES {
            self.0.pop_front();
        }
        self.0.push_back(line);
    }
}

/// A line of the log.
#[roomlog::state]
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
