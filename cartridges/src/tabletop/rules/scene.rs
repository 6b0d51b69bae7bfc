//! The map, who stands where on it, and the GM's notes.

use roomlog::Refusal;

use super::decision::Decision;
use super::limits::{self, check_label, check_range};
use crate::tabletop::event::Event;
use crate::tabletop::map::{Cell, Map};

pub fn draw_map(decision: &mut Decision, map: Map) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    check_range("the number of lights", map.lights.len(), limits::LIGHTS)?;
    for light in &map.lights {
        check_range("a light's radius", light.radius, limits::REACH)?;
    }

    decision.emit(Event::MapDrawn { map });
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

pub fn set_note(decision: &mut Decision, title: String, text: String) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    check_label("title", &title)?;
    let characters = text.chars().count();
    check_range(
        "the characters in a note",
        characters,
        limits::NOTE_CHARACTERS,
    )?;

    decision.emit(Event::NoteSet { title, text });
    Ok(())
}

pub fn move_creature(
    decision: &mut Decision,
    creature: String,
    mut to: Cell,
) -> Result<(), Refusal> {
    let from = *decision.acting_creature(&creature)?.cell();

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
