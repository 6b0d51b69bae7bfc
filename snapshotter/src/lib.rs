//! Snapshots: their format and cache, hydration, and pre-generation for releases. Knows nothing of
//! hosting.

mod cache;
mod compare;
mod findings;
pub mod format;
mod hydrate;
mod inspect;
mod key;
mod problem;
mod release;
mod retire;
mod room_data;
mod room_pages;
mod scope;
mod snapshots;
mod sources;
mod storage;

pub use compare::{
    Abilities, Acceptance, CompareOptions, Comparison, Difference, Example, ExampleValues,
    OldBinary, OldState, compare, note_serving,
};
pub use format::Flaw;
pub use hydrate::{Hydrated, Ignored};
pub use inspect::{
    Gate, GateOptions, LongReplay, Plan, PlanOptions, UnreadableType, Verification, gate, plan,
    verify,
};
pub use key::{BranchId, SnapshotKey};
pub use problem::RoomProblem;
pub use release::{
    Counts, LastVerdict, PartitionProgress, Pregenerator, Release, ReleaseState, ReleaseStatus,
    Releases, Target,
};
pub use retire::{Retired, check_retirable, retire};
pub use room_data::SnapshotRoomData;
pub use scope::Scope;
pub use snapshots::Snapshots;
pub use sources::Sources;
