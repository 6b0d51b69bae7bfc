//! How a journal's records must follow one another in commits and branches. No hash shows that they
//! do.

use std::sync::Arc;

use roomlog_core::{At, CHECKOUT, Head, Record, RequestDigest, Room, Tree};

pub(crate) struct OrderChecker {
    tree: Tree,
    /// None between commits.
    open: Option<PartialCommit>,
    /// A bit for each position: whether it ends a commit, and so may be checked out.
    commit_ends: Vec<u64>,
}

struct PartialCommit {
    next_index: u32,
    size: u32,
    command: String,
    request: RequestDigest,
}

impl OrderChecker {
    pub fn new(room: Arc<Room>) -> Self {
        let tree = Tree::new(&Head::empty(room), []).expect("an empty room has a tree");
        Self {
            tree,
            open: None,
            commit_ends: vec![1],
        }
    }

    pub fn head(&self) -> At {
        self.tree.head()
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// Checks the record at the next position.
    pub fn check(&self, record: &Record) -> Result<(), &'static str> {
        self.check_commit(record)?;
        self.check_address(record)
    }

    /// Takes a record that has passed.
    pub fn follow(&mut self, record: &Record) {
        self.tree.extend(std::slice::from_ref(record));

        let word = (record.position / 64) as usize;
        self.commit_ends.resize(word + 1, 0);
        if record.ends_commit() {
            self.commit_ends[word] |= 1 << (record.position % 64);
            self.open = None;
        } else {
            self.open = Some(PartialCommit {
                next_index: record.commit_index + 1,
                size: record.commit_size,
                command: record.command.to_string(),
                request: record.request,
            });
        }
    }

    /// Checks that a journal can end here.
    pub fn check_end(&self) -> Result<(), &'static str> {
        require(self.open.is_none(), "the last commit is cut short")
    }

    fn check_commit(&self, record: &Record) -> Result<(), &'static str> {
        require(
            record.commit_index < record.commit_size,
            "the record lies outside its commit",
        )?;
        let Some(open) = &self.open else {
            return require(record.commit_index == 0, "the record's commit has no start");
        };
        require(
            record.commit_index == open.next_index,
            "the commit before the record is cut short",
        )?;

        let is_same_commit = record.commit_size == open.size
            && record.command == open.command
            && record.request == open.request;
        require(
            is_same_commit,
            "the record has another size, command or request than the rest of its commit",
        )
    }

    fn check_address(&self, record: &Record) -> Result<(), &'static str> {
        if record.kind == CHECKOUT {
            return self.check_checkout(record);
        }
        let head = self.tree.head();
        require(
            record.at == head.with_seq(head.seq + 1),
            "the record's branch or seq is out of order",
        )
    }

    fn check_checkout(&self, record: &Record) -> Result<(), &'static str> {
        let target = match record.checkout() {
            Some(checkout) if record.version == 1 && record.entities.is_empty() => checkout.to,
            _ => return Err("the checkout is malformed"),
        };
        require(
            record.commit_index == 0,
            "the checkout is not first in its commit",
        )?;
        require(
            self.tree.check(target).is_ok(),
            "the checkout's target does not exist",
        )?;
        require(
            self.ends_commit(self.tree.position(target)),
            "the checkout's target is inside a commit",
        )?;

        let next_branch = self.tree.head().branch + 1;
        require(
            record.at.branch == next_branch && record.at.seq == target.seq,
            "the checkout does not open the next branch at its target",
        )
    }

    fn ends_commit(&self, position: u64) -> bool {
        let word = self.commit_ends[(position / 64) as usize];
        word & (1 << (position % 64)) != 0
    }
}

pub(crate) fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}
