//! Deciding a command, and answering what it asks of its context.

use std::time::Duration;

use roomlog_core::cartridge::{Decision, DecisionContext};
use roomlog_core::{Code, NewEvent, Reads, Refusal, Savepoint};

use crate::adapter::LoadedScript;
use crate::apply::Applier;
use crate::function::Site;
use crate::interpreter::{Answer, Argument, Budget, Outcome, no_answer};
use crate::messages::caller_value;
use crate::value::{SAVEPOINT, Value};

/// Each state that `emit` gives is kept until the command ends, so a command can afford only so
/// many.
const MOST_EMITS: i64 = 20_000;

/// What each `emit` is charged, beside the steps of its event.
const EMIT_STEPS: i64 = Budget::USUAL.steps / MOST_EMITS;

pub(crate) fn decide(
    script: &LoadedScript,
    state: &Value,
    kind: &str,
    fields: &str,
    context: DecisionContext,
) -> Decision {
    let rule = script.rules.command(kind);
    let mut site = rule.decide.named("the command", kind);
    site.is_sensitive = !rule.personal.is_empty();
    let mut deciding = Deciding {
        script,
        context,
        site,
        state: state.clone(),
        events: Vec::new(),
        reads: Reads::default(),
        failure: None,
        emit_steps_left: Budget::USUAL.steps,
    };

    let call = site.with(vec![
        Argument::watched(state),
        Argument::Command { kind, fields },
        Argument::Prelude("context"),
    ]);
    let host = &mut |question: &str, arguments: &[Value]| deciding.answer(question, arguments);
    let outcome = script.program.run(|runner| runner.call(site, call, host));

    deciding.finish(outcome)
}

/// A command while its function runs.
struct Deciding<'a, 'c> {
    script: &'a LoadedScript,
    context: DecisionContext<'c>,
    site: Site<'a>,
    /// The state after the events that have been emitted.
    state: Value,
    events: Vec<NewEvent>,
    /// What folding those events read.
    reads: Reads,
    /// A fault in folding one of them. It fails the command, even if the script catches it.
    failure: Option<Refusal>,
    /// Emitted events are folded by another interpreter, and share one budget.
    emit_steps_left: i64,
}

/// The script has used its context wrongly.
fn misuse(message: impl std::fmt::Display) -> Refusal {
    Refusal::new(Code::Panicked, message)
}

impl Deciding<'_, '_> {
    fn finish(mut self, outcome: Result<Outcome, Refusal>) -> Decision {
        let batch = match self.add_returned(outcome) {
            Ok(()) => self.context.finish(self.events),
            Err(refusal) => Err(refusal),
        };
        Decision {
            batch,
            reads: self.reads,
        }
    }

