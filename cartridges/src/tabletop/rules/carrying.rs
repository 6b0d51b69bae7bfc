//! What outlives a checkout. An undo is for the game, and not for who is there, or what they said
//! or noted.

use roomlog::{Entities, Personal};

use crate::tabletop::event::Event;
use crate::tabletop::state::{Log, LogLine, NOTE_PREFIX, PLAYER_PREFIX, SEAT_PREFIX, Tabletop};

pub fn carry_over(target: &Tabletop, abandoned: &Tabletop) -> Vec<Event> {
    let mut events = names(&target.names, &abandoned.names);
    events.extend(campaign(target, abandoned));
    events.extend(notes(&target.notes, &abandoned.notes));
    events.extend(chat(target.log.get(), abandoned.log.get()));
    events
}

fn campaign(target: &Tabletop, abandoned: &Tabletop) -> Vec<Event> {
    let mut events = Vec::new();
    let title = abandoned.title.get();
    if !title.is_empty() && title != target.title.get() {
        events.push(Event::TitleSet {
            title: title.clone(),
        });
    }
    for (entity, seated) in abandoned.seats.iter() {
        if target.seats.get(entity) != Some(seated) {
            events.push(Event::SeatSet {
                player: entity[SEAT_PREFIX.len()..].into(),
                seated: *seated,
            });
        }
    }
    events
}

fn names(
    target: &Entities<Personal<String>>,
    abandoned: &Entities<Personal<String>>,
) -> Vec<Event> {
    let mut events = Vec::new();
    for (entity, name) in abandoned.iter() {
        if let Some(player) = entity.strip_prefix(PLAYER_PREFIX)
            && target.get(entity) != Some(name)
        {
            events.push(Event::PlayerNamed {
                player: player.into(),
                name: *name,
            });
        }
    }
    events
}

/// A note that was removed stays removed.
fn notes(target: &Entities<String>, abandoned: &Entities<String>) -> Vec<Event> {
    let note_set = |entity: &str, text: &str| {
        Some(Event::NoteSet {
            title: entity.strip_prefix(NOTE_PREFIX)?.into(),
            text: text.into(),
        })
    };

    let mut events = Vec::new();
    for (entity, _) in target.iter() {
        if !abandoned.contains(entity) {
            events.extend(note_set(entity, ""));
        }
    }
    for (entity, text) in abandoned.iter() {
        if target.get(entity) != Some(text) {
            events.extend(note_set(entity, text));
        }
    }
    events
}

/// What was said after the last line that both logs have. Rolls are undone with the game.
fn chat(target: &Log, abandoned: &Log) -> Vec<Event> {
    let mut events = Vec::new();
    for line in &abandoned.0 {
        let LogLine::Said { by, text } = line else {
            continue;
        };
        if target.0.contains(line) {
            events.clear();
        } else {
            events.push(Event::Said {
                by: by.clone(),
                text: *text,
            });
        }
    }
    events
}
