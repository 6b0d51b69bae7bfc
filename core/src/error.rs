//! The error of anything that touches the store.

use std::fmt::Display;

use smol_str::SmolStr;

use crate::refusal::Refusal;

/// The result of anything that touches the store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, grouped by what the caller does next.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The request is wrong, and nothing was stored. Sending it again will not help.
    #[error(transparent)]
    Refused(#[from] Refusal),

    /// The room or other thing named does not exist.
    #[error("{0}")]
    NotFound(String),

    /// Someone else appended first, and nothing was stored. Reload and decide again.
    #[error(
        "room {room:?} is no longer at journal position {expected}: someone else appended to it"
    )]
    Conflict {
        /// The room's name.
        room: SmolStr,
        /// The position that the append named.
        expected: u64,
    },

    /// Someone else took over this room or partition, and nothing was stored. Stop working on it.
    #[error("{0} was taken over by another process")]
    Fenced(String),

    /// This binary cannot read the room's history. It needs other code, or the journal is damaged.
    #[error("room {room:?} cannot be read at {place}: {cause}")]
    Unreadable {
        /// The room's name.
        room: SmolStr,
        /// An event's address, or a journal position.
        place: String,
        /// Why.
        cause: String,
    },

    /// The database did not do it, and nothing was stored. Try again later.
    #[error("{0}")]
    Unavailable(String),

    /// The database may or may not have stored it. Send it again with the same command id.
    #[error("it is unknown whether the write was stored: {0}")]
    OutcomeUnknown(String),
}

impl Error {
    /// Whether the same request may succeed later with nothing changed on the caller's side.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::OutcomeUnknown(_))
    }

    /// A refusal of malformed or oversized input.
    pub fn invalid(message: impl Display) -> Self {
        Refusal::invalid(message).into()
    }
}
