use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::engine::{ENGINE_PREFIX, EngineEvent};
use super::state::Game;
use super::upcast::EventTypes;
use super::variant;
use crate::text::excerpt;
use crate::{Refusal, Result, Room, Upcasters, check_name};

/// A room's state, and how events change it. This is all that the store needs of a cartridge.
///
/// The fold must be pure: no clock, no randomness, no I/O. An event records every outcome that it depends on.
pub trait Fold: Clone + Default + Serialize + Send + Sync + 'static {
    /// The cartridge's name, which each of its rooms records for good.
    const NAME: &'static str;

    /// The version of the rules, as `major.minor.patch`. Every record notes the one that wrote it.
    const VERSION: &'static str = "1.0.0";

    /// The name and version of anything else that affects how a room is presented, such as a map pack. A host notes
    /// them with each room that it loads, and an archive lists them.
    const ARTEFACTS: &'static [(&'static str, &'static str)] = &[];

    /// An enum in serde's default representation. A variant's name is the stored type, and its content the payload.
    type Event: Serialize + DeserializeOwned + JsonSchema;

    /// Changes the state by one event. A refusal keeps a new event out of the journal.
    fn apply(&mut self, event: Self::Event) -> Result<(), Refusal>;

    /// Registers how older versions of the events are read.
    fn upcasters(_upcasters: &mut Upcasters) {}
}

/// A [`Fold`] with its type erased and its upcasters checked. Cheap to clone.
#[derive(Clone)]
pub struct Cartridge(Arc<Parts>);

struct Parts {
    name: &'static str,
    version: &'static str,
    types: EventTypes,
    artefacts: &'static [(&'static str, &'static str)],
    new_game: fn() -> Box<dyn Game>,
    event_schema: fn() -> schemars::Schema,
}

impl Cartridge {
    /// Fails if the events are not a plain enum, or if the upcasters leave a gap.
    pub fn of<C: Fold>() -> Result<Self, Refusal> {
        let faulty = |fault: &str| {
            Refusal::new(
                "InvalidCartridge",
                format_args!("cartridge {}: {fault}", C::NAME),
            )
        };
        check_name("cartridge name", C::NAME)?;
        if !C::VERSION
            .split('.')
            .map(|number| number.parse::<u32>().is_ok())
            .eq([true; 3])
        {
            return Err(faulty("its version must be three numbers, such as 1.0.0"));
        }
        let own = variant::names::<C::Event>()
            .ok_or_else(|| faulty("its events must be an enum with no serde tag"))?;
        let mut upcasters = Upcasters::default();
        C::upcasters(&mut upcasters);
        for kind in own.iter().copied().chain(upcasters.kinds()) {
            check_name("event type", kind)?;
            if kind.starts_with(ENGINE_PREFIX) || kind.contains(['"', '\\']) {
                return Err(faulty(&format!("{kind:?} cannot be an event type")));
            }
        }
        let live = own
            .iter()
            .chain(variant::names::<EngineEvent>().unwrap_or_default())
            .copied();
        let types = EventTypes::new(live, upcasters).map_err(|fault| faulty(&fault))?;
        Ok(Self(Arc::new(Parts {
            name: C::NAME,
            version: C::VERSION,
            types,
            artefacts: C::ARTEFACTS,
            new_game: || Box::new(C::default()),
            event_schema: || schemars::schema_for!(C::Event),
        })))
    }

    /// See [`Fold::NAME`].
    pub fn name(&self) -> &'static str {
        self.0.name
    }

    /// See [`Fold::VERSION`].
    pub fn version(&self) -> &'static str {
        self.0.version
    }

    /// See [`Fold::ARTEFACTS`].
    pub fn artefacts(&self) -> &'static [(&'static str, &'static str)] {
        self.0.artefacts
    }

    /// The version that new events of this type are written with, if they still can be.
    pub fn current_version(&self, kind: &str) -> Option<u32> {
        self.0.types.current(kind)
    }

    /// Whether a stored event might be of the `wanted` type once upcast. One that is split, or unknown, might.
    pub fn may_become(&self, kind: &str, version: u32, wanted: &str) -> bool {
        self.0.types.may_become(kind, version, wanted)
    }

    /// Each of the cartridge's own types that can be read, retired ones included, with its newest version.
    pub fn readable_versions(&self) -> impl Iterator<Item = (&'static str, u32)> + '_ {
        self.0
            .types
            .newest()
            .filter(|(kind, _)| !kind.starts_with(ENGINE_PREFIX))
    }

    /// Whether a stored event of this type and version can be read.
    pub fn reads(&self, kind: &str, version: u32) -> bool {
        self.0.types.reads(kind, version)
    }

    /// The JSON Schema of the event enum.
    pub fn event_schema(&self) -> schemars::Schema {
        (self.0.event_schema)()
    }

    /// Passes the type and payload of each current-version event that a stored one stands for.
    pub fn upcast(
        &self,
        kind: &str,
        version: u32,
        data: &str,
        mut each: impl FnMut(&str, &str) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        Refusal::catch_panic(|| self.0.types.upcast(kind, version, data, 0, &mut each))
    }

    /// Decodes what [`upcast`](Self::upcast) passes. The engine's own events give none.
    pub fn decode<C: Fold>(kind: &str, data: &str) -> Result<Option<C::Event>, Refusal> {
        (!kind.starts_with(ENGINE_PREFIX))
            .then(|| variant::decode(kind, data))
            .transpose()
    }

    pub(super) fn new_game(&self) -> Box<dyn Game> {
        (self.0.new_game)()
    }
}

impl fmt::Debug for Cartridge {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.name(), self.version())
    }
}

/// The cartridges that a binary has, by name.
#[derive(Clone, Debug, Default)]
pub struct Cartridges(BTreeMap<&'static str, Cartridge>);

impl Cartridges {
    /// Adds one. Two cannot share a name.
    pub fn add(&mut self, cartridge: Cartridge) -> Result<(), Refusal> {
        match self.0.insert(cartridge.name(), cartridge) {
            Some(twin) => Err(Refusal::new(
                "InvalidCartridge",
                format_args!("two cartridges are named {}", twin.name()),
            )),
            None => Ok(()),
        }
    }

    /// The one with this name.
    pub fn get(&self, name: &str) -> Result<&Cartridge, Refusal> {
        self.0.get(name).ok_or_else(|| {
            let known = self.0.keys().copied().collect::<Vec<_>>().join(", ");
            Refusal::new(
                "UnknownCartridge",
                format_args!(
                    "unknown cartridge {}: this binary has {known}",
                    excerpt(name)
                ),
            )
        })
    }

    /// The one that a stored room needs.
    pub fn of(&self, room: &Room) -> Result<&Cartridge> {
        self.get(&room.cartridge)
            .map_err(|unknown| room.unreadable(crate::At::START, unknown))
    }

    /// All of them, by name.
    pub fn iter(&self) -> impl Iterator<Item = &Cartridge> {
        self.0.values()
    }
}
