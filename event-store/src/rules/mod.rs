//! The part of a cartridge that the store needs: its events, their older versions, and the fold. No I/O.

mod cartridge;
mod engine;
mod entities;
mod state;
mod upcast;
pub(crate) mod variant;

pub use cartridge::{Cartridge, Cartridges, Fold};
pub use engine::{Engine, EngineEvent, Timer};
pub use entities::{Entities, Named, Reads, Singleton};
pub use state::RoomState;
pub use upcast::{Part, Upcasters};
