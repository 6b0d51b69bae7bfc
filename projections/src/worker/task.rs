//! What one room needs of one projection. No I/O.

use roomlog_core::text::storable;
use roomlog_core::{At, Head, RoomKey, Span, Tree};

use crate::checkpoint::{Checkpoint, NewCheckpoint, Parked};
use crate::projection::Follows;
use crate::undo::{STRETCH, stretch_start};

/// Some of a room's records to project. They are counted from 1, along the lineage or along the
/// journal.
#[derive(Debug)]
pub(super) struct RoomTask {
    pub head: Head,
    /// The count at the head.
    pub total: u64,
    /// The records that `base` holds already.
    pub done: u64,
    /// The last record to project. It ends a commit.
    pub until: u64,
    pub base: Base,
    /// Whether the records may lie on several branches, and so need the tree. Else they are the
    /// journal's end.
    pub crosses_branches: bool,
    /// The end of the lineage that the stored rows hold, if a checkout has left it.
    left: Option<At>,
    /// See [`Checkpoint::undo_from`].
    undo_from: Option<u64>,
    tree: Option<Tree>,
    attempts: u32,
    parked: Option<Parked>,
}

/// The rows that a task starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Base {
    /// None, and none is stored.
    New,
    /// The stored ones.
    Stored,
    /// The stored ones, as they were at the start of a stretch.
    Rewound,
    /// None, since a checkout has gone back further than the stretches do.
    Undone,
    /// None. The stored ones are from another history, or are to be made again.
    Stale,
}

impl RoomTask {
    /// None if the room is up to date, or parked and not due. A checkout makes it due: it may undo
    /// the bad event.
    pub fn new(head: Head, follows: Follows, checkpoint: Option<&Checkpoint>) -> Option<Self> {
        let total = follows.count_at(&head);
        let mut task = Self {
            total,
            done: 0,
            until: total,
            base: Base::New,
            crosses_branches: follows == Follows::Timeline && head.at.branch > 1,
            left: None,
            undo_from: None,
            tree: None,
            attempts: 0,
            parked: None,
            head,
        };
        let Some(checkpoint) = checkpoint else {
            return Some(task);
        };
        if !checkpoint.same_history {
            task.base = Base::Stale;
            return Some(task);
        }

        let is_same_branch = checkpoint.branch == task.head.at.branch;
        if is_same_branch && !needs_work(checkpoint, &task.head) {
            return None;
        }
        task.undo_from = checkpoint.undo_from;
        if is_same_branch || follows == Follows::Journal {
            task.base = Base::Stored;
            task.done = checkpoint.done.min(total);
            task.attempts = checkpoint.attempts;
            task.crosses_branches &= checkpoint.behind > 0;
        } else {
            task.base = Base::Undone;
            task.left = Some(At {
                branch: checkpoint.branch,
                seq: checkpoint.done,
            });
        }
        Some(task)
    }

    /// After a checkout, this finds how much of the stored rows can stay.
    pub fn follow(&mut self, tree: Tree) {
        if let Some(left) = self.left {
            let fork = tree.shared_events(left, self.head.at);
            let start = stretch_start(fork);
            if fork == left.seq {
                self.base = Base::Stored;
                self.done = fork;
            } else if start > 0 && self.undo_from.is_some_and(|from| from <= start) {
                self.base = Base::Rewound;
                self.done = start;
            }
        }
        self.tree = Some(tree);
    }

    pub fn key(&self) -> RoomKey {
        self.head.room.key
    }

    /// The number of records to project.
    pub fn records(&self) -> u64 {
        self.until - self.done
    }

    /// Whether it takes the rows from one lineage to another, which readers must see all at once.
    pub fn is_refold(&self) -> bool {
        self.left.is_some() || self.base == Base::Stale
    }

    /// Whether it starts from no rows although the room has some stored.
    pub fn replaces_all_rows(&self) -> bool {
        matches!(self.base, Base::Undone | Base::Stale)
    }

    /// The number of records to undo and to project.
    pub fn distance(&self) -> u64 {
        let undone = self.left.map_or(0, |left| left.seq - self.done);
        undone + self.records()
    }

    /// The count after which the room's stored stretches do not hold; none if they all do.
    pub fn undo_stale_after(&self) -> Option<u64> {
        match self.base {
            _ if self.head.position <= STRETCH => None,
            Base::Stored if self.undo_from.is_some() => None,
            Base::Rewound => Some(self.done),
            _ => Some(0),
        }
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

    /// Cuts the task short, to end at `until`, and parks the room there.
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

    /// Gives up the stored rows, which could not be rewound.
    pub fn start_over(&mut self) {
        self.base = Base::Undone;
        self.done = 0;
    }

    /// Whether the room needs another task straight after this one.
    pub fn goes_on(&self) -> bool {
        self.until < self.total && self.parked.is_none()
    }

    pub fn into_checkpoint(self) -> NewCheckpoint {
        let undo_from = match (self.base, self.undo_from) {
            (Base::Stored | Base::Rewound, Some(from)) => from,
            _ => self.done.next_multiple_of(STRETCH),
        };
        NewCheckpoint {
            head: self.head,
            done: self.until,
            behind: self.total - self.until,
            parked: self.parked,
            undo_from,
        }
    }
}

/// Whether the rows are short of this head, or have a retry due.
fn needs_work(checkpoint: &Checkpoint, head: &Head) -> bool {
    let is_at_head = checkpoint.position == head.position
        && checkpoint.hash == head.hash
        && checkpoint.behind == 0;
    match checkpoint.retry_in {
        Some(wait) => wait.is_zero(),
        None => !is_at_head,
    }
}
