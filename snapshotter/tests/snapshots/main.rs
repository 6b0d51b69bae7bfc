//! Snapshots, on both backends. The oracle is a replay from the start.

#![expect(
    clippy::disallowed_methods,
    reason = "these tests and their databases are on one machine"
)]

mod archiving;
mod cache;
mod damage;
mod deletion;
mod gate;
mod lineage;
mod release;
mod support;
