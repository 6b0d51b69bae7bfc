//! roomlog's model: records and their branches, commits, the engine's state, and the one interface
//! that every cartridge is behind.
//!
//! It does no I/O, and knows neither a database nor the language that a game is written in.

mod admission;
mod caller;
pub mod cartridge;
mod code;
mod commit;
mod diff;
pub mod disclosure;
mod engine;
mod error;
pub mod fields;
mod journal;
pub mod limits;
mod looks;
mod position;
mod presence;
mod refusal;
mod savepoint;
mod sight_cache;
mod state;
pub mod text;
mod time;
mod touches;
pub mod variant;
pub mod wire;

pub use admission::{Admission, DocumentAccess, Entrance, Review};
pub use caller::{Caller, ENGINE_ACTOR, Role};
pub use cartridge::{Batch, Cartridge, Cartridges, Command, NewEvent, Occasion, RulesVersion};
pub use code::Code;
pub use commit::{Append, Cause, Commit, Origin, PreparedCheckout, Receipt, Submission, migration};
pub use diff::{Change, diff};
pub use engine::{Engine, EngineEvent, Timer};
pub use error::{Error, Result};
pub use fields::{Paths, Reads, Structs};
pub use journal::{
    At, Branch, CHECKOUT, Checkout, ENGINE_PREFIX, Entry, Event, Hash, Hasher, Head, IndexedActors,
    PersonalText, Point, Record, RequestDigest, Room, RoomKey, STRETCH, Salt, Span, StoredTypes,
    Texts, Tree, check_name, check_payload, check_reachable, commitments, major_of,
};
pub use limits::Limits;
pub use looks::Looks;
pub use position::{Position, PositionKey};
pub use presence::{Connected, OnPresence};
pub use refusal::Refusal;
pub use savepoint::Savepoint;
pub use state::{Rendered, RoomState};
pub use time::Time;
