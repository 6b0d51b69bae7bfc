//! Appending.

mod appender;
mod group;
mod insert;
mod parameters;
mod sqlite;
mod statement;

pub(crate) use appender::PendingAppend;
pub use appender::{Appended, Appender};
pub(crate) use insert::insert_records;
