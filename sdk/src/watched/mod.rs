//! The containers that tell the engine what is read and what has changed.
//!
//! A copy of one shares all that neither side has changed since. So a state is cheap to copy, and
//! two states are compared at the cost of what differs.

mod archive;
mod entities;
mod graft;
mod outline;
mod probe;
mod reader;
mod recording;
mod seek;
mod shared;
mod single;

pub use entities::Entities;
pub(crate) use outline::Outline;
pub use reader::{Keyed, Place, Readable};
pub(crate) use recording::{record_fold, record_reads, take_reads};
pub(crate) use seek::seek;
pub use single::{Named, Singleton, Watched};
