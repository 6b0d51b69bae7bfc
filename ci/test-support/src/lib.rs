//! What the tests of several crates share.

mod binary;
mod database;
mod http;
mod postgres;

pub use binary::{Binary, Ran, Running, fields, wait_until};
pub use database::TestDatabase;
pub use http::{Live, Reply, Served, token};
pub use postgres::OwnPostgres;
