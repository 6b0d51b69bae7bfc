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

use crate::adapter::LoadedScript;
use crate::apply::Applier;
use crate::decision;
use crate::hooks::Hooks;
use crate::runner::Runner;
use crate::value::{Style, Value, blend, changed_keys, differs, has_same_keys, is_only_reordered};
use crate::view;

/// Up to this many stored events may be folded on the caller's thread.
const FEW_EVENTS: usize = 4;

#[derive(Clone)]
pub(crate) struct ScriptGame {
    script: Arc<LoadedScript>,
    state: Value,
}

impl ScriptGame {
    pub fn new(script: &Arc<LoadedScript>, state: Value) -> Self {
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
        applier: &Applier,
        events: &[Event],
        touches: &mut Touches,
    ) -> Result<(), Refusal> {
        for event in events {
            let before = touches.wants_names().then(|| self.state.clone());
            self.fold_one(runner, applier, *event)?;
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
        applier: &Applier,
        event: Event,
    ) -> Result<(), Refusal> {
        if applier.is_new {
            // QuickJS parses the payload itself, and would round a large integer without a word.
            Value::parse(event.data).map_err(|error| variant::misfit(event.kind, &error))?;
        }
        let mut apply = |runner: &mut Runner, kind: &str, data: &str| {
            // With no other owner, it is changed in place.
            let state = std::mem::take(&mut self.state);
            self.state = applier.apply(runner, state, kind, data)?.value;
            Ok(())
        };
        if applier.script.rules.events.is_current(event)? {
            return apply(runner, event.kind, event.data);
        }
        let upcasting = applier.script.event_upcasting(applier.budget());
        for part in upcasting.run(runner, event)? {
            apply(runner, &part.kind, &part.data)?;
        }
        Ok(())
    }

    fn note_touches(&self, before: &Value, touches: &mut Touches) {
        for collection in &self.script.rules.collections {
            if let Some(Value::Object(before)) = before.get(collection)
                && let Some(Value::Object(after)) = self.state.get(collection)
            {
                for name in changed_keys(before, after) {
                    touches.touch(name);
                }
            }
        }
    }

    fn hooks(&self) -> Hooks<'_> {
        Hooks {
            script: &self.script,
            state: &self.state,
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
        let applier = Applier {
            script: &script,
            stored_under,
            // Only the records of new events need the names.
            is_new: touches.wants_names(),
            notes_reads: false,
        };
        let fold = |runner: &mut Runner| self.fold_with(runner, &applier, events, touches);
        if events.len() <= FEW_EVENTS && !applier.is_new {
            return script.program.run_stored(fold);
        }
        script.program.run(fold)
    }

    fn decide(&self, kind: &str, fields: &str, context: DecisionContext) -> Decision {
        decision::decide(&self.script, &self.state, kind, fields, context)
    }

    fn migrate(&self, from_major: u32) -> Result<Vec<NewEvent>, Refusal> {
        self.hooks().migrate(from_major)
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
        let theirs = Self::state_of(other)?;
        Ok(differs(Some(&self.state), Some(theirs), paths))
    }

    fn with_values_of(&self, other: &dyn Game, reads: &Reads) -> Result<Box<dyn Game>, Refusal> {
        let blended = blend(&self.state, Self::state_of(other)?, reads);
        Ok(Box::new(Self::new(&self.script, blended)))
    }

    fn opens_at(&self) -> Option<Time> {
        // The engine takes this as it would a panic, and the panic hook does not print it.
        let unwind = |failure: Refusal| std::panic::resume_unwind(Box::new(failure.message));
        self.hooks().opens_at().unwrap_or_else(unwind)
    }

    fn admit(&self, visitor: &Caller) -> Admission {
        self.hooks().admit(visitor)
    }

    fn listing(&self) -> Result<Option<Box<RawValue>>, Refusal> {
        self.hooks().listing()
    }

    fn on_presence(&self) -> Result<Vec<OnPresence<NewEvent>>, Refusal> {
        self.hooks().on_presence()
    }

    fn carry_over(&self, abandoned: &dyn Game) -> Result<Vec<NewEvent>, Refusal> {
        self.hooks().carry_over(Self::state_of(abandoned)?)
    }

    fn review(&self, caller: &Caller) -> Review {
        self.hooks().review(caller)
    }

    fn document(&self, name: &str, caller: &Caller) -> DocumentAccess {
        self.hooks().document(name, caller)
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
