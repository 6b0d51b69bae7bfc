//! Deciding the jobs that nobody asked for: timers, presence commands, migration and unlisting.

use std::sync::Arc;

use roomlog_core::{
    Caller, Cause, Command, ENGINE_ACTOR, EngineEvent, NewEvent, Refusal, RequestDigest, migration,
};
use smol_str::SmolStr;

use super::decider::{Decider, Resolution, is_panic, take_back};
use super::in_flight::PendingAppend;
use super::io::Answer;
use super::note::Trouble;

/// A timer fires once whatever its command comes to, or it would be due for ever. But one that
/// these rules cannot read stays pending, since another release may have set it.
pub(super) fn timer(decider: &mut Decider, name: &SmolStr) -> Result<Resolution, Refusal> {
    let timer = decider.room.state.engine().timers()[name].clone();
    let cartridge = decider.room.state.cartridge();

    let fired = match cartridge.read_timer_command(&timer.command) {
        Ok(command) => fire(decider, name, Some(&command)),
        Err(panic) if is_panic(&panic) => Err(panic),
        Err(unreadable) => {
            let place = format!("{name} stays pending until a binary can read its command");
            note_refused(decider, Trouble::TimerRefused, unreadable.at(place));
            decider.room.timers.pass_over(&timer);
            return Ok(Resolution::Answer(Answer::Done));
        }
    };
    fired.or_else(|refusal| {
        note_refused(decider, Trouble::TimerRefused, refusal.at(name));
        fire(decider, name, None)
    })
}

/// Runs a command for someone's coming or going. Nobody waits to hear of a refusal.
pub(super) fn presence(decider: &mut Decider, command: &Command) -> Resolution {
    let cause = Cause::Presence(decider.room.head.at);
    run_as_engine(decider, cause, Vec::new(), Some(command)).unwrap_or_else(|refusal| {
        note_refused(decider, Trouble::PresenceRefused, refusal);
        Resolution::Answer(Answer::Done)
    })
}

/// A script that fails is told apart from rules that refuse.
fn note_refused(decider: &mut Decider, usual: Trouble, refusal: Refusal) {
    let is_fault = is_panic(&refusal) && decider.room.state.cartridge().is_script();
    let trouble = if is_fault {
        Trouble::ScriptFailed
    } else {
        usual
    };
    decider.outbox.note_trouble(trouble, refusal.message);
}

pub(super) fn migrate(decider: &mut Decider) -> Result<Resolution, Refusal> {
    let mut trial = decider.room.take_trial();
    let Some(append) = migration(&decider.room.head, &mut trial, decider.time, decider.limits)?
    else {
        decider.room.state = Arc::new(trial);
        return Ok(Resolution::Answer(Answer::Done));
    };
    decider.room.keep_trial(trial);
    Ok(Resolution::Store(PendingAppend::new(append)))
}

pub(super) fn unlist(decider: &mut Decider) -> Result<Resolution, Refusal> {
    if !decider.room.state.is_wrongly_listed() {
        return Ok(Resolution::Answer(Answer::Done));
    }
    let unlisted = NewEvent::of(&EngineEvent::Listed {
        cartridge: decider.room.state.cartridge().name().into(),
        listing: None,
    })?;
    run_as_engine(
        decider,
        Cause::Unlisted(decider.room.head.at),
        vec![unlisted],
        None,
    )
}

/// Stores that the timer has fired, and then what its command comes to, if one is given.
pub(super) fn fire(
    decider: &mut Decider,
    name: &SmolStr,
    command: Option<&Command>,
) -> Result<Resolution, Refusal> {
    let set_at = decider.room.state.engine().timers()[name].set_at;
    let cause = Cause::Timer(decider.room.head.at.with_seq(set_at));
    let fired = NewEvent::of(&EngineEvent::TimerFired { name: name.clone() })?;
    run_as_engine(decider, cause, vec![fired], command)
}

/// Stores `first`, and then what the command comes to.
fn run_as_engine(
    decider: &mut Decider,
    cause: Cause,
    first: Vec<NewEvent>,
    command: Option<&Command>,
) -> Result<Resolution, Refusal> {
    let mut trial = decider.room.take_trial();
    let engine = Caller::gm(ENGINE_ACTOR);
    let occasion = decider.occasion(&trial, &engine);
    let origin = cause.origin(ENGINE_ACTOR, decider.time);
    let empty = decider.new_commit(&cause.command_id(), RequestDigest::default().into())?;

    let mut commit = empty.clone();
    commit.add(&mut trial, &origin, &first.into())?;
    if let Some(command) = command {
        let batch = trial.decide(command, occasion, decider.dice).batch?;
        if let Some(take_back) = take_back(&empty, &origin, &batch) {
            return Ok(take_back);
        }
        commit.add(&mut trial, &origin, &batch)?;
    }
    if commit.records().is_empty() {
        return Ok(Resolution::Answer(Answer::Done));
    }
    decider.seal(commit, trial, &origin)
}
