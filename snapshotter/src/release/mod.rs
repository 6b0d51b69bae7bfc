//! Releases: pre-generating snapshots for a new binary while the old one serves.

mod backlog;
mod control;
mod declaration;
mod generator;
mod job;
mod last_verdict;
mod queue;
mod rate_limit;
mod status;
mod storage;
mod worker;
mod writer;

pub(crate) use backlog::job_name;
pub use control::Releases;
pub use declaration::{Release, ReleaseState, Target};
pub use last_verdict::LastVerdict;
pub use status::{Counts, PartitionProgress, ReleaseStatus};
pub use worker::Pregenerator;
