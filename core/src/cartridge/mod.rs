//! The one boundary between the engine and a game.
//!
//! A cartridge implements [`Adapter`] and [`Game`]. The engine holds it as a [`Cartridge`], in the
//! one registry, [`Cartridges`]. Only data crosses, so a cartridge can be made at run time.

mod command;
mod command_reader;
mod decision;
mod event;
mod handle;
mod interface;
mod manifest;
mod registry;
mod rules_version;
mod versions;

pub use command::Command;
pub(crate) use command::VERSION_FIELD;
pub use decision::{Decision, DecisionContext, Dice, Occasion};
pub use event::{Batch, NewEvent};
pub use handle::Cartridge;
pub use interface::{Adapter, EntityValues, Game, GameView, SnapshotBytes};
pub use manifest::{
    Artefact, Fixture, LobbyCommands, Manifest, Schemas, ScriptInfo, SnapshotFormat, Visibility,
};
pub use registry::Cartridges;
pub use rules_version::RulesVersion;
pub use versions::{UpcastStep, Versions};

pub use crate::journal::Event;
pub use crate::touches::Touches;
