//! Cartridges in Rust: the traits that a game implements, and their adapter to the engine's
//! interface.
//!
//! It does no I/O. The thread-locals that let accessors report what they touch stay in here.

mod adapter;
mod context;
mod game;
mod json;
mod personal;
mod sensitive;
mod stored_under;
mod structs;
mod traits;
mod upcast;
pub mod visible;
mod watched;

pub use adapter::{cartridge, event_chains};
pub use context::Context;
pub use game::{decode_event, game_of, read_game};
pub use personal::Personal;
pub use roomlog_macros::{data, state};
pub use sensitive::Sensitive;
pub use traits::{Archivable, Fold, Rules, Snapshot};
pub use upcast::{Chains, CommandUpcasters, Part, Upcasters};
pub use visible::{Declared, ViewOf, Visible};
pub use watched::{Entities, Keyed, Named, Place, Readable, Singleton, Watched};
