//! Characters and monsters.

use std::collections::{BTreeMap, BTreeSet};

use super::map::Cell;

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

impl Creature {
    pub(super) fn is_in_party(&self) -> bool {
        self.side == Side::Character || self.player.is_some()
    }

    pub(super) fn is_played_by(&self, actor: &str) -> bool {
        self.player.as_deref() == Some(actor)
    }

    pub(super) fn is_blind(&self) -> bool {
        self.conditions.contains(&Condition::Blinded)
    }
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
