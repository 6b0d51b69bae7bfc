//! A state with [`Rules`] as a [`Game`].

use std::any::Any;
use std::sync::Arc;

use roomlog_core::cartridge::{
    Decision, DecisionContext, EntityValues, Game, GameView, SnapshotBytes, Touches,
};
use roomlog_core::disclosure::{Sight, Viewer};
use roomlog_core::{
    Admission, Batch, Caller, DocumentAccess, ENGINE_PREFIX, Event, NewEvent, OnPresence, Paths,
    Reads, Refusal, Review, RoomState, RulesVersion, Structs, Time, variant,
};
use serde_json::value::{RawValue, to_raw_value};
use smol_str::SmolStr;

use crate::context::Context;
use crate::json;
use crate::sensitive::withholding_panics;
use crate::stored_under::folding_under;
use crate::structs::structs_in;
use crate::traits::{Fold, Rules};
use crate::upcast::Chains;
use crate::visible::ViewOf;
use crate::watched::{Outline, record_fold, record_reads, seek};

/// A room's state as the type that its cartridge was made from; none if it was made from another.
pub fn game_of<C: Rules>(state: &RoomState) -> Option<&C> {
    let game = state.game().downcast_ref::<RustGame<C>>()?;
    Some(&game.state)
}

/// Runs `read` on a state, and says what it read. A panic becomes a refusal.
pub fn read_game<C: Rules, T>(game: &C, read: impl FnOnce(&C) -> T) -> Result<(T, Reads), Refusal> {
    let (value, reads) = record_reads(|| Ok(read(game)));
    Refusal::catch_panic(|| Ok((value?, Outline::of(game).premises(&reads))))
}

/// Decodes an event at its type's current version. One of the engine's gives none.
pub fn decode_event<C: Fold>(kind: &str, data: &str) -> Result<Option<C::Event>, Refusal> {
    if kind.starts_with(ENGINE_PREFIX) {
        return Ok(None);
    }
    variant::decode(kind, data).map(Some)
}

/// What all states of one cartridge share.
pub(crate) struct Folding {
    pub upcasters: Chains,
    /// States are compared by their JSON. With a field that is not in it, any two may differ.
    pub has_skipped_field: bool,
}

#[derive(Clone)]
pub(crate) struct RustGame<C> {
    state: C,
    folding: Arc<Folding>,
}

impl<C: Rules> RustGame<C> {
    pub fn new(state: C, folding: Arc<Folding>) -> Self {
        Self { state, folding }
    }

    fn state_of(game: &dyn Game) -> Result<&C, Refusal> {
        let game = (game as &dyn Any).downcast_ref::<Self>();
        Ok(&game.ok_or("the states are of two cartridges")?.state)
    }

    /// Both states' outlines; none if their JSON does not tell them apart.
    fn outlines(&self, other: &dyn Game) -> Result<Option<(Outline, Outline)>, Refusal> {
        if self.folding.has_skipped_field {
            return Ok(None);
        }
        let theirs = Outline::with_values(Self::state_of(other)?);
        Ok(Some((Outline::with_values(&self.state), theirs)))
    }
}

impl<C: Rules> Game for RustGame<C> {
    fn fold(
        &mut self,
        events: &[Event],
        stored_under: RulesVersion,
        touches: &mut Touches,
    ) -> Result<(), Refusal> {
        let mut apply = |kind: &str, data: &str| {
            let event = variant::decode(kind, data)?;
            self.state.apply(event).map_err(Refusal::of_game)
        };
        let fold_one = |event: Event| self.folding.upcasters.upcast(event, &mut apply);
        folding_under(stored_under, || record_fold(touches, events, fold_one))
    }

    fn decide(&self, kind: &str, fields: &str, context: DecisionContext) -> Decision {
        let mut needs_reads = false;
        let decide = || {
            let mut context = Context::new(context, &self.state);
            let command = variant::decode(kind, fields)?;
            let decided = self.state.decide(command, &mut context);
            let events = decided.map_err(Refusal::of_game)?;
            needs_reads = context.needs_reads();
            context.finish(Batch::of(events)?.events)
        };
        let (batch, recorded) = record_reads(|| withholding_panics(decide));

        let mut reads = Reads::default();
        if needs_reads {
            reads = Outline::of(&self.state).premises(&recorded);
        }
        Decision { batch, reads }
    }

    fn migrate(&self, from_major: u32) -> Result<Vec<NewEvent>, Refusal> {
        Ok(Batch::of(self.state.migrate(from_major))?.events)
    }

    fn view(&self, paths: &Paths, viewer: &Viewer) -> Result<GameView, Refusal> {
        C::View::make(&self.state, paths, viewer, C::view)
    }

    fn sight(&self) -> Result<Option<(Sight, Reads)>, Refusal> {
        let (sight, recorded) = record_reads(|| Ok(self.state.sight()));
        let Some(sight) = sight? else {
            return Ok(None);
        };
        Ok(Some((sight, Outline::of(&self.state).premises(&recorded))))
    }

    fn scene(&self) -> u64 {
        self.state.scene()
    }

    fn changes(&self, other: &dyn Game) -> Result<Paths, Refusal> {
        match self.outlines(other)? {
            Some((ours, theirs)) => Ok(ours.changes(&theirs)),
            None => Ok(Paths::all().clone()),
        }
    }

    fn differs(&self, other: &dyn Game, paths: &Paths) -> Result<bool, Refusal> {
        match self.outlines(other)? {
            Some((ours, theirs)) => Ok(ours.differs(&theirs, paths)),
            None => Ok(true),
        }
    }

    fn with_values_of(&self, other: &dyn Game, reads: &Reads) -> Result<Box<dyn Game>, Refusal> {
        let blend = Outline::of(&self.state).with_values_of(Self::state_of(other)?, reads);
        Ok(Box::new(Self::new(blend, self.folding.clone())))
    }

    fn opens_at(&self) -> Option<Time> {
        self.state.opens_at()
    }

    fn admit(&self, visitor: &Caller) -> Admission {
        self.state.admit(visitor)
    }

    fn listing(&self) -> Result<Option<Box<RawValue>>, Refusal> {
        let listing = self.state.listing().map(|listing| to_raw_value(&listing));
        listing.transpose().map_err(Refusal::invalid)
    }

    fn on_presence(&self) -> Result<Vec<OnPresence<NewEvent>>, Refusal> {
        let waiting = self.state.on_presence().into_iter();
        waiting
            .map(|one| one.try_map(|command| NewEvent::of(&command)))
            .collect()
    }

    fn carry_over(&self, abandoned: &dyn Game) -> Result<Vec<NewEvent>, Refusal> {
        let events = self.state.carry_over(Self::state_of(abandoned)?);
        Ok(Batch::of(events)?.events)
    }

    fn review(&self, caller: &Caller) -> Review {
        self.state.review(caller)
    }

    fn document(&self, name: &str, caller: &Caller) -> DocumentAccess {
        self.state.document(name, caller)
    }

    fn to_json(&self) -> Result<Box<RawValue>, Refusal> {
        json::write(&self.state).map_err(|error| format!("the state is not JSON: {error}").into())
    }

    fn structs(&self) -> Result<Structs, Refusal> {
        structs_in(&self.state)
    }

    fn entities(&self, names: &[SmolStr]) -> EntityValues {
        seek(names, || self.to_json().map(drop))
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
