//! A script's state as a [`Game`].

use std::any::Any;
use std::sync::Arc;

use roomlog_core::cartridge::{
    Decision, DecisionContext, EntityValues, Game, GameView, SnapshotBytes, Touches,
};
use roomlog_core::disclosure::{Sight, Viewer};
use roomlog_core::fields::Extent;
use roomlog_core::{
    Admission, Caller, DocumentAccess, Event, NewEvent, OnPresence, Paths, Reads, Refusal, Review,
    RulesVersion, Structs, Time, variant,
};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::adapter::Loaded;
use crate::decision::{self, milliseconds};
use crate::interpreter::{Argument, Budget, Call, Outcome, Wanted, no_answer};
use crate::messages::{caller_value, one_or_many};
use crate::program::{Function, Runner};
use crate::value::{Style, Value, blend, changed_keys, differs, has_same_keys, is_only_reordered};
use crate::view;

/// Up to this many stored events may be folded on the caller's thread.
const FEW_EVENTS: usize = 4;

#[derive(Clone)]
pub(crate) struct ScriptGame {
    script: Arc<Loaded>,
    state: Value,
}

/// One event's way into a state.
pub(crate) struct Applying<'a> {
    pub script: &'a Loaded,
    pub stored_under: RulesVersion,
    /// If so, it is held to its schema and to the usual limits.
    pub is_new: bool,
    pub notes_reads: bool,
}

