//! The three traits that make a type a cartridge.

use rkyv::api::high::{HighDeserializer, HighSerializer, HighValidator};
use rkyv::bytecheck::CheckBytes;
use rkyv::rancor;
use rkyv::ser::allocator::ArenaHandle;
use rkyv::util::AlignedVec;
use roomlog_core::disclosure::{Loss, Sight, Viewer};
use roomlog_core::{
    Admission, Caller, DocumentAccess, OnPresence, Refusal, Review, RulesVersion, Time,
};
use roomlog_schemas::Shape;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::context::Context;
use crate::stored_under;
use crate::upcast::{CommandUpcasters, Upcasters};
use crate::visible::ViewOf;

/// A room's state, and how events change it.
///
/// The fold must be pure: no clock, no randomness, no I/O. An event records every outcome that it
/// depends on.
pub trait Fold: Clone + Default + Serialize + Send + Sync + 'static {
    /// The cartridge's name, which each of its rooms records for good.
    const NAME: &'static str;

    /// The version of the rules, as `major.minor.patch`. Every record notes the one that wrote it.
    const VERSION: &'static str = "1.0.0";

    /// The name and version of anything else that affects how a room is presented, such as a map
    /// pack. A host notes them with each room that it loads, and an archive lists them.
    const ARTEFACTS: &'static [(&'static str, &'static str)] = &[];

    /// An enum in serde's default representation. A variant's name is the stored type, and its
    /// content the payload.
    type Event: Serialize + DeserializeOwned + JsonSchema;

    /// Changes the state by one event. A refusal keeps a new event out of the journal.
    fn apply(&mut self, event: Self::Event) -> Result<(), Refusal>;

    /// Call this in [`apply`](Self::apply) for the [`VERSION`](Self::VERSION) that its event was
    /// stored under, so that a changed rule can leave old games as they were.
    fn stored_under() -> RulesVersion {
        stored_under::current().unwrap_or_else(|| RulesVersion::of(Self::VERSION))
    }

    /// Registers how older versions of the events are read.
    fn upcasters(_upcasters: &mut Upcasters) {}
}

/// The part of a cartridge that snapshots need.
pub trait Snapshot: Fold + Shape + Archivable {
    /// Raise this whenever the state's shape changes, or a fold or upcaster gives old events
    /// another meaning. Snapshots of other versions are ignored, never converted.
    const SCHEMA_VERSION: u32;

    /// History files of this cartridge's rooms, usually `include_str!` of an export. `schema check`
    /// folds them to notice when old events come to mean something else.
    const FIXTURES: &'static [&'static str] = &[];
}

/// A type that derives rkyv's three traits. It stands for their long bounds.
pub trait Archivable: Sized {
    /// The type's rkyv bytes.
    fn archive(&self) -> Result<AlignedVec, rancor::Error>;

    /// Validates rkyv bytes and reads them.
    fn unarchive(bytes: &[u8]) -> Result<Self, rancor::Error>;
}

impl<T> Archivable for T
where
    T: rkyv::Archive
        + for<'a> rkyv::Serialize<HighSerializer<AlignedVec, ArenaHandle<'a>, rancor::Error>>,
    T::Archived: for<'a> CheckBytes<HighValidator<'a, rancor::Error>>
        + rkyv::Deserialize<T, HighDeserializer<rancor::Error>>,
{
    fn archive(&self) -> Result<AlignedVec, rancor::Error> {
        rkyv::to_bytes(self)
    }

    fn unarchive(bytes: &[u8]) -> Result<Self, rancor::Error> {
        rkyv::from_bytes(bytes)
    }
}

/// The part of a cartridge that hosting needs: what commands lead to, and what each person sees.
///
/// Like the fold, these are pure. Time and dice come from the [`Context`].
pub trait Rules: Snapshot {
    /// An enum of struct and unit variants, in serde's default representation. On the wire the
    /// variant's name is the field `type`, beside the variant's own fields.
    type Command: Serialize + DeserializeOwned + JsonSchema;

