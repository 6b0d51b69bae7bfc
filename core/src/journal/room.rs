//! A room's identity, and where in the database its rows are.

use std::fmt::{self, Display};

use smol_str::SmolStr;

use super::digest::Hasher;
use crate::error::Error;

/// Where a room's rows are. Both numbers follow from the room's name, so no table is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RoomKey {
    /// The partition: the id modulo the database's number of partitions.
    pub part: i64,
    /// The first 63 bits of the name's SHA-256.
    pub id: i64,
}

impl RoomKey {
    /// Where the room with this name is, in a database with this many partitions.
    pub fn new(name: &str, partitions: u16) -> Self {
        let hash = Hasher::default().fixed(name.as_bytes()).hash();
        let id = (hash.mark().cast_unsigned() >> 1).cast_signed();
        Self {
            part: id % i64::from(partitions),
            id,
        }
    }
}

/// What never changes about a room.
#[derive(Debug, PartialEq, Eq)]
pub struct Room {
    /// Where its rows are.
    pub key: RoomKey,
    /// Its name.
    pub name: SmolStr,
    /// The name of its cartridge.
    pub cartridge: SmolStr,
}

impl Room {
    /// The error for a history that this binary cannot read at `place`.
    pub fn unreadable(&self, place: impl Display, cause: impl Display) -> Error {
        Error::Unreadable {
            room: self.name.clone(),
            place: place.to_string(),
            cause: cause.to_string(),
        }
    }

    /// The error for a journal that is not as the store wrote it.
    pub fn damaged(&self, position: u64, cause: &str) -> Error {
        self.unreadable(format_args!("journal position {position}"), cause)
    }
}

impl Display for Room {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "room {:?}", self.name)
    }
}
