//! What the tests of several crates share.

mod binary;
mod client;
mod database;
mod http;
mod pooler;
mod postgres;
mod proxy;
mod wall_clock;

pub use binary::{Binary, Ran, Running, fields, wait_until};
pub use client::{Client, Request, Unanswered};
pub use database::TestDatabase;
pub use http::{Live, Reply, Served, token};
pub use pooler::Pooler;
pub use postgres::OwnPostgres;
pub use proxy::{Flow, Proxy};
pub use wall_clock::WallClock;
