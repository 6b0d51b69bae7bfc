//! The map, and who stands where on it.

use std::collections::BTreeSet;

use roomlog::Refusal;

use super::decision::Decision;
use super::limits::{self, check_range};
use crate::tabletop::event::Event;
use crate::tabletop::map::{Board, Cell, Map};

pub fn draw_map(decision: &mut Decision, map: Map) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    check_range("the number of lights", map.lights.len(), limits::LIGHTS)?;
    for light in &map.lights {
        check_range("a light's radius", light.radius, limits::REACH)?;
    }

    let board = Board::from(map.clone());
    decision.emit(Event::MapDrawn { map });

    // Even the same walls make a new scene, or the fog would tell whether one had changed out of
    // sight.
    let scene = new_scene(decision);
    decision.emit(Event::SceneSet { scene });

    for (id, creature) in decision.state.creatures.scan() {
        if !board.contains(*creature.cell()) {
            decision.emit(Event::Moved {
                creature: id.into(),
                to: board.nearest(*creature.cell()),
            });
        }
    }
    Ok(())
}

/// A scene's number is the time, since a count would come again after a checkout.
fn new_scene(decision: &Decision) -> u64 {
    let now = decision.context.now().micros().unsigned_abs();
    let is_taken = decision.state.map.get().scene == Some(now);
    now + u64::from(is_taken)
}

pub fn set_walls(
    decision: &mut Decision,
    cells: BTreeSet<Cell>,
    wall: bool,
) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    decision.emit(Event::WallsSet { cells, wall });
    Ok(())
}

pub fn add_door(decision: &mut Decision, cell: Cell) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    decision.emit(Event::DoorAdded { cell });
    Ok(())
}

pub fn open_door(
    decision: &mut Decision,
    by: Option<&str>,
    cell: Cell,
    open: bool,
) -> Result<(), Refusal> {
    decision.check_may_act(by)?;
    if let Some(id) = by
        && !decision.caller().is_gm()
        && decision.state.read_creature(id)?.cell().steps_to(cell) != 1
    {
        return Err(Refusal::new("OutOfReach", "stand next to the door first"));
    }
    if !decision.context.sees(cell.into()) || !decision.state.map.get().doors.contains(&cell) {
        return Err(Refusal::new("NoSuchDoor", "you see no door there"));
    }

    decision.emit(Event::WallSet { cell, wall: !open });
    Ok(())
}

pub fn set_light(decision: &mut Decision, cell: Cell, radius: u16) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    check_range("a light's radius", radius, limits::REACH)?;
    let lights = decision.state.map.get().lights.iter();
    let others = lights.filter(|light| light.cell != cell).count();
    let lights_after = others + usize::from(radius > 0);
    check_range("the number of lights", lights_after, limits::LIGHTS)?;

    decision.emit(Event::LightSet { cell, radius });
    Ok(())
}

pub fn set_daylight(decision: &mut Decision, daylight: bool) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    decision.emit(Event::DaylightSet { daylight });
    Ok(())
}

pub fn set_wall(decision: &mut Decision, cell: Cell, wall: bool) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    decision.emit(Event::WallSet { cell, wall });
    Ok(())
}

pub fn set_senses(
    decision: &mut Decision,
    creature: String,
    darkvision: u16,
    torch: u16,
) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    check_range("darkvision", darkvision, limits::REACH)?;
    check_range("a torch's radius", torch, limits::REACH)?;

    decision.emit(Event::SensesSet {
        creature,
        darkvision,
        torch,
    });
    Ok(())
}

pub fn set_hidden(decision: &mut Decision, creature: String, hidden: bool) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    decision.emit(Event::HiddenSet { creature, hidden });
    Ok(())
}

pub fn move_creature(
    decision: &mut Decision,
    creature: String,
    mut to: Cell,
) -> Result<(), Refusal> {
    let from = *decision.controlled_creature(&creature)?.cell();

    let map = decision.state.map.get();
    if map.is_drawn() {
        map.check_cell(to)?;
        if !decision.caller().is_gm() {
            to = map.walk(from, to);
        }
    }

    decision.emit(Event::Moved { creature, to });
    Ok(())
}
