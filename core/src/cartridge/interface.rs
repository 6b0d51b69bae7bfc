//! The two traits that a cartridge implements, whatever it is written in.

use std::any::Any;
use std::collections::BTreeMap;

use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::decision::{Decision, DecisionContext};
use super::event::NewEvent;
use super::manifest::{Manifest, Schemas};
use super::rules_version::RulesVersion;
use crate::admission::{Admission, DocumentAccess, Review};
use crate::caller::Caller;
use crate::disclosure::{Loss, Sight, Viewer};
use crate::fields::{Dependency, Part, Paths, Reads, Structs};
use crate::journal::Event;
use crate::presence::OnPresence;
use crate::refusal::Refusal;
use crate::time::Time;
use crate::touches::Touches;

/// A state's snapshot bytes, aligned as rkyv needs them.
pub type SnapshotBytes = rkyv::util::AlignedVec;

/// Entities by name, as JSON; none for one that does not exist.
pub type EntityValues = BTreeMap<SmolStr, Option<Box<RawValue>>>;

/// A view, or some of one.
#[derive(Debug)]
pub struct GameView {
    /// With commitments in place of personal texts.
    pub json: Box<RawValue>,
    /// What its parts depended on, besides themselves.
    pub dependencies: Vec<(Part, Dependency)>,
}

/// The part of a cartridge that belongs to no room.
///
/// The engine turns a panic into a refusal with the code `Panicked`, in any method of this trait or
/// of [`Game`] that is given a room's data or reads it. A refusal from the game's own code must go
/// through [`Refusal::of_game`].
pub trait Adapter: Send + Sync + 'static {
    /// What it is, and what it can read.
    fn manifest(&self) -> &Manifest;

    /// Its JSON Schemas. Few commands need them, so they are not in the manifest.
    fn schemas(&self) -> Schemas;

    /// The state before any event.
    fn new_game(&self) -> Box<dyn Game>;

    /// Reads what [`Game::snapshot`] wrote under the manifest's fingerprint.
    fn restore_game(&self, snapshot: &[u8]) -> Result<Box<dyn Game>, Refusal>;

    /// The events, each at its type's current version, that an older one stands for.
    fn upcast_event(&self, event: Event) -> Result<Vec<NewEvent>, Refusal>;

    /// The command, at its type's current version, that an older one stands for.
    fn upcast_command(&self, command: Event) -> Result<NewEvent, Refusal>;

    /// Checks a command's fields, and gives them in the one spelling that is digested. A personal
    /// value is written as null, since it could be guessed from the digest.
    fn normalise_command(&self, kind: &str, fields: &str) -> Result<String, Refusal>;

    /// What to tell a player whose sight is reduced, or with none, restored.
    fn describe_loss(&self, loss: Option<Loss>) -> String;

    /// The same rules, much slower, looking out for a result that depends on an earlier call. None
    /// if they have no way to.
    fn cross_checked(&self) -> Option<Box<dyn Adapter>> {
        None
    }

    /// The first such result that they have found, in words.
    fn impurity(&self) -> Option<String> {
        None
    }

    /// The first fault of theirs that was taken for a no, as one in [`Game::admit`] is. Only
    /// [cross-checked](Self::cross_checked) rules keep it.
    fn fault_taken_for_no(&self) -> Option<String> {
        None
    }
}

/// One room's state, as its cartridge keeps it. Every method is pure.
pub trait Game: Any + Send + Sync {
    /// Folds events that were all stored under one version of the rules, upcasting them first, and
    /// notes what each one touches.
    ///
    /// It ends each event in `touches`, and may stop after one that leaves `touches`
    /// [full](Touches::is_full). A refusal is of the first event that was not ended, and may leave
    /// the state half changed.
    fn fold(
        &mut self,
        events: &[Event],
        stored_under: RulesVersion,
        touches: &mut Touches,
    ) -> Result<(), Refusal>;

    /// What a command, at its type's current version, leads to.
    fn decide(&self, kind: &str, fields: &str, context: DecisionContext) -> Decision;

    /// The events that bring a state of an earlier major version of the rules up to this one.
    fn migrate(&self, from_major: u32) -> Result<Vec<NewEvent>, Refusal>;

    /// What a viewer sees.
    ///
    /// A declared view leaves out whatever does not show one of these places, and says what its
    /// parts depended on. A hand-written one is always whole.
    fn view(&self, paths: &Paths, viewer: &Viewer) -> Result<GameView, Refusal>;

    /// Who sees which cells, and what that rests on; none for a game with no fog of war.
    fn sight(&self) -> Result<Option<(Sight, Reads)>, Refusal>;

    /// Which map the [`sight`](Self::sight) is of.
    fn scene(&self) -> u64 {
        0
    }

    /// The [`Part`]s that may differ from those of another state of this cartridge. If one state
    /// came from the other, this costs what has changed.
    fn changes(&self, other: &dyn Game) -> Result<Paths, Refusal>;

    /// Whether any of these places has another value there.
    fn differs(&self, other: &dyn Game, paths: &Paths) -> Result<bool, Refusal>;

    /// A copy that has the other state's values in the places that a decision read.
    fn with_values_of(&self, other: &dyn Game, reads: &Reads) -> Result<Box<dyn Game>, Refusal>;

    /// An instant before which every command is refused.
    fn opens_at(&self) -> Option<Time>;

    /// Whether a visitor may be in the room.
    fn admit(&self, _visitor: &Caller) -> Admission {
        Admission::No
    }

    /// What the lobby shows of the room; none if it is not open to all.
    fn listing(&self) -> Result<Option<Box<RawValue>>, Refusal> {
        Ok(None)
    }

    /// The commands that wait for someone to come or go, each at its type's current version.
    fn on_presence(&self) -> Result<Vec<OnPresence<NewEvent>>, Refusal> {
        Ok(Vec::new())
    }

    /// The events to add to this state, a checkout's target, for what should outlive the checkout.
    fn carry_over(&self, _abandoned: &dyn Game) -> Result<Vec<NewEvent>, Refusal> {
        Ok(Vec::new())
    }

    /// What someone may see of the room's past.
    fn review(&self, _caller: &Caller) -> Review {
        Review::No
    }

    /// What someone in the room may do with a shared document.
    fn document(&self, _name: &str, _caller: &Caller) -> DocumentAccess {
        DocumentAccess::No
    }

    /// The whole state.
    fn to_json(&self) -> Result<Box<RawValue>, Refusal>;

    /// Which objects in that JSON have fixed fields. The others are maps.
    fn structs(&self) -> Result<Structs, Refusal> {
        Ok(Structs::default())
    }

    /// The named entities, wherever in the state they are.
    fn entities(&self, names: &[SmolStr]) -> EntityValues;

    /// The state as bytes. Equal states give equal bytes.
    fn snapshot(&self) -> Result<SnapshotBytes, Refusal>;

    /// A copy that changes apart from this one. It should share what neither changes.
    fn duplicate(&self) -> Box<dyn Game>;
}
