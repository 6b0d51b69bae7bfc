//! Releases: pre-generating snapshots for a new binary while the old one serves.

mod backlog;
mod declaration;
mod meter;
mod shift;
mod worker;

pub use declaration::{Release, ReleaseState, Scope, Target};
pub use worker::Pregenerator;
