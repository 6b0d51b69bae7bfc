//! How a journal's records must follow one another in commits and branches. No hash shows that they do.

use std::sync::Arc;

use roomlog_core::{At, CHECKOUT, Head, Record, RequestDigest, Room, Tree};

pub(crate) struct Order {
    tree: Tree,
    /// None between commits.
    open: Option<OpenCommit>,
    /// A bit for each position: whether it ends a commit, and so may be checked out.
    commit_ends: Vec<u64>,
}

struct OpenCommit {
    next_index: u32,
    size: u32,
    command: String,
    request: RequestDigest,
}

impl Order {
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
        self.commit_ends[word] |= u64::from(record.ends_commit()) << (record.position % 64);
        self.open = (!record.ends_commit()).then(|| OpenCommit {
            next_index: record.commit_index + 1,
            size: record.commit_size,
            command: record.command.to_string(),
            request: record.request,
        });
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
        require(
            (record.commit_size, &*record.command, record.request)
                == (open.size, &*open.command, open.request),
            "the record has another size, command or request than the rest of its commit",
        )
    }

    fn check_address(&self, record: &Record) -> Result<(), &'static str> {
        let head = self.tree.head();
        if record.kind != CHECKOUT {
            return require(
                record.at == head.with_seq(head.seq + 1),
                "the record's branch or seq is out of order",
            );
        }
        let checkout = record
            .checkout()
            .filter(|_| record.version == 1 && record.entities.is_empty());
        let to = checkout.ok_or("the checkout is malformed")?.to;
        require(
            record.commit_index == 0,
            "the checkout is not first in its commit",
        )?;
        require(
            self.tree.check(to).is_ok(),
            "the checkout's target does not exist",
        )?;
        let target = self.tree.position(to);
        let ends_commit = self.commit_ends[(target / 64) as usize] >> (target % 64) & 1 == 1;
        require(ends_commit, "the checkout's target is inside a commit")?;
        require(
            (record.at.branch, record.at.seq) == (head.branch + 1, to.seq),
            "the checkout does not open the next branch at its target",
        )
    }
}

pub(crate) fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}
