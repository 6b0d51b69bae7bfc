//! What an anchor says.

use roomlog_core::{Hash, Time};
use roomlog_event_store::RecordedErasure;

use crate::proof::prefix::Prefixes;

#[derive(Debug)]
pub(in crate::proof) struct AnchorContents {
    pub created: Time,
    /// The digest of the anchor that the database was held to before this one was made.
    pub previous: Option<Hash>,
    /// The finished erasures. Those of the previous anchor come first.
    pub erasures: Vec<RecordedErasure>,
    pub prefixes: Prefixes,
}

impl AnchorContents {
    /// The number of its rooms that were not deleted.
    pub fn rooms(&self) -> u64 {
        self.prefixes
            .values()
            .filter(|prefix| prefix.deleted.is_none())
            .count() as u64
    }

    /// The number of records that it vouches for.
    pub fn records(&self) -> u64 {
        let positions = self
            .prefixes
            .values()
            .filter(|prefix| prefix.deleted.is_none())
            .map(|prefix| prefix.head.position);
        positions.fold(0, u64::saturating_add)
    }
}
