//! A state with [`Rules`] as a [`Game`].

use std::sync::Arc;

use roomlog_core::cartridge::{
    Decision, DecisionContext, EntityValues, Game, SnapshotBytes, Touches,
};
use roomlog_core::disclosure::{Sight, Viewer};
use roomlog_core::{
    Batch, Code, ENGINE_PREFIX, Event, NewEvent, Refusal, RoomState, Time, variant,
};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::context::Context;
use crate::sensitive::withholding_panics;
use crate::traits::{Fold, Rules};
use crate::upcast::Chains;
use crate::{entities, json, touches};

/// A room's state as the type that its cartridge was made from; none if it was made from another.
pub fn game_of<C: Rules>(state: &RoomState) -> Option<&C> {
    let game = state.game().downcast_ref::<RustGame<C>>()?;
    Some(&game.state)
}

/// Decodes an event at its type's current version. One of the engine's gives none.
pub fn decode_event<C: Fold>(kind: &str, data: &str) -> Result<Option<C::Event>, Refusal> {
    if kind.starts_with(ENGINE_PREFIX) {
        return Ok(None);
    }
    variant::decode(kind, data).map(Some)
}

#[derive(Clone)]
pub(crate) struct RustGame<C> {
    state: C,
    upcasters: Arc<Chains>,
}

impl<C> RustGame<C> {
    pub fn new(state: C, upcasters: Arc<Chains>) -> Self {
        Self { state, upcasters }
    }
}

impl<C: Rules> Game for RustGame<C> {
    fn fold(&mut self, events: &[Event], touches: &mut Touches) -> Result<(), Refusal> {
        let mut apply = |kind: &str, data: &str| {
            let event = variant::decode(kind, data)?;
            self.state.apply(event).map_err(Refusal::of_game)
        };
        touches::record_fold(touches, events, |event| {
            self.upcasters.upcast(event, &mut apply)
        })
    }

    fn decide(&self, kind: &str, fields: &str, context: DecisionContext) -> Decision {
        let decide = || {
            let mut context = Context::new(context);
            let command = variant::decode(kind, fields)?;
            let decided = self.state.decide(command, &mut context);
            let events = decided.map_err(Refusal::of_game)?;
            context.finish(Batch::of(events)?.events)
        };
        let (batch, reads) = touches::record_reads(|| withholding_panics(decide));
        Decision { batch, reads }
    }

    fn migrate(&self, from_major: u32) -> Result<Vec<NewEvent>, Refusal> {
        Ok(Batch::of(self.state.migrate(from_major))?.events)
    }

    fn view(&self, viewer: &Viewer) -> Result<Box<RawValue>, Refusal> {
        json::write(&self.state.view(viewer)).map_err(|error| {
            Refusal::new(
                Code::Panicked,
                format_args!("the view is not JSON: {error}"),
            )
        })
    }

    fn sight(&self) -> Option<Sight> {
        self.state.sight()
    }

    fn opens_at(&self) -> Option<Time> {
        self.state.opens_at()
    }

    fn to_json(&self) -> Result<Box<RawValue>, Refusal> {
        json::write(&self.state).map_err(|error| format!("the state is not JSON: {error}").into())
    }

    fn entities(&self, names: &[SmolStr]) -> EntityValues {
        entities::seek(names, || self.to_json().map(drop))
    }

    fn snapshot(&self) -> Result<SnapshotBytes, Refusal> {
        self.state
            .archive()
            .map_err(|error| error.to_string().into())
    }

    fn duplicate(&self) -> Box<dyn Game> {
        Box::new(self.clone())
    }
}
