//! Telling which of an import's commits are stored already, so that it can be run again.

use std::collections::HashMap;

use fastbloom::BloomFilter;
use roomlog_core::{Receipt, Result, RoomKey};
use smol_str::SmolStr;

use crate::read::Journal;

/// With a million commands, about one new one in 5,000 is looked up in vain.
const FILTER_BITS: usize = 32 << 20;
const FILTER_HASHES: u32 = 4;

/// A room, and the id of a command in it.
type CommandKey = (RoomKey, SmolStr);

/// The commits that the current chunk could repeat.
pub(super) struct KnownCommits<'a> {
    journal: &'a Journal,
    /// The commits from before the current chunk.
    receipts: HashMap<CommandKey, Receipt>,
    /// The commits that the current chunk added. The next chunk's lookup may be too early to find
    /// them.
    added: HashMap<CommandKey, Receipt>,
    /// All that the import has added.
    ever_added: BloomFilter,
}

impl<'a> KnownCommits<'a> {
    pub fn new(journal: &'a Journal) -> Self {
        Self {
            journal,
            receipts: HashMap::new(),
            added: HashMap::new(),
            ever_added: BloomFilter::with_num_bits(FILTER_BITS).hashes(FILTER_HASHES),
        }
    }

    /// Starts a chunk, by finding which of its commands are stored.
    pub async fn look_up(&mut self, commands: Vec<(RoomKey, &str)>) -> Result<()> {
        let stored = self.journal.receipts(commands).await?;
        std::mem::swap(&mut self.receipts, &mut self.added);
        self.added.clear();
        for stored in stored {
            let key = (stored.room, stored.id);
            self.receipts.insert(key, stored.receipt);
        }
        Ok(())
    }

    pub fn add(&mut self, room: RoomKey, command: &SmolStr, receipt: Receipt) {
        self.ever_added.insert(&(room, command.as_str()));
        self.added.insert((room, command.clone()), receipt);
    }

    pub fn may_have_added(&self, room: RoomKey, command: &str) -> bool {
        self.ever_added.contains(&(room, command))
    }

    pub fn receipt(&self, room: RoomKey, command: &SmolStr) -> Option<Receipt> {
        let key = (room, command.clone());
        let added = self.added.get(&key);
        added.or_else(|| self.receipts.get(&key)).cloned()
    }
}
