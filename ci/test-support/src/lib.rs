//! What the tests of several crates share.

mod binary;
mod database;

pub use binary::{Binary, Ran, Running, fields, wait_until};
pub use database::TestDatabase;
