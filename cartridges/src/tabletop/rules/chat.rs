//! What anyone may do at any time: talk, roll dice, and say what to call them.

use roomlog::{Refusal, Sensitive};

use super::decision::Decision;
use super::limits::{self, check_label, check_range};
use crate::tabletop::dice::Dice;
use crate::tabletop::event::Event;

pub fn roll(decision: &mut Decision, purpose: &str, dice: Dice) -> Result<(), Refusal> {
    check_label("purpose", purpose)?;
    decision.roll(purpose, dice)?;
    Ok(())
}

pub fn say(decision: &mut Decision, text: Sensitive<String>) -> Result<(), Refusal> {
    let characters = text.0.chars().count();
    check_range(
        "the characters in a message",
        characters,
        limits::CHAT_CHARACTERS,
    )?;

    let by = decision.caller().actor.to_string();
    let text = decision.context.personal(&by, text)?;
    decision.emit(Event::Said { by, text });
    Ok(())
}

pub fn set_name(decision: &mut Decision, name: Sensitive<String>) -> Result<(), Refusal> {
    check_label("name", &name.0)?;

    let player = decision.caller().actor.to_string();
    let name = decision.context.personal(&player, name)?;
    decision.emit(Event::PlayerNamed { player, name });
    Ok(())
}
