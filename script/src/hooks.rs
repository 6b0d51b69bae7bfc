//! The functions that a script may leave out, such as `admit` and `listing`. Each is given the
//! state, to read.

use roomlog_core::{
    Admission, Caller, DocumentAccess, NewEvent, OnPresence, Refusal, Review, Time,
};
use serde_json::value::RawValue;

use crate::adapter::LoadedScript;
use crate::decision::{milliseconds, stored_command};
use crate::declaration::Declaration;
use crate::function::Function;
use crate::interpreter::{Argument, no_answer};
use crate::messages::{caller_value, one_or_many};
use crate::value::Value;
use crate::view::BY_HAND;

pub(crate) struct Hooks<'a> {
    pub script: &'a LoadedScript,
    pub state: &'a Value,
}

impl Hooks<'_> {
    pub fn migrate(&self, from_major: u32) -> Result<Vec<NewEvent>, Refusal> {
        let more = [Argument::Data(from_major.into())];
        let read = |events: &Value| self.script.rules.events.read_all(events);
        self.ask(self.declared().migrate, "migrate", &more, read)
    }

    pub fn carry_over(&self, abandoned: &Value) -> Result<Vec<NewEvent>, Refusal> {
        let more = [Argument::unwatched(abandoned)];
        let read = |events: &Value| self.script.rules.events.read_all(events);
        self.ask(self.declared().carry_over, "carryOver", &more, read)
    }

    pub fn opens_at(&self) -> Result<Option<Time>, Refusal> {
        let read = |returned: &Value| match returned {
            Value::Null => Ok(None),
            Value::Number(time) => Ok(Some(Time::from_micros((time * 1000.0) as i64))),
            _ => Err("it must return milliseconds since 1970, or nothing".into()),
        };
        self.ask(self.declared().opens_at, "opensAt", &[], read)
    }

    pub fn listing(&self) -> Result<Option<Box<RawValue>>, Refusal> {
        let read = |listing: &Value| match listing {
            Value::Null | Value::Bool(false) => Ok(None),
            Value::Object(_) => Ok(Some(listing.to_raw(BY_HAND))),
            _ => Err("it must return an object, or nothing".into()),
        };
        self.ask(self.declared().lobby.listing, "listing", &[], read)
    }

    pub fn on_presence(&self) -> Result<Vec<OnPresence<NewEvent>>, Refusal> {
        let read = |returned: &Value| {
            let waiting = one_or_many(returned).into_iter();
            waiting.map(|one| self.read_presence(one)).collect()
        };
        self.ask(self.declared().on_presence, "onPresence", &[], read)
    }

    pub fn admit(&self, visitor: &Caller) -> Admission {
        let more = [Argument::Caller(caller_value(visitor))];
        let choices = [("play", Admission::Play), ("watch", Admission::Watch)];
        let chosen = self.choose(self.declared().admit, "admit", &more, choices);
        chosen.unwrap_or(Admission::No)
    }

    pub fn review(&self, caller: &Caller) -> Review {
        let more = [Argument::Caller(caller_value(caller))];
        let choices = [("own_view", Review::OwnView), ("full", Review::Full)];
        let chosen = self.choose(self.declared().review, "review", &more, choices);
        chosen.unwrap_or(Review::No)
    }

    pub fn document(&self, name: &str, caller: &Caller) -> DocumentAccess {
        let more = [
            Argument::Data(name.into()),
            Argument::Caller(caller_value(caller)),
        ];
        let choices = [
            ("read", DocumentAccess::Read),
            ("write", DocumentAccess::Write),
        ];
        let chosen = self.choose(self.declared().document, "document", &more, choices);
        chosen.unwrap_or(DocumentAccess::No)
    }

    fn declared(&self) -> &Declaration {
        &self.script.rules.declared
    }

    /// Calls a function with the state and `more`, and reads what it returns. One that is left out
    /// returns null.
    fn ask<T>(
        &self,
        function: Option<Function>,
        name: &str,
        more: &[Argument],
        read: impl FnOnce(&Value) -> Result<T, String>,
    ) -> Result<T, Refusal> {
        let Some(function) = function else {
            return Ok(read(&Value::Null).expect("each may return nothing"));
        };
        let program = &self.script.program;
        let site = function.named("the function", name);
        let mut arguments = vec![Argument::unwatched(self.state)];
        arguments.extend_from_slice(more);

        let call = site.with(arguments);
        let outcome = program.run(|runner| runner.call(site, call, &mut no_answer))?;
        read(&outcome.value).map_err(|fault| program.fault(site, fault))
    }

    /// Calls a function that returns one of two words, or says no. Nothing, `false`, `"no"` and a
    /// failure all give none.
    fn choose<T: Copy>(
        &self,
        function: Option<Function>,
        name: &str,
        more: &[Argument],
        choices: [(&str, T); 2],
    ) -> Option<T> {
        let [(first_word, first), (second_word, second)] = choices;
        let read = |returned: &Value| match returned {
            Value::Text(word) if word == first_word => Ok(Some(first)),
            Value::Text(word) if word == second_word => Ok(Some(second)),
            Value::Text(word) if word == "no" => Ok(None),
            Value::Null | Value::Bool(false) => Ok(None),
            _ => Err(format!(
                "it must return {first_word:?}, {second_word:?} or \"no\""
            )),
        };
        match self.ask(function, name, more, read) {
            Ok(chosen) => chosen,
            Err(failure) => {
                match self.script.program.cross_check() {
                    Some(check) => {
                        check.fault_taken_for_no.get_or_init(|| failure.message);
                    }
                    None => tracing::warn!("{failure}; that counts as no"),
                }
                None
            }
        }
    }

    fn read_presence(&self, waiting: &Value) -> Result<OnPresence<NewEvent>, String> {
        const FORMS: &str = "each must be { here, command } or { gone, for, command }";

        let members = waiting.as_object().ok_or(FORMS)?.members();
        for (key, _) in members {
            if !["here", "gone", "for", "command"].contains(&key.as_str()) {
                return Err(format!("`{key}` is unknown: {FORMS}"));
            }
        }

        let command = waiting.get("command").ok_or(FORMS)?;
        let command = stored_command(self.script, command)?;
        let actor = |name| waiting.get(name).and_then(Value::as_text);
        match (actor("here"), actor("gone")) {
            (Some(actor), None) => Ok(OnPresence::here(actor, command)),
            (None, Some(actor)) => {
                let gone_for =
                    milliseconds(waiting.get("for")).map_err(|fault| format!("`for`: {fault}"))?;
                Ok(OnPresence::gone(actor, gone_for, command))
            }
            _ => Err(FORMS.into()),
        }
    }
}
