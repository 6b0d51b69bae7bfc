//! The crates that keep rows for each room.

use roomlog_event_store::{RoomData, StoreRoomData};
use roomlog_projections::ProjectionRoomData;
use roomlog_snapshotter::SnapshotRoomData;

/// Archiving and restoring ask each of these for its part.
pub const OWNERS: &[&dyn RoomData] = &[&StoreRoomData, &SnapshotRoomData, &ProjectionRoomData];
