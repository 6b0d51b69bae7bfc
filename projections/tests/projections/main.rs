//! Read models, on both backends.

#![expect(
    clippy::disallowed_methods,
    reason = "these tests and their databases are on one machine"
)]

mod across;
mod archiving;
mod authoring;
mod crashes;
mod deletion;
mod feed;
mod following;
mod league;
mod model;
mod parking;
mod queries;
mod rebuilds;
mod status;
mod subscriptions;
mod support;
mod trimming;
mod undoing;
mod versions;
mod views;
mod waiting;
mod waking;
