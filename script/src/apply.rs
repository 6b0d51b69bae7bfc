//! Calling an event's `apply`, in a fold or for an event that a command emits.

use roomlog_core::{Refusal, RulesVersion};

use crate::adapter::LoadedScript;
use crate::interpreter::{Argument, Budget, Call, Outcome, Wanted, no_answer};
use crate::runner::Runner;
use crate::value::Value;

pub(crate) struct Applier<'a> {
    pub script: &'a LoadedScript,
    pub stored_under: RulesVersion,
    /// A new event is held to its schema and to the usual limits, which a stored one has passed.
    pub is_new: bool,
    /// Whether the outcome is to say what the event read.
    pub notes_reads: bool,
}

impl Applier<'_> {
    /// The event is at its type's current version. The outcome's value is the next state.
    pub fn apply(
        &self,
        runner: &mut Runner,
        state: Value,
        kind: &str,
        data: &str,
    ) -> Result<Outcome, Refusal> {
        let rules = &self.script.rules;
        if self.is_new {
            rules.event_schemas[kind].check(kind, data)?;
        }

        let site = rules.event(kind).apply.named("the event", kind);
        let call = Call {
            function: site.function.number,
            arguments: vec![
                Argument::Changing {
                    state,
                    notes_reads: self.notes_reads,
                },
                Argument::Json(data),
                Argument::Prelude("stored"),
            ],
            budget: self.budget(),
            wanted: Wanted::Changed,
        };
        let RulesVersion {
            major,
            minor,
            patch,
        } = self.stored_under;
        runner.call(site, call, &mut |question, arguments| match question {
            "major" => Ok(major.into()),
            "minor" => Ok(minor.into()),
            "patch" => Ok(patch.into()),
            _ => no_answer(question, arguments),
        })
    }

    pub fn budget(&self) -> Budget {
        if self.is_new {
            Budget::USUAL
        } else {
            Budget::REPLAY
        }
    }
}
