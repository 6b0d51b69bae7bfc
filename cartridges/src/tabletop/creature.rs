//! Characters and monsters.

use std::collections::{BTreeMap, BTreeSet};

use roomlog::Viewer;

use super::map::Cell;

/// A character or a monster.
#[roomlog::state(reader)]
#[derive(PartialEq, Eq)]
#[computed(health = Health::of, of(hp, max_hp))]
pub struct Creature {
    /// What it is called at the table.
    #[visible(everyone)]
    pub name: String,
    /// Who it fights for.
    #[visible(everyone)]
    pub side: Side,
    /// The actor who plays it; none for the GM's.
    #[visible(everyone)]
    pub player: Option<String>,
    /// Hit points left. At none it is down.
    #[visible(gm, when = Creature::is_character, under = "sheet")]
    pub hp: u32,
    /// Hit points when unhurt.
    #[visible(gm, when = Creature::is_character, under = "sheet")]
    pub max_hp: u32,
    /// The total that an attack roll must reach.
    #[visible(gm, when = Creature::is_character, under = "sheet")]
    pub armour: u32,
    /// Where it stands.
    #[visible(everyone)]
    pub cell: Cell,
    /// Whether it has died.
    pub dead: bool,
    /// What ails or aids it.
    #[visible(everyone)]
    pub conditions: BTreeSet<Condition>,
    /// How many it has of each item.
    #[visible(gm, when = Creature::is_character, under = "sheet")]
    pub inventory: BTreeMap<String, u32>,
    /// Whether players know nothing of it, wherever it stands.
    #[visible(when = |creature, _| creature.hidden)]
    pub hidden: bool,
    /// How many squares it sees without light.
    #[visible(gm, under = "senses")]
    pub darkvision: u16,
    /// How many squares the light that it carries reaches.
    #[visible(gm, under = "senses")]
    pub torch: u16,
}

impl Creature {
    /// Only a GM sees a monster's numbers.
    fn is_character(&self, _: &Viewer) -> bool {
        self.side == Side::Character
    }
}

impl CreatureReader<'_> {
    pub(super) fn is_in_party(self) -> bool {
        *self.side() == Side::Character || self.player().is_some()
    }

    pub(super) fn is_played_by(self, actor: &str) -> bool {
        self.player().as_deref() == Some(actor)
    }

    pub(super) fn is_blind(self) -> bool {
        self.conditions().contains(&Condition::Blinded)
    }

    /// Whether a player who `sees` those squares sees it.
    pub(super) fn is_in_sight(self, sees: impl FnOnce(Cell) -> bool) -> bool {
        !self.hidden() && sees(*self.cell())
    }
}

/// How hurt a creature looks.
#[roomlog::data]
#[derive(Copy, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// It has all its hit points.
    Unhurt,
    /// It has more than half.
    Hurt,
    /// It has half or fewer.
    Bloodied,
    /// It has died.
    Dead,
}

impl Health {
    fn of(creature: &Creature, _: &Viewer) -> Self {
        if creature.dead {
            Self::Dead
        } else if creature.hp == creature.max_hp {
            Self::Unhurt
        } else if creature.hp > creature.max_hp / 2 {
            Self::Hurt
        } else {
            Self::Bloodied
        }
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
