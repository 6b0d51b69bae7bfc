//! Who sees which squares. Hidden monsters play no part in it, not even by their torches.

use std::collections::BTreeMap;

use roomlog::disclosure::{Delta, Mask, Sight};

use super::{Cell, Condition, Creature, Light, Map, Side, Tabletop};

/// How far anyone sees, and any light reaches, in squares.
pub(super) const RANGE: u16 = 20;

impl From<Cell> for (u16, u16) {
    fn from(cell: Cell) -> Self {
        (cell.x, cell.y)
    }
}

impl Creature {
    pub(super) fn is_in_party(&self) -> bool {
        self.side == Side::Character || self.player.is_some()
    }

    pub(super) fn is_played_by(&self, actor: &str) -> bool {
        self.player.as_deref() == Some(actor)
    }

    fn is_blind(&self) -> bool {
        self.conditions.contains(&Condition::Blinded)
    }
}

impl Tabletop {
    pub(super) fn party_sight(&self) -> Option<Sight> {
        let map = Some(self.map.get()).filter(|map| map.is_drawn())?;
        let present = || {
            self.creatures
                .iter()
                .map(|(_, it)| it)
                .filter(|it| !it.hidden && !it.dead && map.has(it.cell))
        };
        let torches = present().filter(|it| it.torch > 0).map(|it| Light {
            cell: it.cell,
            radius: it.torch,
        });
        let lights: Vec<_> = map.lights.iter().copied().chain(torches).collect();
        let shines_on = |light: &Light, cell| {
            is_within(light.cell, light.radius, cell) && map.approach(light.cell, cell).is_ok()
        };

        let party: Vec<_> = present().filter(|it| it.is_in_party()).collect();
        // A wall shows by the light on the viewer's side of it, or it would betray a torch behind it.
        let is_lit = |(cell, before): &(Cell, Cell)| {
            let cell = *if map.walls.contains(cell) {
                before
            } else {
                cell
            };
            map.daylight || lights.iter().any(|light| shines_on(light, cell))
        };
        let seen = party
            .iter()
            .filter(|it| !it.is_blind())
            .flat_map(|it| reach(map, it.cell, RANGE))
            .filter(is_lit);
        let focus: Vec<_> = party.iter().map(|it| it.cell.into()).collect();
        let group: Mask = seen
            .map(|(cell, _)| cell.into())
            .chain(focus.iter().copied())
            .collect();

        let mut played = BTreeMap::<_, Vec<_>>::new();
        for creature in party {
            creature
                .player
                .iter()
                .for_each(|actor| played.entry(actor.as_str()).or_default().push(creature));
        }
        let deltas = played
            .into_iter()
            .map(|(actor, own)| (actor.into(), delta(map, &group, &own)))
            .collect();
        let landmarks = map.walls.iter().map(|cell| (*cell).into()).collect();
        Some(Sight {
            group,
            deltas,
            focus,
            landmarks,
        })
    }
}

/// How the sight of a player with these creatures differs from the party's.
fn delta(map: &Map, group: &Mask, own: &[&Creature]) -> Delta {
    if own.iter().all(|it| it.is_blind()) {
        let felt = own.iter().map(|it| it.cell.into()).collect();
        return Delta {
            subtractive: group.without(&felt),
            ..Delta::default()
        };
    }
    let in_the_dark = own
        .iter()
        .filter(|it| !it.is_blind())
        .flat_map(|it| reach(map, it.cell, it.darkvision));
    Delta {
        additive: in_the_dark
            .map(|(cell, _)| cell.into())
            .collect::<Mask>()
            .without(group),
        ..Delta::default()
    }
}

/// The squares within a circle that nothing blocks from its centre, each with the square before it on the way.
fn reach(map: &Map, centre: Cell, radius: u16) -> impl Iterator<Item = (Cell, Cell)> {
    let radius = radius.min(RANGE);
    let around = move |middle: u16, side: u16| {
        middle.saturating_sub(radius)..(middle + radius + 1).min(side)
    };
    let square = around(centre.y, map.height)
        .flat_map(move |y| around(centre.x, map.width).map(move |x| Cell { x, y }));
    let circle = square.filter(move |cell| is_within(centre, radius, *cell));
    circle.filter_map(move |cell| Some((cell, map.approach(centre, cell).ok()?)))
}

/// For two squares of one map.
fn is_within(centre: Cell, radius: u16, cell: Cell) -> bool {
    let radius = radius.min(RANGE);
    cell.x.abs_diff(centre.x).pow(2) + cell.y.abs_diff(centre.y).pow(2) <= radius * (radius + 1)
}
