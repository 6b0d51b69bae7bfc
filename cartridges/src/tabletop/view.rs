use std::collections::{BTreeMap, BTreeSet};

use roomlog::{Caller, Personal};

use super::state::NOTE;
use super::{Cell, Condition, Creature, Log, Map, Side, Tabletop};

/// What one person sees of a table.
#[roomlog::data]
pub struct View {
    /// Who is looking.
    pub you: Viewer,
    /// The characters and monsters that they can see, by id.
    pub creatures: BTreeMap<String, CreatureView>,
    /// Whose turn it is.
    pub turns: TurnsView,
    /// The latest chat and dice.
    pub log: Log,
    /// What actors have asked to be called.
    pub names: BTreeMap<String, Personal<String>>,
    /// The ground, if the GM has drawn any.
    pub map: Option<MapView>,
    /// A GM's notes, by title.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notes: Option<BTreeMap<String, String>>,
}

/// The order of a fight, less those whom the viewer cannot see.
#[roomlog::data]
pub struct TurnsView {
    /// Creatures' ids, first to last.
    pub order: Vec<String>,
    /// Whose turn it is, if the viewer can see them.
    pub active: Option<String>,
    /// Counts from 1; 0 outside a fight.
    pub round: u32,
}

/// The map, as one person knows it.
#[roomlog::data]
pub struct MapView {
    /// A character for each square: `.` floor and `#` wall in sight, `,` and `+` as remembered, and a space if never seen.
    pub rows: Vec<String>,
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
    /// Whether it is hidden from the players.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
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
    pub(super) fn of(table: &Tabletop, viewer: &roomlog::Viewer) -> Self {
        let shown = |it: &Creature| {
            viewer.is_gm()
                || it.is_played_by(&viewer.actor)
                || !it.hidden && viewer.sees(it.cell.into())
        };
        let creatures: BTreeMap<String, _> = table
            .creatures
            .iter()
            .filter(|(_, it)| shown(it))
            .map(|(id, it)| (id.into(), it.seen_by(viewer)))
            .collect();
        let (turns, map) = (table.turns.get(), table.map.get());
        let turns = TurnsView {
            order: turns
                .order
                .iter()
                .filter(|id| creatures.contains_key(*id))
                .cloned()
                .collect(),
            active: turns
                .active()
                .filter(|id| creatures.contains_key(*id))
                .map(Into::into),
            round: turns.round,
        };
        let notes = || {
            table
                .notes
                .iter()
                .map(|(entity, text)| (entity[NOTE.len()..].to_owned(), text.clone()))
                .collect()
        };
        Self {
            you: Viewer {
                actor: viewer.actor.to_string(),
                gm: viewer.is_gm(),
            },
            creatures,
            turns,
            map: map.is_drawn().then(|| MapView::of(map, viewer)),
            notes: viewer.is_gm().then(notes),
            log: table.log.get().clone(),
            names: table
                .names
                .iter()
                .map(|(entity, name)| (entity[1..].to_owned(), *name))
                .collect(),
        }
    }
}

impl MapView {
    fn of(map: &Map, viewer: &roomlog::Viewer) -> Self {
        let square = |x, y| {
            // For a player, walls come from memory alone: one that changed out of sight stays as it was.
            let wall = viewer.landmarks().map_or_else(
                || map.walls.contains(&Cell { x, y }),
                |it| it.contains((x, y)),
            );
            match viewer.sees((x, y)) {
                true => ['.', '#'][usize::from(wall)],
                false if viewer.explored().is_some_and(|it| it.contains((x, y))) => {
                    [',', '+'][usize::from(wall)]
                }
                false => ' ',
            }
        };
        Self {
            rows: (0..map.height)
                .map(|y| (0..map.width).map(|x| square(x, y)).collect())
                .collect(),
        }
    }
}

impl Creature {
    fn seen_by(&self, viewer: &Caller) -> CreatureView {
        let sheet = || Sheet {
            hp: self.hp,
            max_hp: self.max_hp,
            armour: self.armour,
            inventory: self.inventory.clone(),
        };
        CreatureView {
            name: self.name.clone(),
            side: self.side,
            player: self.player.clone(),
            cell: self.cell,
            health: self.health(),
            conditions: self.conditions.clone(),
            hidden: self.hidden,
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
