//! Reading a read model's rows, a page at a time.

mod bookmark;
mod conditions;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
pub(crate) mod page;
pub(crate) mod rank;
mod select;
pub(crate) mod types;
