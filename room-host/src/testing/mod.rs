//! A test kit for cartridges: the real room machine, with its journal in memory and a clock that
//! you move.

mod difference;
mod journal;
mod lobby;
mod messages;
mod received;
mod rig;
mod room;
mod side;
mod then;
mod twins;

pub use difference::Difference;
pub use journal::MemoryJournal;
pub use messages::{Messages, Untyped};
pub use received::{Received, WayOut};
pub use rig::Rig;
pub use room::{Client, Offline, TestRoom};
pub use side::Twin;
pub use then::{Then, ThenBoth};
pub use twins::{Bookmark, Twins, difference};
