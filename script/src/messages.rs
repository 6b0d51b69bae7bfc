//! Events and commands: `{ type, …fields }` in a script, and a type and a payload in the engine.

use roomlog_core::cartridge::{UpcastStep, Versions};
use roomlog_core::{Caller, Event, NewEvent, Refusal, limits};
use smol_str::SmolStr;

use crate::declaration::Upcasters;
use crate::function::Function;
use crate::interpreter::{Argument, Budget, Call, no_answer};
use crate::program::Program;
use crate::runner::Runner;
use crate::value::{Object, Value};

/// The versions of a script's events, or of its commands, and how older ones are read.
pub(crate) struct MessageTypes {
    /// `event` or `command`.
    noun: &'static str,
    pub versions: Versions,
    /// In the order of the steps that `versions` was made from.
    upcasters: Vec<Function>,
}

/// The field with which an upcaster may name the version that it gives.
const VERSION_FIELD: &str = "$version";

fn kind_of(message: &Object) -> Option<&str> {
    message.get("type")?.as_text()
}

fn version_of(message: &Object) -> Option<u32> {
    let number = message.get(VERSION_FIELD)?.as_number()?;
    Some(number as u32)
}

/// A message's other fields, as JSON.
fn payload_without(message: &Object, names: &[&str]) -> String {
    let mut fields = message.clone();
    for name in names {
        fields.remove(name);
    }
    Value::from(fields).to_json()
}

/// An array's items; none for null; or else the value itself.
pub(crate) fn one_or_many(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().collect(),
        Value::Null => Vec::new(),
        _ => vec![value],
    }
}

impl MessageTypes {
    pub fn new<'a>(
        noun: &'static str,
        live: impl Iterator<Item = &'a SmolStr>,
        upcasters: &Upcasters,
    ) -> Result<Self, String> {
        let mut steps = Vec::new();
        for (kind, functions) in upcasters {
            steps.extend((1..=functions.len() as u32).map(|from| UpcastStep {
                kind: kind.clone(),
                from,
                target: None,
            }));
        }
        Ok(Self {
            noun,
            versions: Versions::new(live.map(SmolStr::as_str), steps)?,
            upcasters: upcasters.values().flatten().copied().collect(),
        })
    }

    /// Reads an event or a command that the script has made. Fails, in words, unless it is of a
    /// type that the script has.
    pub fn read(&self, value: &Value) -> Result<NewEvent, String> {
        let noun = self.noun;
        let no_type = || format!("each {noun} must be an object with a `type`");
        let message = value.as_object().ok_or_else(no_type)?;
        let kind = kind_of(message).ok_or_else(no_type)?;
        if self.versions.current(kind).is_none() {
            return Err(format!("the script has no {noun} {kind}"));
        }
        Ok(NewEvent {
            kind: kind.into(),
            data: payload_without(message, &["type"]),
        })
    }

    pub fn read_all(&self, returned: &Value) -> Result<Vec<NewEvent>, String> {
        let all = one_or_many(returned).into_iter();
        all.map(|value| self.read(value)).collect()
    }

    pub fn is_current(&self, event: Event) -> Result<bool, Refusal> {
        Ok(self.versions.step(event.kind, event.version)?.is_none())
    }
}

/// Brings one event or command to the current versions.
pub(crate) struct Upcasting<'a> {
    pub program: &'a Program,
    pub types: &'a MessageTypes,
    pub budget: Budget,
    pub is_sensitive: bool,
}

impl Upcasting<'_> {
    pub fn run(&self, runner: &mut Runner, event: Event) -> Result<Vec<NewEvent>, Refusal> {
        let mut current = Vec::new();
        self.run_after(0, runner, event, &mut current)?;
        Ok(current)
    }

    fn run_after(
        &self,
        steps_taken: usize,
        runner: &mut Runner,
        event: Event,
        current: &mut Vec<NewEvent>,
    ) -> Result<(), Refusal> {
        let Some(step) = self.types.versions.step(event.kind, event.version)? else {
            current.push(NewEvent {
                kind: event.kind.into(),
                data: event.data.into(),
            });
            return Ok(());
        };
        let mut site = self.types.upcasters[step].named("an upcaster of", event.kind);
        site.is_sensitive = self.is_sensitive;
        if steps_taken == limits::UPCAST_STEPS {
            return Err(self.program.fault(site, "the upcasters form a loop"));
        }

        let call = Call {
            budget: self.budget,
            ..site.with(vec![Argument::Json(event.data)])
        };
        let returned = runner.call(site, call, &mut no_answer)?.value;
        let misfit = || {
            let advice = "it must return an object, or an array of them";
            self.program.fault(site, advice)
        };
        // A forgotten `return` must not drop events.
        if returned.is_null() {
            return Err(misfit());
        }

        for part in one_or_many(&returned) {
            let part = part.as_object().ok_or_else(misfit)?;
            let kind = kind_of(part).unwrap_or(event.kind);
            let usual_version = if kind == event.kind {
                event.version + 1
            } else {
                1
            };
            let next = Event {
                kind,
                version: version_of(part).unwrap_or(usual_version),
                data: &payload_without(part, &["type", VERSION_FIELD]),
            };
            self.run_after(steps_taken + 1, runner, next, current)?;
        }
        Ok(())
    }
}

pub(crate) fn caller_value(caller: &Caller) -> Value {
    let role = if caller.is_gm() { "gm" } else { "player" };
    Value::object([
        ("actor", caller.actor.as_str().into()),
        ("role", role.into()),
        ("isGm", caller.is_gm().into()),
    ])
}
