//! Conditions, and the timers that make them expire.

use std::time::Duration;

use roomlog::Refusal;
use roomlog::serde_json::json;
use roomlog::store::text::excerpt;

use super::decision::Decision;
use super::limits::{self, check_range};
use crate::tabletop::command::Command;
use crate::tabletop::creature::Condition;
use crate::tabletop::event::Event;

pub fn add(
    decision: &mut Decision,
    by: Option<&str>,
    target: String,
    condition: Condition,
    seconds: Option<u32>,
) -> Result<(), Refusal> {
    decision.check_may_act(by)?;
    decision.living_creature(&target)?;

    match seconds {
        Some(seconds) => set_expiry(decision, &target, condition, seconds)?,
        None => cancel_expiry(decision, &target, condition),
    }
    decision.emit(Event::ConditionAdded {
        creature: target,
        condition,
    });
    Ok(())
}

pub fn remove(
    decision: &mut Decision,
    by: Option<&str>,
    target: String,
    condition: Condition,
) -> Result<(), Refusal> {
    decision.check_may_act(by)?;

    let creature = decision.visible_creature(&target)?;
    if !creature.conditions().contains(&condition) {
        return Err(Refusal::new(
            "NoSuchCondition",
            format_args!("{} is not {}", excerpt(&target), stored_name(condition)),
        ));
    }

    cancel_expiry(decision, &target, condition);
    decision.emit(Event::ConditionRemoved {
        creature: target,
        condition,
    });
    Ok(())
}

fn set_expiry(
    decision: &mut Decision,
    creature: &str,
    condition: Condition,
    seconds: u32,
) -> Result<(), Refusal> {
    check_range("a condition's seconds", seconds, limits::CONDITION_SECONDS)?;

    let timer = timer_name(creature, condition);
    let after = Duration::from_secs(seconds.into());
    let command = Command::RemoveCondition {
        by: None,
        target: creature.into(),
        condition,
    };
    decision.context.set_timer(&timer, after, &command)
}

pub fn cancel_expiry(decision: &mut Decision, creature: &str, condition: Condition) {
    let timer = timer_name(creature, condition);
    decision.context.cancel_timer(&timer);
}

fn timer_name(creature: &str, condition: Condition) -> String {
    format!("expire:{}:{creature}", stored_name(condition))
}

/// The name that events store, which outlives a rename in the code.
fn stored_name(condition: Condition) -> String {
    let stored = json!(condition);
    stored.as_str().unwrap_or_default().to_owned()
}
