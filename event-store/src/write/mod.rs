//! Appending.

mod appender;
mod group;
pub(crate) mod statement;

pub(crate) use appender::PendingAppend;
pub use appender::{Appended, Appender};
