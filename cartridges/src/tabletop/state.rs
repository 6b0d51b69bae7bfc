use std::collections::{BTreeMap, BTreeSet, VecDeque};

use roomlog::{Entities, Named, Personal, Singleton};

use super::{Map, Roll};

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

pub(super) const NOTE: &str = "#note:";

/// A character or a monster.
#[roomlog::state]
#[derive(PartialEq, Eq)]
pub struct Creature {
    /// What it is called at the table.
    pub name: String,
    /// Who it fights for.
    pub side: Side,
    /// The actor who plays it; none for the GM's.
    pub player: Option<String>,
    /// Hit points left. At none it is down.
    pub hp: u32,
    /// Hit points when unhurt.
    pub max_hp: u32,
    /// The total that an attack roll must reach.
    pub armour: u32,
    /// Where it stands.
    pub cell: Cell,
    /// Whether it has died.
    pub dead: bool,
    /// What ails or aids it.
    pub conditions: BTreeSet<Condition>,
    /// How many it has of each item.
    pub inventory: BTreeMap<String, u32>,
    /// Whether players know nothing of it, wherever it stands.
    pub hidden: bool,
    /// How many squares it sees without light.
    pub darkvision: u16,
    /// How many squares the light that it carries reaches.
    pub torch: u16,
}

/// Who a creature fights for.
#[roomlog::state]
#[derive(Copy, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// A player's character.
    Character,
    /// One of the GM's.
    Monster,
}

/// A square of the grid.
#[roomlog::state]
#[derive(Copy, PartialEq, Eq, PartialOrd, Ord)]
#[rkyv(derive(PartialEq, Eq, PartialOrd, Ord))]
pub struct Cell {
    /// Squares from the left.
    pub x: u16,
    /// Squares from the top.
    pub y: u16,
}

/// Something that lasts until it is removed.
#[roomlog::state]
#[derive(Copy, PartialEq, Eq, PartialOrd, Ord)]
#[rkyv(derive(PartialEq, Eq, PartialOrd, Ord))]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Condition {
    Blessed,
    Blinded,
    Frightened,
    Poisoned,
    Prone,
    Stunned,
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
        self.wrap();
    }

    pub(super) fn leave(&mut self, creature: &str) {
        if let Some(place) = self.order.iter().position(|id| id == creature) {
            self.order.remove(place);
            self.current -= u32::from(place < self.current as usize);
            self.wrap();
        }
    }

    fn wrap(&mut self) {
        if self.current as usize >= self.order.len() {
            (self.current, self.round) = (0, self.round.saturating_add(1));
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
