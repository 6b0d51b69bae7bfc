//! The parts of a view that are worked out, and not just shown. The marks on the state's fields
//! name these functions.

use roomlog::{Singleton, Viewer};

use super::creature::{Creature, CreatureReader};
use super::map::{Board, Cell, Light};
use super::state::{Tabletop, Turns};

/// The order of a fight, less those whom the viewer cannot see.
#[roomlog::data]
pub struct TurnsView {
    /// Creatures' ids, first to last.
    pub order: Vec<String>,
    /// Whose turn it is. It is null in a fight only for one of the party who is out of sight.
    pub active: Option<String>,
    /// Counts from 1; 0 outside a fight.
    pub round: u32,
}

/// The map, as one person knows it.
#[roomlog::data]
pub struct MapView {
    /// A character for each square: `.` floor and `#` wall in sight, `,` and `+` as remembered, and a space if never seen.
    pub rows: Vec<String>,
    /// The doors in sight. A closed one is a wall in `rows`.
    pub doors: Vec<Cell>,
    /// The lights in sight.
    pub lights: Vec<Light>,
    /// For a GM: whether every square is lit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub daylight: Option<bool>,
    /// Tells this map from others.
    pub scene: u64,
}

/// The person whom a view is for.
#[roomlog::data]
pub struct You {
    /// Their id, as in a creature's `player`.
    pub actor: String,
    /// Whether they are a GM.
    pub gm: bool,
}

impl Tabletop {
    pub(super) fn you(&self, viewer: &Viewer) -> You {
        You {
            actor: viewer.actor.to_string(),
            gm: viewer.is_gm(),
        }
    }
}

impl Creature {
    pub(super) fn is_shown(&self, viewer: &Viewer) -> bool {
        is_seen(self.into(), viewer)
    }
}

fn is_seen(creature: CreatureReader, viewer: &Viewer) -> bool {
    // Who the viewer is comes last: players share a patch for as long as nothing has asked.
    let sees = |cell: Cell| viewer.sees(cell.into());
    viewer.is_gm() || creature.is_in_sight(sees) || creature.is_played_by(&viewer.actor)
}

impl Turns {
    pub(super) fn view(turns: &Singleton<Self>, viewer: &Viewer) -> TurnsView {
        let turns = turns.get();
        if viewer.is_gm() {
            return TurnsView {
                order: turns.order.clone(),
                active: turns.active().map(String::from),
                round: turns.round,
            };
        }

        let creatures = &viewer.state::<Tabletop>().creatures;
        let is_shown = |id: &str| creatures.read(id).is_some_and(|one| is_seen(one, viewer));
        let is_in_party = |id: &str| creatures.read(id).is_some_and(CreatureReader::is_in_party);
        let turn = turns.first_known(|id| is_shown(id) || is_in_party(id));

        let order = turns.order.iter().filter(|id| is_shown(id));
        let active = turn.map(|turn| turn.creature).filter(|id| is_shown(id));
        TurnsView {
            order: order.cloned().collect(),
            active: active.map(String::from),
            round: turn.map_or(0, |turn| turn.round),
        }
    }
}

impl Board {
    pub(super) fn view(map: &Singleton<Self>, viewer: &Viewer) -> Option<MapView> {
        let map = map.get();
        if !map.is_drawn() {
            return None;
        }

        let visible = viewer.visible();
        let explored = viewer.explored();
        let landmarks = viewer.landmarks();
        let is_in_sight = |cell: Cell| visible.is_none_or(|visible| visible.contains(cell.into()));
        let symbol = |cell: Cell| {
            // For a player, walls come from memory alone: one that changed out of sight stays as it
            // was.
            let is_wall = || match landmarks {
                Some(remembered) => remembered.contains(cell.into()),
                None => map.is_wall(cell),
            };
            if is_in_sight(cell) {
                if is_wall() { '#' } else { '.' }
            } else if explored.is_some_and(|explored| explored.contains(cell.into())) {
                if is_wall() { '+' } else { ',' }
            } else {
                ' '
            }
        };

        let row = |y| (0..map.width).map(|x| symbol(Cell { x, y })).collect();
        let rows = (0..map.height).map(row).collect();
        let doors = map.doors.iter().filter(|door| is_in_sight(**door));
        let lights = map.lights.iter().filter(|light| is_in_sight(light.cell));
        Some(MapView {
            rows,
            doors: doors.copied().collect(),
            lights: lights.copied().collect(),
            daylight: viewer.is_gm().then_some(map.daylight),
            scene: map.scene.unwrap_or(0),
        })
    }
}
