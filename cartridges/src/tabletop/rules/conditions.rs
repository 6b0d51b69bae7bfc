use std::time::Duration;

use roomlog::Refusal;
use roomlog::serde_json::json;
use roomlog::store::text::excerpt;

use super::{Decision, limits};
use crate::tabletop::{Command, Condition, Event};

impl Decision<'_, '_> {
    pub fn add_condition(
        &mut self,
        by: Option<&str>,
        target: String,
        condition: Condition,
        seconds: Option<u32>,
    ) -> Result<(), Refusal> {
        self.acting_or_gm(by)?;
        self.living(&target)?;
        if let Some(seconds) = seconds {
            limits::within("a condition's seconds", seconds, limits::CONDITION_SECONDS)?;
            let expire = Command::RemoveCondition {
                by: None,
                target: target.clone(),
                condition,
            };
            self.context.set_timer(
                &timer_name(&target, condition),
                Duration::from_secs(seconds.into()),
                &expire,
            )?;
        } else {
            self.cancel_expiry(&target, condition);
        }
        self.events.push(Event::ConditionAdded {
            creature: target,
            condition,
        });
        Ok(())
    }

    pub fn remove_condition(
        &mut self,
        by: Option<&str>,
        target: String,
        condition: Condition,
    ) -> Result<(), Refusal> {
        self.acting_or_gm(by)?;
        if !self.known(&target)?.conditions.contains(&condition) {
            return Err(Refusal::new(
                "NoSuchCondition",
                format_args!("{} is not {}", excerpt(&target), name(condition)),
            ));
        }
        self.cancel_expiry(&target, condition);
        self.events.push(Event::ConditionRemoved {
            creature: target,
            condition,
        });
        Ok(())
    }

    pub fn cancel_expiry(&mut self, creature: &str, condition: Condition) {
        self.context.cancel_timer(&timer_name(creature, condition));
    }
}

fn timer_name(creature: &str, condition: Condition) -> String {
    format!("expire:{}:{creature}", name(condition))
}

/// The name that events store, which outlives a rename in the code.
fn name(condition: Condition) -> String {
    json!(condition).as_str().unwrap_or_default().into()
}
