//! What an import does with a commit once all of its lines have been read, which closes it.

use std::ops::AddAssign;

use roomlog_core::{Append, CHECKOUT, Cartridges, Receipt, Result, RoomKey};
use smol_str::SmolStr;

use super::known::KnownCommits;
use super::sender::Sender;
use crate::store::Store;

/// What an import did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Imported {
    /// Events added.
    pub events: u64,
    /// Checkouts added.
    pub checkouts: u64,
    /// Records that were stored already.
    pub skipped: u64,
}

impl AddAssign for Imported {
    fn add_assign(&mut self, other: Self) {
        self.events += other.events;
        self.checkouts += other.checkouts;
        self.skipped += other.skipped;
    }
}

/// Where commits go when they close: each is counted, and a new one is remembered and sent.
pub(super) struct ClosedCommits<'a> {
    totals: Imported,
    known: KnownCommits<'a>,
    sender: Sender<'a>,
}

impl<'a> ClosedCommits<'a> {
    pub fn new(store: &'a Store, cartridges: &'a Cartridges, may_seal: bool) -> Self {
        Self {
            totals: Imported::default(),
            known: KnownCommits::new(store.journal()),
            sender: Sender::new(store, cartridges, may_seal),
        }
    }

    /// Takes an append of one commit.
    pub fn add(&mut self, append: Append) {
        let first = &append.records()[0];
        let checkouts = u64::from(first.kind == CHECKOUT);
        self.totals.checkouts += checkouts;
        self.totals.events += append.records().len() as u64 - checkouts;

        let room = append.head().room.key;
        self.known.add(room, &first.command, append.receipt());
        self.sender.queue(append);
    }

    /// Counts the lines of a commit that was stored already.
    pub fn skip(&mut self, lines: usize) {
        self.totals.skipped += lines as u64;
    }

    /// False only if this import has not added the command.
    pub fn may_have_added(&self, room: RoomKey, command: &str) -> bool {
        self.known.may_have_added(room, command)
    }

    /// Readies [`receipt`](Self::receipt) for a chunk's commands.
    pub async fn look_up(&mut self, commands: Vec<(RoomKey, &str)>) -> Result<()> {
        self.known.look_up(commands).await
    }

    /// The result of a command that the room has already, from this import or from before it.
    pub fn receipt(&self, room: RoomKey, command: &SmolStr) -> Option<Receipt> {
        self.known.receipt(room, command)
    }

    pub fn sender(&mut self) -> &mut Sender<'a> {
        &mut self.sender
    }

    pub fn totals(&self) -> Imported {
        self.totals
    }
}
