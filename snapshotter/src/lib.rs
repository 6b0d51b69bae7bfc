//! Snapshots: their format and cache, hydration, and pre-generation for releases. Knows nothing of hosting.

mod cache;
mod format;
mod hydrate;
mod release;
mod snapshots;
mod table;

pub use cache::{BranchId, SnapshotKey};
pub use format::{Archivable, Flaw, Format, Formats, Snapshot};
pub use hydrate::{Hydrated, Ignored};
pub use release::{Pregenerator, Release, ReleaseState, Scope, Target};
pub use snapshots::Snapshots;
