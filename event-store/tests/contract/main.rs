//! What the store promises, on SQLite and on PostgreSQL alike.

#![expect(
    clippy::disallowed_methods,
    reason = "these tests and their databases are on one machine"
)]

mod appends;
mod branches;
mod contents;
mod deletion_races;
mod distributable;
mod failures;
mod feed;
mod following;
mod history_copies;
mod history_import;
mod history_refusals;
mod history_text;
mod leases;
mod model;
mod opening;
mod outages;
mod paging;
mod premises;
mod processes;
mod round_trip;
mod sealing;
mod sealing_races;
mod sealing_worker;
mod server_settings;
mod support;
mod timers;
mod tls;
mod upcasters;
mod urls;
