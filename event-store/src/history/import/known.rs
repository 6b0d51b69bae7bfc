use std::collections::HashMap;

use roomlog_core::{Receipt, Result, RoomKey};
use smol_str::SmolStr;

use crate::read::Journal;

/// A room, and the id of a command in it.
type CommandKey = (RoomKey, SmolStr);

/// The commits that the current chunk could repeat.
pub(super) struct KnownCommits<'a> {
    journal: &'a Journal,
    receipts: HashMap<CommandKey, Receipt>,
    /// The commits that the current chunk added. The next chunk's lookup may be too early to find
    /// them.
    added: Vec<(CommandKey, Receipt)>,
}

impl<'a> KnownCommits<'a> {
    pub fn new(journal: &'a Journal) -> Self {
        Self {
            journal,
            receipts: HashMap::new(),
            added: Vec::new(),
        }
    }

    /// Starts a chunk, by finding which of its commands are stored.
    pub async fn look_up(&mut self, commands: Vec<(RoomKey, &str)>) -> Result<()> {
        let stored = self.journal.receipts(commands).await?;
        self.receipts = stored
            .into_iter()
            .map(|stored| ((stored.room, stored.id), stored.receipt))
            .collect();
        self.receipts.extend(self.added.drain(..));
        Ok(())
    }

    pub fn add(&mut self, room: RoomKey, command: &SmolStr, receipt: Receipt) {
        let key = (room, command.clone());
        self.receipts.insert(key.clone(), receipt.clone());
        self.added.push((key, receipt));
    }

    pub fn receipt(&self, room: RoomKey, command: &SmolStr) -> Option<Receipt> {
        self.receipts.get(&(room, command.clone())).cloned()
    }
}
