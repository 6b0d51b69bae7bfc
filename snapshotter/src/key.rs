//! What names a snapshot.

use roomlog_core::{At, RoomKey};

/// A branch, among all the branches of a database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BranchId {
    /// Its room.
    pub room: RoomKey,
    /// Its number in that room.
    pub number: u32,
}

/// Names a snapshot, in the database and in the cache alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SnapshotKey {
    /// The branch that the event was written to.
    pub branch: BranchId,
    /// The last event folded.
    pub seq: u64,
    /// Without it, one binary would be served another's bytes, intact and unreadable.
    pub schema_version: u32,
}

impl SnapshotKey {
    /// The key for the event with the original address `at`.
    pub fn new(room: RoomKey, at: At, schema_version: u32) -> Self {
        Self {
            branch: BranchId {
                room,
                number: at.branch,
            },
            seq: at.seq,
            schema_version,
        }
    }

    /// The event's address.
    pub fn at(&self) -> At {
        At {
            branch: self.branch.number,
            seq: self.seq,
        }
    }
}
