//! How workers and followers learn which rooms have changed.
//!
//! Each partition has a feed: a numbered entry for each append, which names its room.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use roomlog_core::{Result, RoomKey, Time};
use tokio::sync::watch;

use super::entries::{self, Changes, Cursor};
use super::hints::{Hints, Listening};
use super::watch::{FeedReader, RoomWatch};
use crate::db::Db;

/// Says which rooms changed: for certain by each partition's feed, and sooner by hints.
#[derive(Clone, Debug)]
pub struct Feed {
    db: Db,
    hints: Hints,
    /// What turns hints into wakes of single rooms, while any is followed.
    reader: Arc<Mutex<Weak<FeedReader>>>,
}

impl Feed {
    pub(crate) fn start(db: &Db) -> Self {
        Self {
            db: db.clone(),
            hints: Hints::start(db),
            reader: Arc::default(),
        }
    }

    /// The end of every partition's feed, by partition.
    pub async fn ends(&self) -> Result<Vec<Cursor>> {
        entries::ends(&self.db).await
    }

    /// The rooms in the next `appends` appends after `cursor`.
    ///
    /// None if the cursor belongs to another history, as after a restore, or the feed has been
    /// trimmed past it. The reader must then look at every room.
    pub async fn changes(
        &self,
        part: i64,
        cursor: Cursor,
        appends: u32,
    ) -> Result<Option<Changes>> {
        entries::changes(&self.db, part, cursor, appends).await
    }

    /// The cartridges of the rooms that were appended to between two places.
    pub async fn cartridges(
        &self,
        part: i64,
        after: Cursor,
        until: Cursor,
    ) -> Result<BTreeSet<String>> {
        entries::cartridges(&self.db, part, after, until).await
    }

    /// Deletes some of the entries that are before `keep`, and older than `keep_since`. Returns how
    /// many: call it until that is 0. Older binaries must have been shut out.
    pub async fn trim(&self, part: i64, keep: Cursor, keep_since: Time) -> Result<u64> {
        entries::trim(&self.db, part, keep, keep_since).await
    }

    /// Has this process's workers take a step, as an append does.
    pub fn wake_workers(&self) {
        self.hints.any.send_replace(());
    }

    /// Changes when something has been appended. It is only a hint: poll as well.
    pub fn appended(&self) -> watch::Receiver<()> {
        self.hints.any.subscribe()
    }

    /// Changes when this process has appended something, and at no other time.
    pub fn appended_here(&self) -> watch::Receiver<()> {
        self.hints.own.subscribe()
    }

    /// Starts listening for other processes' appends, unless this store is already.
    pub fn listen(&self) -> Arc<Listening> {
        self.hints.listen(&self.db)
    }

    /// Tells this process and others that something has been appended.
    pub(crate) fn announce(&self) {
        self.hints.appended();
    }

    /// Watches a room. Read its head afterwards: every change past that is told. `poll` bounds the
    /// delay.
    pub(crate) fn watch(&self, room: RoomKey, poll: Duration) -> RoomWatch {
        let mut shared = self
            .reader
            .lock()
            .expect("nothing panics with the feed reader locked");
        let reader = shared
            .upgrade()
            .unwrap_or_else(|| Arc::new(FeedReader::start(&self.db, &self.hints, poll)));
        *shared = Arc::downgrade(&reader);
        drop(shared);
        RoomWatch::new(reader, room, poll)
    }
}
