//! What one person sees of a table. Whatever is left out here never reaches their client.

use std::collections::{BTreeMap, BTreeSet};

use roomlog::{Caller, Personal};

use super::creature::{Condition, Creature, Side};
use super::map::{Cell, Map};
use super::state::{Log, NOTE_PREFIX, PLAYER_PREFIX, Tabletop, Turns};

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
    pub(super) fn of(state: &Tabletop, viewer: &roomlog::Viewer) -> Self {
        let you = Viewer {
            actor: viewer.actor.to_string(),
            gm: viewer.is_gm(),
        };

        let creatures = state
            .creatures
            .iter()
            .filter(|(_, creature)| is_shown(creature, viewer))
            .map(|(id, creature)| (id.to_owned(), CreatureView::of(creature, viewer)))
            .collect();
        let turns = TurnsView::of(state.turns.get(), &creatures);

        let map = state.map.get();
        Self {
            you,
            creatures,
            turns,
            log: state.log.get().clone(),
            names: names_by_actor(state),
            map: map.is_drawn().then(|| MapView::of(map, viewer)),
            notes: viewer.is_gm().then(|| notes_by_title(state)),
        }
    }
}

fn is_shown(creature: &Creature, viewer: &roomlog::Viewer) -> bool {
    if viewer.is_gm() || creature.is_played_by(&viewer.actor) {
        return true;
    }
    !creature.hidden && viewer.sees(creature.cell.into())
}

fn names_by_actor(state: &Tabletop) -> BTreeMap<String, Personal<String>> {
    let mut names = BTreeMap::new();
    for (entity, name) in state.names.iter() {
        let actor = &entity[PLAYER_PREFIX.len()..];
        names.insert(actor.to_owned(), *name);
    }
    names
}

fn notes_by_title(state: &Tabletop) -> BTreeMap<String, String> {
    let mut notes = BTreeMap::new();
    for (entity, text) in state.notes.iter() {
        let title = &entity[NOTE_PREFIX.len()..];
        notes.insert(title.to_owned(), text.clone());
    }
    notes
}

impl TurnsView {
    fn of(turns: &Turns, shown: &BTreeMap<String, CreatureView>) -> Self {
        let order = turns.order.iter().filter(|id| shown.contains_key(*id));
        let active = turns.active().filter(|id| shown.contains_key(*id));
        Self {
            order: order.cloned().collect(),
            active: active.map(String::from),
            round: turns.round,
        }
    }
}

impl MapView {
    fn of(map: &Map, viewer: &roomlog::Viewer) -> Self {
        let mut rows = Vec::new();
        for y in 0..map.height {
            let row = (0..map.width).map(|x| symbol(map, viewer, Cell { x, y }));
            rows.push(row.collect());
        }
        Self { rows }
    }
}

fn symbol(map: &Map, viewer: &roomlog::Viewer, cell: Cell) -> char {
    // For a player, walls come from memory alone: one that changed out of sight stays as it was.
    let is_wall = match viewer.landmarks() {
        Some(remembered) => remembered.contains(cell.into()),
        None => map.is_wall(cell),
    };

    if viewer.sees(cell.into()) {
        if is_wall { '#' } else { '.' }
    } else if let Some(explored) = viewer.explored()
        && explored.contains(cell.into())
    {
        if is_wall { '+' } else { ',' }
    } else {
        ' '
    }
}

impl CreatureView {
    fn of(creature: &Creature, viewer: &Caller) -> Self {
        let shows_sheet = viewer.is_gm() || creature.side == Side::Character;
        Self {
            name: creature.name.clone(),
            side: creature.side,
            player: creature.player.clone(),
            cell: creature.cell,
            health: Health::of(creature),
            conditions: creature.conditions.clone(),
            hidden: creature.hidden,
            sheet: shows_sheet.then(|| Sheet::of(creature)),
        }
    }
}

impl Sheet {
    fn of(creature: &Creature) -> Self {
        Self {
            hp: creature.hp,
            max_hp: creature.max_hp,
            armour: creature.armour,
            inventory: creature.inventory.clone(),
        }
    }
}

impl Health {
    fn of(creature: &Creature) -> Self {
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
