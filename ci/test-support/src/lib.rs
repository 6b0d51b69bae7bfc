//! What the tests of several crates share.

mod binary;
mod client;
mod clocks;
mod database;
mod http;
mod live;
mod no_rules;
mod pooler;
mod postgres;
mod proxy;

pub use binary::{Binary, Ran, Running, fields, wait_until};
pub use client::{Client, Reply, Request, Unanswered};
pub use clocks::{SkippingClock, WallClock};
pub use database::TestDatabase;
pub use http::{Served, token, web_socket};
pub use live::Live;
pub use no_rules::NoCommand;
pub use pooler::Pooler;
pub use postgres::OwnPostgres;
pub use proxy::{Flow, Proxy};
