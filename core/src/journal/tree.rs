//! A room's branches, and how an address maps to a position in its journal.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::address::At;
use super::head::Head;
use super::record::{CHECKOUT, Record};
use super::room::Room;
use crate::error::{Error, Result};

/// Journal positions `first` to `last` of a room.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// The room.
    pub room: Arc<Room>,
    /// The first position.
    pub first: u64,
    /// The last position; below `first` in an empty span.
    pub last: u64,
}

impl Span {
    /// The number of records.
    pub fn count(&self) -> u64 {
        (self.last + 1).saturating_sub(self.first)
    }
}

/// One branch: a contiguous range of the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    /// What was checked out to open it, as the checkout named it. Branch 1 has none.
    pub parent: Option<At>,
    /// The position of that checkout record; 0 for branch 1.
    pub opened: u64,
}

impl Branch {
    /// The seq that it starts from.
    pub fn base(&self) -> u64 {
        self.parent.map_or(0, |parent| parent.seq)
    }
}

/// A room's branches, up to one head. All arithmetic between addresses and journal positions is
/// here.
#[derive(Clone, Debug)]
pub struct Tree {
    room: Arc<Room>,
    branches: Vec<Branch>,
    end: u64,
}

impl Tree {
    /// Builds the tree from a room's checkouts (position and target), checking that they fit
    /// `head`.
    pub fn new(head: &Head, checkouts: impl IntoIterator<Item = (u64, At)>) -> Result<Self> {
        let room = &head.room;
        let first_branch = Branch {
            parent: None,
            opened: 0,
        };
        let mut tree = Self {
            room: room.clone(),
            branches: vec![first_branch],
            end: 0,
        };

        for (position, to) in checkouts {
            let in_order = tree.end < position && position <= head.position;
            tree.end = position.saturating_sub(1);
            if !in_order || tree.check(to).is_err() {
                return Err(room.damaged(position, "the checkout has no valid target"));
            }
            tree.open(position, to);
        }

        tree.end = head.position;
        if tree.head() != head.at {
            let cause = "the room's head does not match its checkouts";
            return Err(room.damaged(head.position, cause));
        }
        Ok(tree)
    }

    fn open(&mut self, position: u64, to: At) {
        self.branches.push(Branch {
            parent: Some(to),
            opened: position,
        });
        self.end = position;
    }

    /// Follows records that were appended after the tree's head.
    pub fn extend(&mut self, records: &[Record]) {
        for record in records {
            match record.checkout() {
                Some(checkout) => self.open(record.position, checkout.to),
                None => self.end = record.position,
            }
            debug_assert!(record.kind != CHECKOUT || self.head() == record.at);
        }
    }

    /// The room.
    pub fn room(&self) -> &Arc<Room> {
        &self.room
    }

    /// Every branch; branch `n` is at index `n - 1`.
    pub fn branches(&self) -> &[Branch] {
        &self.branches
    }

    /// The current branch's last event.
    pub fn head(&self) -> At {
        self.tip(self.branches.len() as u32)
    }

    /// The last event of a branch that exists.
    pub fn tip(&self, branch: u32) -> At {
        let next_branch = self.branches.get(branch as usize);
        let last_position = match next_branch {
            Some(next) => next.opened - 1,
            None => self.end,
        };
        let own = self.branch(branch);
        At {
            branch,
            seq: own.base() + last_position - own.opened,
        }
    }

    fn branch(&self, number: u32) -> &Branch {
        &self.branches[number as usize - 1]
    }

    /// Refuses an address on no branch, or past its branch's head. The methods below take only
    /// addresses that pass.
    pub fn check(&self, at: At) -> Result<()> {
        let fault = if at.branch == 0 || at.branch as usize > self.branches.len() {
            format!("its last branch is {}", self.branches.len())
        } else if at.seq > self.tip(at.branch).seq {
            format!("that is past the branch's head, {}", self.tip(at.branch))
        } else {
            return Ok(());
        };
        Err(Error::invalid(format_args!(
            "{} has no position {at}: {fault}",
            self.room
        )))
    }

    /// The branches that hold the events of `at`'s lineage, newest first, each with its last event
    /// on the lineage.
    pub fn ancestry(&self, at: At) -> impl Iterator<Item = At> + '_ {
        let parent = |at: &At| {
            let parent = self.branch(at.branch).parent?;
            Some(parent.with_seq(parent.seq.min(at.seq)))
        };
        std::iter::successors(Some(at), parent).filter(|at| at.seq > self.branch(at.branch).base())
    }

    /// The same event, addressed on the branch that it was written to.
    pub fn original(&self, at: At) -> At {
        self.ancestry(at).next().unwrap_or(At::START)
    }

    /// The journal position of an event; 0 for the start.
    pub fn position(&self, at: At) -> u64 {
        let at = self.original(at);
        let branch = self.branch(at.branch);
        branch.opened + at.seq - branch.base()
    }

    /// Whether the event `earlier`, by its original address, is on the lineage of `at`.
    pub fn leads_to(&self, earlier: At, at: At) -> bool {
        earlier.seq <= at.seq && self.original(at.with_seq(earlier.seq)) == earlier
    }

    /// The number of events that the lineages of two addresses have in common.
    pub fn shared_events(&self, one: At, other: At) -> u64 {
        let other_ends: BTreeMap<u32, u64> = self
            .ancestry(other)
            .map(|end| (end.branch, end.seq))
            .collect();
        let on_both = |end: At| Some(end.seq.min(*other_ends.get(&end.branch)?));
        self.ancestry(one).find_map(on_both).unwrap_or(0)
    }

    /// The ranges of the journal that hold the lineage of `at` after its first `skip` events,
    /// oldest first.
    pub fn lineage(&self, at: At, skip: u64) -> Vec<Span> {
        let mut spans = Vec::new();
        for end in self.ancestry(at).take_while(|end| end.seq > skip) {
            let base = self.branch(end.branch).base();
            let events = end.seq - skip.max(base);
            let last = self.position(end);
            spans.push(Span {
                room: self.room.clone(),
                first: last + 1 - events,
                last,
            });
        }
        spans.reverse();
        spans
    }
}
