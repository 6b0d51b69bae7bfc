//! Everything that stores records.
//!
//! The `appender` hands each append to the `group` commit, which stores many rooms' at once by the
//! backend's `statement`. Sealing and long imports store `segments`, and a restore uses `insert`.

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
