//! What one room needs of one projection. No I/O.

use roomlog_core::text::storable;
use roomlog_core::{Head, RoomKey, Span, Tree};

use crate::checkpoint::{Checkpoint, NewCheckpoint, Parked};
use crate::projection::Follows;

/// A stretch of a room's records to project. They are counted from 1, along the lineage or along
/// the journal.
#[derive(Debug)]
pub(super) struct RoomTask {
    pub head: Head,
    /// The count at the head.
    pub total: u64,
    /// The records that the rows hold already.
    pub done: u64,
    /// The last record of the stretch. It ends a commit.
    pub until: u64,
    /// Whether the room has rows from another lineage or history, which must go.
    pub replaces: bool,
    /// Whether the stretch may lie on several branches, and so needs `tree`. Else it is the
    /// journal's end.
    pub crosses_branches: bool,
    pub tree: Option<Tree>,
    attempts: u32,
    parked: Option<Parked>,
}

impl RoomTask {
    /// None if the room is up to date, or parked and not due. A checkout makes it due: it may undo
    /// the bad event.
    pub fn new(head: Head, follows: Follows, checkpoint: Option<&Checkpoint>) -> Option<Self> {
        let same_history = checkpoint.filter(|checkpoint| checkpoint.same_history);
        let same_branch = same_history.filter(|checkpoint| checkpoint.branch == head.at.branch);
        if same_branch.is_some_and(|checkpoint| checkpoint.backing_off || is_at(checkpoint, &head))
        {
            return None;
        }

        let resumed = match follows {
            Follows::Timeline => same_branch,
            Follows::Journal => same_history,
        };
        let total = match follows {
            Follows::Timeline => head.at.seq,
            Follows::Journal => head.position,
        };
        let has_branches = follows == Follows::Timeline && head.at.branch > 1;
        let at_an_earlier_head = resumed.is_some_and(|checkpoint| checkpoint.behind == 0);

        Some(Self {
            total,
            done: resumed.map_or(0, |checkpoint| checkpoint.done).min(total),
            until: total,
            replaces: checkpoint.is_some() && resumed.is_none(),
            crosses_branches: has_branches && !at_an_earlier_head,
            tree: None,
            attempts: resumed.map_or(0, |checkpoint| checkpoint.attempts),
            parked: None,
            head,
        })
    }

    pub fn key(&self) -> RoomKey {
        self.head.room.key
    }

    /// The number of records in the stretch.
    pub fn records(&self) -> u64 {
        self.until - self.done
    }

    /// The journal position of the record with this count.
    pub fn position(&self, count: u64) -> u64 {
        match &self.tree {
            Some(tree) => tree.position(self.head.at.with_seq(count)),
            None => self.head.position + count - self.total,
        }
    }

    pub fn spans(&self) -> Vec<Span> {
        if self.records() == 0 {
            return Vec::new();
        }

        match &self.tree {
            Some(tree) => tree.lineage(self.head.at.with_seq(self.until), self.done),
            None => vec![Span {
                room: self.head.room.clone(),
                first: self.position(self.done + 1),
                last: self.position(self.until),
            }],
        }
    }

    /// Cuts the stretch short, to end at `until`, and parks the room there.
    pub fn park(&mut self, until: u64, place: String, cause: &str) {
        let attempts = if until > self.done {
            1
        } else {
            self.attempts.saturating_add(1)
        };
        self.until = until;
        self.parked = Some(Parked {
            attempts,
            place,
            cause: storable(cause),
        });
    }

    /// Whether the room needs another task straight after this one.
    pub fn goes_on(&self) -> bool {
        self.until < self.total && self.parked.is_none()
    }

    pub fn into_checkpoint(self) -> NewCheckpoint {
        NewCheckpoint {
            head: self.head,
            done: self.until,
            behind: self.total - self.until,
            parked: self.parked,
        }
    }
}

/// Whether the rows reflect this head, and nothing is left to try again.
fn is_at(checkpoint: &Checkpoint, head: &Head) -> bool {
    checkpoint.position == head.position
        && checkpoint.hash == head.hash
        && checkpoint.behind == 0
        && checkpoint.attempts == 0
}
