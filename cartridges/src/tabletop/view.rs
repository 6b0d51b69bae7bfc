use std::collections::{BTreeMap, BTreeSet};

use roomlog::{Caller, Personal};

use super::{Cell, Condition, Creature, Log, Side, Tabletop, Turns};

/// What one person sees of a table.
#[roomlog::data]
pub struct View {
    /// Who is looking.
    pub you: Viewer,
    /// Characters and monsters, by id.
    pub creatures: BTreeMap<String, CreatureView>,
    /// Whose turn it is.
    pub turns: Turns,
    /// The latest chat and dice.
    pub log: Log,
    /// What actors have asked to be called.
    pub names: BTreeMap<String, Personal<String>>,
}

/// The person whom a view is for.
#[roomlog::data]
pub struct Viewer {
    /// Their id, as in a creature's `player`.
    pub actor: String,
    /// Whether they are a GM.
    pub gm: bool,
}

/// A creature, as one person sees it.
#[roomlog::data]
pub struct CreatureView {
    /// What it is called at the table.
    pub name: String,
    /// Who it fights for.
    pub side: Side,
    /// The actor who plays it; none for the GM's.
    pub player: Option<String>,
    /// Where it stands.
    pub cell: Cell,
    /// How hurt it looks.
    pub health: Health,
    /// What ails or aids it.
    pub conditions: BTreeSet<Condition>,
    /// Its numbers. Only a GM sees a monster's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<Sheet>,
}

/// A creature's exact numbers.
#[roomlog::data]
pub struct Sheet {
    /// Hit points left.
    pub hp: u32,
    /// Hit points when unhurt.
    pub max_hp: u32,
    /// The total that an attack roll must reach.
    pub armour: u32,
    /// How many it has of each item.
    pub inventory: BTreeMap<String, u32>,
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

impl View {
    pub(super) fn of(table: &Tabletop, viewer: &Caller) -> Self {
        let creatures = table.creatures.iter().map(|(id, creature)| (id.into(), creature.seen_by(viewer)));
        Self {
            you: Viewer { actor: viewer.actor.to_string(), gm: viewer.is_gm() },
            creatures: creatures.collect(),
            turns: table.turns.get().clone(),
            log: table.log.get().clone(),
            names: table.names.iter().map(|(entity, name)| (entity[1..].to_owned(), *name)).collect(),
        }
    }
}

impl Creature {
    fn seen_by(&self, viewer: &Caller) -> CreatureView {
        let sheet =
            || Sheet { hp: self.hp, max_hp: self.max_hp, armour: self.armour, inventory: self.inventory.clone() };
        CreatureView {
            name: self.name.clone(),
            side: self.side,
            player: self.player.clone(),
            cell: self.cell,
            health: self.health(),
            conditions: self.conditions.clone(),
            sheet: (viewer.is_gm() || self.side == Side::Character).then(sheet),
        }
    }

    fn health(&self) -> Health {
        match self.hp {
            _ if self.dead => Health::Dead,
            hp if hp == self.max_hp => Health::Unhurt,
            hp if hp > self.max_hp / 2 => Health::Hurt,
            _ => Health::Bloodied,
        }
    }
}
