//! Snapshots: their format and cache, hydration, and pre-generation for releases. Knows nothing of hosting.

mod cache;
pub mod format;
mod hydrate;
mod inspect;
mod release;
mod retire;
mod room_data;
mod snapshots;
mod table;

pub use cache::{BranchId, SnapshotKey};
pub use format::Flaw;
pub use hydrate::{Hydrated, Ignored, Sources};
pub use inspect::{
    Gate, GateOptions, LongReplay, Plan, PlanOptions, RoomProblem, UnreadableType, Verification,
    gate, plan, verify,
};
pub use release::{
    Counts, PartitionProgress, Pregenerator, Release, ReleaseState, ReleaseStatus, Releases, Scope,
    Target,
};
pub use retire::{Retired, check_retirable, retire};
pub use room_data::SnapshotRoomData;
pub use snapshots::Snapshots;