    /// What one person sees of the room. Nothing else about it ever reaches a player.
    ///
    /// With [`Declared`](crate::Declared), the engine makes it from the marks on the state's
    /// fields. Any other type must be `Serialize` and `JsonSchema`, and is made by
    /// [`view`](Self::view).
    type View: ViewOf<Self>;

    /// The types of the commands with which any player may create a room, such as `"Open"`. One's
    /// fields are the room's settings.
    const CREATE_COMMANDS: &'static [&'static str] = &[];

    /// The types of the commands with which someone may join a room that is
    /// [listed](Self::listing), or that they are invited to.
    const JOIN_COMMANDS: &'static [&'static str] = &[];

    /// The events that a command leads to. They are folded, stored as one commit, and only then
    /// shown.
    fn decide(
        &self,
        command: Self::Command,
        context: &mut Context<Self>,
    ) -> Result<Vec<Self::Event>, Refusal>;

    /// What `viewer` sees now. Leave it out if the view is [`Declared`](crate::Declared).
    fn view(&self, _viewer: &Viewer) -> Self::View {
        const {
            let declared = <Self::View as ViewOf<Self>>::DECLARED;
            declared.expect("write `fn view`, or mark the state's fields and use `Declared`")
        }
    }

    /// Who sees which cells, for a game with fog of war. A view must go by its [`Viewer`], not
    /// by this. It is asked again only when something that it read has changed.
    fn sight(&self) -> Option<Sight> {
        None
    }

    /// Which map the [`sight`](Self::sight) is of, for a game that has several. Players remember
    /// what they have explored of each apart. Never give two maps one number, even on two branches.
    fn scene(&self) -> u64 {
        0
    }

    /// What to tell a player, in the game's own words, when the host reduces their sight, or with
    /// none, restores it.
    fn describe_loss(loss: Option<Loss>) -> &'static str {
        match loss {
            Some(_) => "For now, you cannot see as much as usual.",
            None => "Your sight has cleared.",
        }
    }

    /// An instant before which the host refuses every command but the
    /// [`JOIN_COMMANDS`](Self::JOIN_COMMANDS), as for a start that all must share. Timers still fire.
    fn opens_at(&self) -> Option<Time> {
        None
    }

    /// Whether a guest, or a sign-in service's user, may be in the room. It is asked again after
    /// every commit.
    fn admit(&self, _visitor: &Caller) -> Admission {
        Admission::No
    }

    /// What the lobby shows of the room, as a JSON object. While there is one, anyone may send one
    /// of the [`JOIN_COMMANDS`](Self::JOIN_COMMANDS).
    fn listing(&self) -> Option<serde_json::Value> {
        None
    }

    /// The commands that now wait for someone to come or go. It is asked again after every commit.
    /// Each runs as the GM `roomlog`.
    fn on_presence(&self) -> Vec<OnPresence<Self::Command>> {
        Vec::new()
    }

    /// What should outlive a checkout, such as the chat. `self` is the state at the target, and the
    /// events are stored with the checkout.
    fn carry_over(&self, _abandoned: &Self) -> Vec<Self::Event> {
        Vec::new()
    }

    /// What someone may see of the room's past, as when its game is over.
    fn review(&self, _caller: &Caller) -> Review {
        Review::No
    }

    /// What someone in the room may do with the shared document of this name. It is asked again as
    /// the state changes. [`DocumentAccess::usual`] suits most games that want documents.
    fn document(&self, _name: &str, _caller: &Caller) -> DocumentAccess {
        DocumentAccess::No
    }

    /// The events that bring a state written under an earlier major version of the rules up to this
    /// one.
    fn migrate(&self, _from_major: u32) -> Vec<Self::Event> {
        Vec::new()
    }

    /// Registers how older commands are read. Timers hold commands, and clients send them again
    /// after a deploy.
    fn command_upcasters(_upcasters: &mut CommandUpcasters) {}
}
