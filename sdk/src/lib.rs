//! Cartridges in Rust: the traits that a game implements, and their adapter to the engine's
//! interface.
//!
//! It does no I/O. The thread-locals that let accessors report what they touch stay in here.

mod adapter;
mod context;
mod entities;
mod game;
mod json;
mod personal;
mod sensitive;
mod touches;
mod traits;
mod upcast;

pub use adapter::{cartridge, event_chains};
pub use context::Context;
pub use entities::{Entities, Named, Singleton};
pub use game::{decode_event, game_of};
pub use personal::Personal;
pub use roomlog_macros::{data, state};
pub use sensitive::Sensitive;
pub use touches::record_reads;
pub use traits::{Archivable, Fold, Rules, Snapshot};
pub use upcast::{Chains, CommandUpcasters, Part, Upcasters};