impl Applying<'_> {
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
            rules.event_payloads[kind].check(kind, data)?;
        }

        let site = rules.apply(kind).named("the event", kind);
        let call = Call {
            function: site.function.number,
            arguments: vec![
                Argument::Changing(state, self.notes_reads),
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

    fn budget(&self) -> Budget {
        if self.is_new {
            Budget::USUAL
        } else {
            Budget::REPLAY
        }
    }
}

impl ScriptGame {
    pub fn new(script: &Arc<Loaded>, state: Value) -> Self {
        Self {
            script: script.clone(),
            state,
        }
    }

    fn state_of(game: &dyn Game) -> Result<&Value, Refusal> {
        let game = (game as &dyn Any).downcast_ref::<Self>();
        Ok(&game.ok_or("the states are of two cartridges")?.state)
    }

    fn fold_with(
        &mut self,
        runner: &mut Runner,
        applying: &Applying,
        events: &[Event],
        touches: &mut Touches,
    ) -> Result<(), Refusal> {
        for event in events {
            let before = touches.wants_names().then(|| self.state.clone());
            self.fold_one(runner, applying, *event)?;
            if let Some(before) = before {
                self.note_touches(&before, touches);
            }
            touches.end_event();
            if touches.is_full() {
                break;
            }
        }
        Ok(())
    }

    fn fold_one(
        &mut self,
        runner: &mut Runner,
        applying: &Applying,
        event: Event,
    ) -> Result<(), Refusal> {
        if applying.is_new {
            Value::parse(event.data).map_err(|error| variant::misfit(event.kind, &error))?;
        }
        let mut apply = |runner: &mut Runner, kind: &str, data: &str| {
            // With no other owner, it is changed in place.
            let state = std::mem::take(&mut self.state);
            self.state = applying.apply(runner, state, kind, data)?.value;
            Ok(())
        };
        if applying.script.rules.events.is_current(event)? {
            return apply(runner, event.kind, event.data);
        }
        let upcasting = applying.script.event_upcasting(applying.budget());
        let parts = upcasting.run(runner, event)?;
        parts
            .iter()
            .try_for_each(|part| apply(runner, &part.kind, &part.data))
    }

    fn note_touches(&self, before: &Value, touches: &mut Touches) {
        for collection in &self.script.rules.collections {
            let [before, after] = [before, &self.state].map(|state| state.get(collection));
            if let (Some(Value::Object(before)), Some(Value::Object(after))) = (before, after) {
                for name in changed_keys(before, after) {
                    touches.touch(name);
                }
            }
        }
    }

    /// Calls one of the script's optional functions with the state and `more`, and reads what it
    /// returns. One that is left out returns null.
    fn ask<T>(
        &self,
        (function, name): (Option<Function>, &str),
        more: &[Argument],
        read: impl FnOnce(&Value) -> Result<T, String>,
    ) -> Result<T, Refusal> {
        let Some(function) = function else {
            return Ok(read(&Value::Null).expect("each may return nothing"));
        };
        let program = &self.script.program;
        let site = function.named("the function", name);
        let mut arguments = vec![Argument::unwatched(&self.state)];
        arguments.extend_from_slice(more);

        let call = site.with(arguments);
        let outcome = program.run(|runner| runner.call(site, call, &mut no_answer))?;
        read(&outcome.value).map_err(|fault| program.fault(site, fault))
    }

    /// The same for one that returns a word. Nothing, `false` and `"no"` stand for `no`.
    fn choose<T: Copy>(
        &self,
        function: (Option<Function>, &str),
        more: &[Argument],
        no: T,
        choices: [(&str, T); 2],
    ) -> T {
        let read = |returned: &Value| {
            let chosen = choices
                .iter()
                .find(|(word, _)| returned.as_text() == Some(word));
            match (chosen, returned) {
                (Some((_, choice)), _) => Ok(*choice),
                (None, Value::Null | Value::Bool(false)) => Ok(no),
                (None, Value::Text(word)) if word == "no" => Ok(no),
                _ => {
                    let [(one, _), (other, _)] = choices;
                    Err(format!("it must return {one:?}, {other:?} or \"no\""))
                }
            }
        };
        self.ask(function, more, read).unwrap_or_else(|failure| {
            tracing::warn!("{failure}; that counts as no");
            no
        })
    }

    fn read_presence(&self, waiting: &Value) -> Result<OnPresence<NewEvent>, String> {
        let command = waiting.get("command").unwrap_or(&Value::Null);
        let command = decision::stored_command(&self.script, command)?;
        let actor = |name| waiting.get(name).and_then(Value::as_text);
        match (actor("here"), actor("gone")) {
            (Some(actor), None) => Ok(OnPresence::here(actor, command)),
            (None, Some(actor)) => {
                let gone_for = milliseconds(waiting.get("for"))?;
                Ok(OnPresence::gone(actor, gone_for, command))
            }
            _ => Err("each must be { here, command } or { gone, for, command }".into()),
        }
    }
}

impl Game for ScriptGame {
    fn fold(
        &mut self,
        events: &[Event],
        stored_under: RulesVersion,
        touches: &mut Touches,
    ) -> Result<(), Refusal> {
        let script = self.script.clone();
        let applying = Applying {
            script: &script,
            stored_under,
            is_new: touches.wants_names(),
            notes_reads: false,
        };
        let fold = |runner: &mut Runner| self.fold_with(runner, &applying, events, touches);
        if events.len() <= FEW_EVENTS && !applying.is_new {
            return script.program.run_stored(fold);
        }
        script.program.run(fold)
    }

    fn decide(&self, kind: &str, fields: &str, context: DecisionContext) -> Decision {
        decision::decide(&self.script, &self.state, kind, fields, context)
    }

    fn migrate(&self, from_major: u32) -> Result<Vec<NewEvent>, Refusal> {
        let rules = &self.script.rules;
        let more = [Argument::Data(from_major.into())];
        let read = |events: &Value| rules.events.read_all(events);
        self.ask((rules.declared.migrate, "migrate"), &more, read)
    }

    fn view(&self, paths: &Paths, viewer: &Viewer) -> Result<GameView, Refusal> {
        view::make(&self.script, &self.state, paths, viewer)
    }

    fn sight(&self) -> Result<Option<(Sight, Reads)>, Refusal> {
        Ok(None)
    }

    fn changes(&self, other: &dyn Game) -> Result<Paths, Refusal> {
        let (Value::Object(ours), Value::Object(theirs)) = (&self.state, Self::state_of(other)?)
        else {
            return Ok(Paths::all().clone());
        };

        // Nothing can depend on just which fields the state has, so all is made again.
        if !has_same_keys(ours, theirs) {
            return Ok(Paths::all().clone());
        }

        let mut changes = Paths::default();
        for field in changed_keys(ours, theirs) {
            match (ours.get(field), theirs.get(field)) {
                (Some(Value::Object(ours)), Some(Value::Object(theirs)))
                    if !is_only_reordered(ours, theirs) =>
                {
                    for entity in changed_keys(ours, theirs) {
                        changes.add([field.as_str(), entity], Extent::Whole);
                    }
                }
                _ => changes.add([field.as_str()], Extent::Whole),
            }
        }
        Ok(changes)
    }

    fn differs(&self, other: &dyn Game, paths: &Paths) -> Result<bool, Refusal> {
        Ok(differs(
            Some(&self.state),
            Some(Self::state_of(other)?),
            paths,
        ))
    }

    fn with_values_of(&self, other: &dyn Game, reads: &Reads) -> Result<Box<dyn Game>, Refusal> {
        let blended = blend(&self.state, Self::state_of(other)?, reads);
        Ok(Box::new(Self::new(&self.script, blended)))
    }

    fn opens_at(&self) -> Option<Time> {
        let read = |returned: &Value| match returned {
            Value::Null => Ok(None),
            Value::Number(time) => Ok(Some(Time::from_micros((time * 1000.0) as i64))),
            _ => Err("it must return milliseconds since 1970, or nothing".into()),
        };
        let asked = self.ask((self.script.rules.declared.opens_at, "opensAt"), &[], read);
        // The engine takes this as it would a panic, and no hook prints it.
        asked.unwrap_or_else(|failure| std::panic::resume_unwind(Box::new(failure.message)))
    }

    fn admit(&self, visitor: &Caller) -> Admission {
        let function = (self.script.rules.declared.admit, "admit");
        let more = [Argument::Data(caller_value(visitor))];
        let choices = [("play", Admission::Play), ("watch", Admission::Watch)];
        self.choose(function, &more, Admission::No, choices)
    }

    fn listing(&self) -> Result<Option<Box<RawValue>>, Refusal> {
        let read = |listing: &Value| match listing {
            Value::Null | Value::Bool(false) => Ok(None),
            Value::Object(_) => Ok(Some(listing.to_raw(view::BY_HAND))),
            _ => Err("it must return an object, or nothing".into()),
        };
        self.ask(
            (self.script.rules.declared.lobby.listing, "listing"),
            &[],
            read,
        )
    }

    fn on_presence(&self) -> Result<Vec<OnPresence<NewEvent>>, Refusal> {
        let read = |returned: &Value| {
            let waiting = one_or_many(returned).into_iter();
            waiting.map(|one| self.read_presence(one)).collect()
        };
        self.ask(
            (self.script.rules.declared.on_presence, "onPresence"),
            &[],
            read,
        )
    }

    fn carry_over(&self, abandoned: &dyn Game) -> Result<Vec<NewEvent>, Refusal> {
        let rules = &self.script.rules;
        let more = [Argument::unwatched(Self::state_of(abandoned)?)];
        let read = |events: &Value| rules.events.read_all(events);
        self.ask((rules.declared.carry_over, "carryOver"), &more, read)
    }

    fn review(&self, caller: &Caller) -> Review {
        let function = (self.script.rules.declared.review, "review");
        let more = [Argument::Data(caller_value(caller))];
        let choices = [("own_view", Review::OwnView), ("full", Review::Full)];
        self.choose(function, &more, Review::No, choices)
    }

    fn document(&self, name: &str, caller: &Caller) -> DocumentAccess {
        let function = (self.script.rules.declared.document, "document");
        let more = [name.into(), caller_value(caller)].map(Argument::Data);
        let choices = [
            ("read", DocumentAccess::Read),
            ("write", DocumentAccess::Write),
        ];
        self.choose(function, &more, DocumentAccess::No, choices)
    }

    fn to_json(&self) -> Result<Box<RawValue>, Refusal> {
        Ok(self.state.to_raw(Style::default()))
    }

    fn structs(&self) -> Result<Structs, Refusal> {
        Ok(self.script.rules.structs())
    }

    fn entities(&self, names: &[SmolStr]) -> EntityValues {
        let value_of = |name: &SmolStr| {
            let mut collections = self.script.rules.collections.iter();
            let entity = collections.find_map(|field| self.state.get(field)?.get(name))?;
            Some(entity.to_raw(Style::default()))
        };
        let values = names.iter().map(|name| (name.clone(), value_of(name)));
        values.collect()
    }

    fn snapshot(&self) -> Result<SnapshotBytes, Refusal> {
        self.state.to_snapshot()
    }

    fn duplicate(&self) -> Box<dyn Game> {
        Box::new(self.clone())
    }
}
