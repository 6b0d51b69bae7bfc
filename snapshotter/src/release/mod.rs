//! Releases: pre-generating snapshots for a new binary while the old one serves.

mod backlog;
mod control;
mod declaration;
mod meter;
mod shift;
mod status;
mod worker;

pub use control::Releases;
pub use declaration::{Release, ReleaseState, Scope, Target};
pub use status::{Counts, PartitionProgress, ReleaseStatus};
pub use worker::Pregenerator;
