//! What the column `archived` says of a room.

/// Whether a room's records are in the database. Statements have these numbers written out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RoomStatus {
    /// They are.
    Live = 0,
    /// They are in an archive file. The room's row stays as its marker.
    Archived = 1,
    /// They are gone for good. The room's row stays as the record of that.
    Deleted = 2,
}

impl RoomStatus {
    pub(crate) fn from_stored(archived: i64) -> Option<Self> {
        match archived {
            0 => Some(Self::Live),
            1 => Some(Self::Archived),
            2 => Some(Self::Deleted),
            _ => None,
        }
    }

    pub(crate) fn as_stored(self) -> i64 {
        self as i64
    }
}
