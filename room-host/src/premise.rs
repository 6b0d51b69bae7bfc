use roomlog_core::{At, Head, Reads, RoomState};

/// What was read at one point of a room, for something that is to be applied at a later one.
///
/// Effect batches, offline intents and checkout candidates all stand or fall by one of these.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Premise {
    /// Where the room was.
    pub at: At,
    /// The entities that were read; none if it relied on the whole room.
    pub reads: Option<Reads>,
}

impl Premise {
    /// Whether all that was read is still as it was. A checkout ends every premise.
    pub fn holds(&self, head: &Head, state: &RoomState) -> bool {
        if self.at.branch != head.at.branch || self.at.seq > head.at.seq {
            return false;
        }
        match &self.reads {
            Some(reads) => state.engine().unchanged_since(self.at.seq, reads),
            None => self.at == head.at,
        }
    }
}
