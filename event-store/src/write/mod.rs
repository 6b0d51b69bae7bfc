//! Appending.

mod appender;
mod command_index;
mod feed;
mod group;
mod head;
mod insert;
mod lone;
mod parameters;
mod segments;
mod sqlite;
mod statement;

pub(crate) use appender::PendingAppend;
pub use appender::{Appended, Appender};
pub(crate) use feed::enter_feed;
pub(crate) use insert::refill;
pub(crate) use segments::{SealedRecords, WORTH_SEALING};
