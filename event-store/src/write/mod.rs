//! Appending.

mod append;
mod group;
mod shelf;
mod statement;
mod writer;

pub(crate) use append::PendingAppend;
pub use append::{Appended, Receipt};
pub(crate) use group::GroupCommit;
pub use writer::Writer;
