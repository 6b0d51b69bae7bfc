//! A test kit for cartridges: the real room machine, with its journal in memory and a clock that
//! you move.

mod journal;
mod rig;
mod room;
mod then;

pub use journal::MemoryJournal;
pub use rig::Rig;
pub use room::{Client, TestRoom};
pub use then::Then;
