//! The part of a cartridge that the store needs: its events, their older versions, and the fold. No I/O.

mod cartridge;
mod engine;
mod entities;
mod personal;
mod sensitive;
mod state;
mod touches;
mod upcast;
pub mod variant;

pub use cartridge::{Cartridge, Cartridges, Fold};
pub use engine::{ENGINE_PREFIX, Engine, EngineEvent, Timer};
pub use entities::{Entities, EntityValues, Named, Singleton};
pub use personal::{Personal, PersonalText, Texts, commitments};
pub use sensitive::{Sensitive, redacting, withholding_panics};
pub use state::RoomState;
pub use touches::Reads;
pub use upcast::{Part, Upcasters};
