//! What a decision relied on, for judging later whether it still holds.

use roomlog_core::{At, Reads};

/// What was read at one point of a room, for something that is to be applied at a later one. A
/// checkout ends every premise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Premise {
    /// Where the room was.
    pub at: At,
    /// The places that were read; none if it relied on the whole room.
    pub reads: Option<Reads>,
}