    /// Adds the events that the function returned to those that it emitted.
    fn add_returned(&mut self, outcome: Result<Outcome, Refusal>) -> Result<(), Refusal> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        let outcome = outcome?;
        let returned = self.script.rules.events.read_all(&outcome.value);
        let returned = returned.map_err(|fault| self.script.program.fault(self.site, fault))?;
        self.events.extend(returned);
        self.reads.merge(&outcome.reads);
        Ok(())
    }

    fn answer(&mut self, question: &str, arguments: &[Value]) -> Result<Answer, Refusal> {
        let context = &mut self.context;
        let argument = |nth: usize| arguments.get(nth).unwrap_or(&Value::Null);
        let name = || {
            let name = argument(0).as_text();
            name.ok_or_else(|| misuse(format_args!("{question} takes a string first")))
        };

        match question {
            "caller" => return Ok(caller_value(context.caller()).into()),
            "now" => {
                let now = context.now().micros().div_euclid(1000);
                return Ok(Value::Number(now as f64).into());
            }
            "roll" => return Ok(context.roll(sides(argument(0))?).into()),
            "emit" => return self.emit(argument(0)),
            "personal" => return self.personal(name()?, argument(1)),
            "savepoint" => {
                let seq = Value::Number(context.savepoint().seq() as f64);
                return Ok(Value::object([(SAVEPOINT, seq)]).into());
            }
            "setTimer" => {
                let after = milliseconds(arguments.get(1)).map_err(misuse)?;
                let command = stored_command(self.script, argument(2)).map_err(misuse)?;
                context.set_timer(name()?, after, &command)?;
            }
            "cancelTimer" => context.cancel_timer(name()?),
            "defer" if arguments.is_empty() => context.defer(Duration::ZERO),
            "defer" => context.defer(milliseconds(arguments.first()).map_err(misuse)?),
            "takeBack" => {
                let seq = argument(0).get(SAVEPOINT).and_then(Value::as_number);
                let seq = seq.ok_or_else(|| misuse("takeBack takes what savepoint() gave"))?;
                self.events.clear();
                context.take_back(Savepoint::at_seq(seq as u64));
            }
            _ => return no_answer(question, arguments),
        }
        Ok(Answer::default())
    }

    fn emit(&mut self, event: &Value) -> Result<Answer, Refusal> {
        if self.context.is_take_back() {
            let advice = "the state after a take-back is not known yet: return the event";
            return Err(misuse(advice));
        }
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let event = self.script.rules.events.read(event).map_err(misuse)?;
        let applier = Applier {
            script: self.script,
            stored_under: self.script.rules.version,
            is_new: true,
            notes_reads: true,
        };

        let mut runner = self.script.program.runner();
        let mut outcome = applier.apply(&mut runner, self.state.clone(), &event.kind, &event.data);
        self.emit_steps_left -= runner.steps + EMIT_STEPS;
        // If the event has a fault of its own, that says more.
        let has_fault = matches!(&outcome, Err(own) if own.code == Code::Panicked);
        if self.emit_steps_left < 0 && !has_fault {
            let most = Budget::USUAL.steps;
            let fault = format!("the events that it emitted took more than {most} steps");
            outcome = Err(self.script.program.fault(self.site, fault));
        }
        let outcome = match outcome {
            Ok(outcome) => outcome,
            Err(refusal) => {
                if refusal.code == Code::Panicked {
                    self.failure = Some(refusal.clone());
                }
                // The command may catch the refusal, and what led to it is not known.
                self.reads.merge(Reads::all());
                return Err(refusal);
            }
        };

        self.events.push(event);
        self.reads.merge(&outcome.reads);
        self.state = outcome.value;
        Ok(Answer {
            value: self.state.clone(),
            is_state: true,
        })
    }

    fn personal(&mut self, subject: &str, value: &Value) -> Result<Answer, Refusal> {
        if !self.site.is_sensitive {
            return Err(misuse(
                "list the command's fields that hold personal text in its `personal`, \
                 or they could be guessed from its stored digest",
            ));
        }
        let commitment = self.context.personal(subject, &value.to_json())?;
        let commitment = commitment.to_string();
        Ok(Value::object([("$personal", commitment.as_str().into())]).into())
    }
}

fn sides(given: &Value) -> Result<u32, Refusal> {
    match given.as_number() {
        Some(sides) if sides >= 1.0 && f64::from(sides as u32) == sides => Ok(sides as u32),
        _ => Err(misuse("a die has a whole number of sides, from 1")),
    }
}

pub(crate) fn milliseconds(given: Option<&Value>) -> Result<Duration, String> {
    if let Some(Value::Number(milliseconds)) = given
        && let Ok(duration) = Duration::try_from_secs_f64(milliseconds / 1000.0)
    {
        return Ok(duration);
    }
    Err("a time to wait is a number of milliseconds, from 0".into())
}

/// A command that the rules have the engine run later.
pub(crate) fn stored_command(script: &LoadedScript, value: &Value) -> Result<NewEvent, String> {
    let rules = &script.rules;
    let command = rules.commands.read(value)?;
    let kind = &command.kind;

    let mut personal = rules.command(kind).personal.iter();
    if let Some(field) = personal.find(|field| value.get(field).is_some()) {
        return Err(format!(
            "this {kind} may be stored for good, so it cannot have the personal field {field}"
        ));
    }
    let checked = rules.command_schemas[kind].check(kind, &command.data);
    checked.map_err(|misfit| misfit.message)?;
    Ok(command)
}
