//! Who sees which squares. Hidden monsters play no part in it, not even by their torches.

use std::collections::BTreeMap;
use std::ops::Range;

use roomlog::disclosure::{Delta, Mask, Sight};

use super::creature::CreatureReader;
use super::map::{Board, Cell, Light};
use super::state::Tabletop;
use super::story::Witnesses;

/// How far anyone sees, and any light reaches, in squares.
pub(super) const RANGE: u16 = 20;

/// A square that can be seen from somewhere, given light.
struct InLineOfSight {
    cell: Cell,
    /// The square before it on the way there.
    before: Cell,
}

impl InLineOfSight {
    fn is_lit(&self, map: &Board, lights: &[Light]) -> bool {
        // A wall shows by the light on the viewer's side of it, or it would betray a torch behind
        // it.
        let lit = if map.is_wall(self.cell) {
            self.before
        } else {
            self.cell
        };
        map.daylight || lights.iter().any(|light| shines_on(map, light, lit))
    }
}

/// What the party sees, and how each player's sight differs from that. None if there is no map, and
/// so no fog.
///
/// It reads only the fields that matter, so that the host does not ask again for a blow or an item.
pub(super) fn party_sight(state: &Tabletop) -> Option<Sight> {
    let map = state.map.get();
    if !map.is_drawn() {
        return None;
    }

    let (lights, party) = lights_and_party(state, map);
    let group = shared_sight(map, &lights, &party);

    let mut deltas = BTreeMap::new();
    for (actor, creatures) in by_player(&party) {
        deltas.insert(actor.into(), player_delta(map, &group, &creatures));
    }

    Some(Sight {
        group,
        deltas,
        focus: party.iter().map(|member| (*member.cell()).into()).collect(),
        landmarks: map.walls.iter().map(|&wall| wall.into()).collect(),
    })
}

fn lights_and_party<'a>(state: &'a Tabletop, map: &Board) -> (Vec<Light>, Vec<CreatureReader<'a>>) {
    let mut lights = map.lights.clone();
    let mut party = Vec::new();
    for (_, creature) in state.creatures.scan() {
        let matters = *creature.torch() > 0 || creature.is_in_party();
        if !matters || *creature.hidden() || *creature.dead() || !map.contains(*creature.cell()) {
            continue;
        }
        if *creature.torch() > 0 {
            lights.push(Light {
                cell: *creature.cell(),
                radius: *creature.torch(),
            });
        }
        if creature.is_in_party() {
            party.push(creature);
        }
    }
    (lights, party)
}

/// Who sees a creature. It agrees with [`party_sight`], but traces only the lines to one square,
/// since the fold asks it.
pub(super) fn witnesses(state: &Tabletop, creature: CreatureReader) -> Witnesses {
    let map = state.map.get();
    let cell = *creature.cell();
    let mut witnesses = Witnesses::default();
    if *creature.hidden() {
        return witnesses;
    }

    witnesses.party = !map.is_drawn();
    if map.contains(cell) {
        let (lights, party) = lights_and_party(state, map);
        witnesses.party = party
            .iter()
            .any(|member| sees_by_light(map, &lights, *member, cell));
        for (actor, own) in by_player(&party) {
            if player_sees(map, &own, cell, witnesses.party) != witnesses.party {
                witnesses.except.insert(actor.into());
            }
        }
    }

    // A player always sees their own creature.
    if let Some(player) = creature.player() {
        witnesses.except.remove(player);
        if !witnesses.party {
            witnesses.except.insert(player.clone());
        }
    }
    witnesses
}

fn sees_by_light(map: &Board, lights: &[Light], member: CreatureReader, cell: Cell) -> bool {
    if *member.cell() == cell {
        return true;
    }
    let square = in_line_of_sight(map, *member.cell(), RANGE, cell);
    !member.is_blind() && square.is_some_and(|square| square.is_lit(map, lights))
}

fn player_sees(map: &Board, creatures: &[CreatureReader], cell: Cell, party_sees: bool) -> bool {
    let mut sighted = creatures.iter().filter(|one| !one.is_blind()).peekable();
    if sighted.peek().is_none() {
        return creatures.iter().any(|one| *one.cell() == cell);
    }
    party_sees
        || sighted.any(|one| in_line_of_sight(map, *one.cell(), *one.darkvision(), cell).is_some())
}

/// The squares that the party stands on, and the lit ones that any of its members sees.
fn shared_sight(map: &Board, lights: &[Light], party: &[CreatureReader]) -> Mask {
    let mut seen = Mask::default();
    for member in party {
        seen.insert((*member.cell()).into());
        if member.is_blind() {
            continue;
        }

        for square in line_of_sight(map, *member.cell(), RANGE) {
            if square.is_lit(map, lights) {
                seen.insert(square.cell.into());
            }
        }
    }
    seen
}

fn shines_on(map: &Board, light: &Light, cell: Cell) -> bool {
    is_within(light.cell, light.radius, cell) && !map.trace(light.cell, cell).blocked
}

fn by_player<'a>(party: &[CreatureReader<'a>]) -> BTreeMap<&'a str, Vec<CreatureReader<'a>>> {
    let mut played: BTreeMap<&str, Vec<CreatureReader>> = BTreeMap::new();
    for &member in party {
        if let Some(actor) = member.player() {
            played.entry(actor).or_default().push(member);
        }
    }
    played
}

/// How the sight of a player with these creatures differs from the party's.
fn player_delta(map: &Board, group: &Mask, creatures: &[CreatureReader]) -> Delta {
    if creatures.iter().all(|creature| creature.is_blind()) {
        let underfoot: Mask = creatures
            .iter()
            .map(|creature| (*creature.cell()).into())
            .collect();
        return Delta {
            subtractive: group.without(&underfoot),
            ..Delta::default()
        };
    }

    let mut by_darkvision = Mask::default();
    for creature in creatures {
        if creature.is_blind() {
            continue;
        }
        for square in line_of_sight(map, *creature.cell(), *creature.darkvision()) {
            by_darkvision.insert(square.cell.into());
        }
    }
    Delta {
        additive: by_darkvision.without(group),
        ..Delta::default()
    }
}

/// The squares within a circle that nothing blocks from its centre.
fn line_of_sight(map: &Board, centre: Cell, radius: u16) -> Vec<InLineOfSight> {
    let radius = radius.min(RANGE);

    let mut squares = Vec::new();
    for y in span(centre.y, radius, map.height) {
        for x in span(centre.x, radius, map.width) {
            squares.extend(in_line_of_sight(map, centre, radius, Cell { x, y }));
        }
    }
    squares
}

fn in_line_of_sight(map: &Board, centre: Cell, radius: u16, cell: Cell) -> Option<InLineOfSight> {
    if !is_within(centre, radius, cell) {
        return None;
    }
    let trace = map.trace(centre, cell);
    let before = trace.last_open;
    (!trace.blocked).then_some(InLineOfSight { cell, before })
}

/// The coordinates within `radius` of `middle`, along a side of the map.
fn span(middle: u16, radius: u16, side: u16) -> Range<u16> {
    let start = middle.saturating_sub(radius);
    let end = (middle + radius + 1).min(side);
    start..end
}

/// Both squares must be on one map, which keeps the sums from overflowing.
fn is_within(centre: Cell, radius: u16, cell: Cell) -> bool {
    let radius = radius.min(RANGE);
    let across = cell.x.abs_diff(centre.x);
    let down = cell.y.abs_diff(centre.y);
    // The bound is (radius + 1/2) squared, rounded down.
    across.pow(2) + down.pow(2) <= radius * (radius + 1)
}
