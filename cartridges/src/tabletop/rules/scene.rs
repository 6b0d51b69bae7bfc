//! The map, what lurks on it, and the GM's notes.

use roomlog::Refusal;

use super::{Decision, limits};
use crate::tabletop::{Cell, Event, Map};

impl Decision<'_, '_> {
    pub fn draw_map(&mut self, map: Map) -> Result<(), Refusal> {
        self.context.caller().must_be_gm()?;
        limits::within("the number of lights", map.lights.len(), limits::LIGHTS)?;
        map.lights.iter().try_for_each(|light| {
            limits::within("a light's radius", light.radius, limits::REACH)
        })?;
        self.events.push(Event::MapDrawn { map });
        Ok(())
    }

    pub fn set_wall(&mut self, cell: Cell, wall: bool) -> Result<(), Refusal> {
        self.context.caller().must_be_gm()?;
        self.events.push(Event::WallSet { cell, wall });
        Ok(())
    }

    pub fn set_senses(
        &mut self,
        creature: String,
        darkvision: u16,
        torch: u16,
    ) -> Result<(), Refusal> {
        self.context.caller().must_be_gm()?;
        limits::within("darkvision", darkvision, limits::REACH)?;
        limits::within("a torch's radius", torch, limits::REACH)?;
        self.events.push(Event::SensesSet {
            creature,
            darkvision,
            torch,
        });
        Ok(())
    }

    pub fn set_hidden(&mut self, creature: String, hidden: bool) -> Result<(), Refusal> {
        self.context.caller().must_be_gm()?;
        self.events.push(Event::HiddenSet { creature, hidden });
        Ok(())
    }

    pub fn set_note(&mut self, title: String, text: String) -> Result<(), Refusal> {
        self.context.caller().must_be_gm()?;
        limits::label("title", &title)?;
        limits::within(
            "the characters in a note",
            text.chars().count(),
            limits::NOTE_CHARACTERS,
        )?;
        self.events.push(Event::NoteSet { title, text });
        Ok(())
    }

    pub fn move_creature(&mut self, creature: String, mut to: Cell) -> Result<(), Refusal> {
        let (from, map) = (self.acting(&creature)?.cell, self.table.map.get());
        if map.is_drawn() {
            map.check_cell(to)?;
            if !self.context.caller().is_gm() {
                to = map.walk(from, to);
            }
        }
        self.events.push(Event::Moved { creature, to });
        Ok(())
    }
}
