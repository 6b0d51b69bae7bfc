//! How a report lists what is wrong with a room.

use roomlog_core::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Problems that a report lists. Its counts include the rest.
pub(crate) const MAX_PROBLEMS: usize = 100;

/// Something wrong with one room.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct RoomProblem {
    /// The room's name.
    pub room: String,
    /// An event's address, or a journal position.
    pub place: String,
    /// What is wrong there.
    pub cause: String,
}

impl RoomProblem {
    /// Keeps a room's own fault for a report, and passes on any other error.
    pub(crate) fn from_error(error: Error) -> Result<Self> {
        match error {
            Error::Unreadable { room, place, cause } => Ok(Self {
                room: room.into(),
                place,
                cause,
            }),
            other => Err(other),
        }
    }

    /// Adds it to a report's list, unless that is full.
    pub(crate) fn add_to(self, problems: &mut Vec<Self>) {
        if problems.len() < MAX_PROBLEMS {
            problems.push(self);
        }
    }
}
