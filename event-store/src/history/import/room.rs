//! One room during an import: its lines become commits.

use roomlog_core::{
    Append, Cartridge, Error, Hash, Head, Receipt, Refusal, Result, Room, migration,
};

use super::closed::ClosedCommits;
use super::commit_lines::{CommitLines, compare};
use super::new_commit::NewCommit;
use super::state::LazyState;
use crate::history::line::Line;
use crate::history::reader::NumberedLine;
use crate::store::Store;

pub(super) struct ImportedRoom {
    /// The head after every closed commit, stored or not.
    head: Head,
    was_empty: bool,
    open: Option<OpenCommit>,
    /// The state after the open commit.
    state: LazyState,
    last_link: Link,
}

struct OpenCommit {
    lines: CommitLines,
    body: Body,
}

enum Body {
    New(NewCommit),
    /// The room has this command already. Its lines are only compared.
    Known(Receipt),
}

impl ImportedRoom {
    pub fn new(cartridge: Cartridge, head: Head) -> Self {
        Self {
            was_empty: head.position == 0,
            head,
            open: None,
            state: LazyState::new(cartridge),
            last_link: Link::default(),
        }
    }

    pub fn room(&self) -> &Room {
        &self.head.room
    }

    /// Whether it had no records before the import.
    pub fn was_empty(&self) -> bool {
        self.was_empty
    }

    pub fn has_other_commit_open(&self, command: &str) -> bool {
        self.open
            .as_ref()
            .is_some_and(|open| open.lines.command() != command)
    }

    /// Adds a line to the open commit, or opens one with it. Returns whether the commit is known to
    /// end there.
    pub async fn add(
        &mut self,
        numbered: NumberedLine,
        store: &Store,
        closed: &mut ClosedCommits<'_>,
    ) -> Result<bool> {
        let open = match self.open {
            Some(ref mut open) => open,
            None => {
                let open = self.begin(&numbered, store, closed).await?;
                self.open.insert(open)
            }
        };
        let NumberedLine { number, line, .. } = numbered;
        open.lines.add(number, &line);
        let ends_commit = line.command.is_none() || open.lines.has_stated_size();
        let previous_link = self.last_link;
        self.last_link = Link::of(&line);

        let commit = match &mut open.body {
            Body::New(commit) => commit,
            Body::Known(receipt) => {
                previous_link.check_next(&self.head.room, &line)?;
                open.lines.check_not_longer(receipt)?;
                return Ok(ends_commit);
            }
        };

        let sender = closed.sender();
        if let Some(to) = line.checkout {
            if !commit.records().is_empty() {
                return Err(Error::invalid(
                    "a checkout must be the first record of its commit",
                ));
            }
            let (target, state) = self.state.check_out(store, sender, &self.head, to).await?;
            commit.add_checkout(line, target, state, store.now())?;
        } else {
            let so_far = commit.records();
            let state = self.state.load(store, sender, &self.head, so_far).await?;
            commit.add_event(line, state, store.now())?;
        }
        Ok(ends_commit)
    }

    async fn begin(
        &mut self,
        first: &NumberedLine,
        store: &Store,
        closed: &mut ClosedCommits<'_>,
    ) -> Result<OpenCommit> {
        let body = match closed.receipt(self.room().key, &first.command) {
            Some(receipt) => Body::Known(receipt),
            None => {
                if !first.line.is_copy() {
                    self.migrate(&first.line, store, closed).await?;
                }
                Body::New(NewCommit::new(&first.command, store.limits())?)
            }
        };
        let lines = CommitLines::new(first.command.clone());
        Ok(OpenCommit { lines, body })
    }

    /// Adds the commit that brings the room up to this binary's rules, if it needs one before
    /// `line`.
    async fn migrate(
        &mut self,
        line: &Line<'_>,
        store: &Store,
        closed: &mut ClosedCommits<'_>,
    ) -> Result<()> {
        let sender = closed.sender();
        let state = self.state.load(store, sender, &self.head, &[]).await?;
        let time = line.time.unwrap_or_else(|| store.now());
        if let Some(append) = migration(&self.head, state, time, store.limits())? {
            self.advance(append, closed);
        }
        Ok(())
    }

    /// Closes the open commit, if there is one. A refusal names its line.
    pub fn close(&mut self, closed: &mut ClosedCommits) -> Result<(), Refusal> {
        let Some(OpenCommit { lines, body }) = self.open.take() else {
            return Ok(());
        };
        lines.check_complete()?;

        match body {
            Body::Known(receipt) => {
                lines.check_against_receipt(&receipt)?;
                closed.skip(lines.count());
            }
            Body::New(commit) => {
                let placed = commit.after(&self.head, lines.request());
                let append = placed.map_err(|refusal| lines.at_first_line(refusal))?;
                lines.check_against_records(append.records())?;
                self.advance(append, closed);
            }
        }
        Ok(())
    }

    fn advance(&mut self, append: Append, closed: &mut ClosedCommits) {
        self.head = append.head().clone();
        self.state.note_closed(append.records());
        closed.add(append);
    }

    pub fn set_aside(&mut self) {
        self.state.set_aside();
    }
}

/// The position and hash that a line gave, or else those of the start.
#[derive(Clone, Copy, Default)]
struct Link {
    position: u64,
    hash: Hash,
}

impl Link {
    fn of(line: &Line) -> Self {
        match (line.position, line.hash) {
            (Some(position), Some(hash)) => Self { position, hash },
            _ => Self::default(),
        }
    }

    /// A stored commit is not built again, so its exported lines are checked against their own
    /// hashes.
    fn check_next(self, room: &Room, line: &Line) -> Result<(), Refusal> {
        if line.position != self.position.checked_add(1) {
            return Ok(());
        }
        let Some(record) = line.record() else {
            return Ok(());
        };
        compare("hash", line.hash, record.expected_hash(room, self.hash))
    }
}
