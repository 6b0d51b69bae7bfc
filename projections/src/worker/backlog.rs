//! What a build has left to do in each partition, as of one step.

use std::time::Duration;

use roomlog_core::{Result, RoomKey};
use roomlog_event_store::Cursor;
use roomlog_event_store::db::Db;

use crate::checkpoint::{self, PendingRetry};
use crate::cursors;

/// Parked rooms that one step looks at.
const RETRIES: usize = 1024;

pub(super) struct BuildBacklog<'a> {
    /// By partition.
    cursors: Vec<Cursor>,
    /// The feeds' ends, by partition.
    pub ends: &'a [Cursor],
    /// Soonest first.
    retries: Vec<PendingRetry>,
}

impl<'a> BuildBacklog<'a> {
    pub async fn read(db: &Db, set: i64, ends: &'a [Cursor]) -> Result<Self> {
        Ok(Self {
            cursors: cursors::load(db, set).await?,
            ends,
            retries: checkpoint::retries(db, set, RETRIES).await?,
        })
    }

    pub fn cursor(&self, part: i64) -> Cursor {
        self.cursors[part as usize]
    }

    pub fn end(&self, part: i64) -> Cursor {
        self.ends[part as usize]
    }

    pub fn advance(&mut self, part: i64, cursor: Cursor) {
        self.cursors[part as usize] = cursor;
    }

    /// The partition's parked rooms whose back-off has run out.
    pub fn due_rooms(&self, part: i64) -> Vec<RoomKey> {
        self.retries
            .iter()
            .filter(|retry| retry.room.part == part && retry.due_in.is_zero())
            .map(|retry| retry.room)
            .collect()
    }

    /// How long until the next parked room that is not due yet.
    pub fn next_retry(&self) -> Option<Duration> {
        self.retries
            .iter()
            .map(|retry| retry.due_in)
            .find(|due_in| !due_in.is_zero())
    }

    pub fn has_work(&self, part: i64) -> bool {
        self.cursor(part) != self.end(part) || !self.due_rooms(part).is_empty()
    }

    /// Like [`has_work`](Self::has_work), but appends past `goal` do not count.
    pub fn has_work_before(&self, part: i64, goal: Cursor) -> bool {
        let goal = goal.feed.min(self.end(part).feed);
        self.cursor(part).feed < goal || !self.due_rooms(part).is_empty()
    }

    /// Whether any partition's rooms have yet to be gone through for the first time.
    pub fn is_starting(&self) -> bool {
        let mut partitions = self.cursors.iter().zip(self.ends);
        partitions.any(|(cursor, end)| cursor.feed == 0 && end.feed > 0)
    }

    /// Whether every partition's cursor has reached its target.
    pub fn is_past(&self, targets: &[Cursor]) -> bool {
        self.cursors
            .iter()
            .zip(targets)
            .all(|(cursor, target)| cursor.feed >= target.feed)
    }
}
