//! The GM's notes.

use roomlog::Refusal;
use roomlog::store::text::excerpt;

use super::decision::Decision;
use super::limits::{self, check_label, check_range};
use crate::tabletop::command::Note;
use crate::tabletop::event::Event;
use crate::tabletop::state::note_entity;

pub fn set(decision: &mut Decision, title: String, text: String) -> Result<(), Refusal> {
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

pub fn save(
    decision: &mut Decision,
    title: String,
    text: String,
    was: Option<Note>,
) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    let notes = &decision.state.notes;

    let keeps_title = was.as_ref().is_some_and(|was| was.title == title);
    if !keeps_title && notes.contains(&note_entity(&title)) {
        let message = format!("there is a note called {} already", excerpt(&title));
        return Err(Refusal::new("NoteExists", message));
    }

    // If it has been removed meanwhile, saving loses nothing.
    if let Some(was) = was
        && let Some(stored) = notes.get(&note_entity(&was.title))
    {
        if *stored != was.text {
            let message = "someone has changed that note since you opened it";
            return Err(Refusal::new("NoteChanged", message));
        }
        if !keeps_title {
            decision.emit(Event::NoteSet {
                title: was.title,
                text: String::new(),
            });
        }
    }
    set(decision, title, text)
}
