//! Snapshots: their format and cache, hydration, and pre-generation for releases. Knows nothing of hosting.

mod cache;
mod format;
mod hydrate;
mod inspect;
mod release;
mod retire;
mod snapshots;
mod table;

pub use cache::{BranchId, SnapshotKey};
pub use format::{Archivable, Flaw, Format, Formats, Snapshot};
pub use hydrate::{Hydrated, Ignored, Sources};
pub use inspect::{
    Gate, GateOptions, LongReplay, Plan, PlanOptions, RoomProblem, UnreadableType, Verification,
};
pub use release::{
    Counts, PartitionProgress, Pregenerator, Release, ReleaseState, ReleaseStatus, Scope, Target,
};
pub use retire::Retired;
pub use snapshots::Snapshots;
