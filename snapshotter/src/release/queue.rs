//! The rooms that one worker will do next for one release.

use std::collections::{BTreeMap, BinaryHeap};

use roomlog_core::{Head, Result, RoomKey, Time};
use roomlog_event_store::{Cursor, Store};

use super::backlog;
use super::declaration::Release;

/// Rooms of one partition that are queued at once.
const ROOMS_A_PARTITION: usize = 8192;

#[derive(Debug, Default)]
pub(super) struct PendingRooms {
    /// Most recently active first.
    rooms: BinaryHeap<(Time, RoomKey)>,
    /// For each partition with nothing pending, the end of its feed at the time.
    settled: BTreeMap<i64, Cursor>,
    rounds: u32,
}

impl PendingRooms {
    pub fn is_empty(&self) -> bool {
        self.rooms.is_empty()
    }

    /// How many times it has been filled.
    pub fn rounds(&self) -> u32 {
        self.rounds
    }

    /// Forgets what it knows of the partitions.
    pub fn clear(&mut self) {
        self.rooms = BinaryHeap::new();
        self.settled.clear();
    }

    pub async fn refill(&mut self, store: &Store, release: &Release, parts: &[i64]) -> Result<()> {
        let feed_ends = store.feed().ends().await?;
        for &part in parts {
            let is_unchanged = self.settled.get(&part) == feed_ends.get(part as usize);
            if is_unchanged {
                continue;
            }

            let pending = backlog::pending(store.db(), release, part, ROOMS_A_PARTITION).await?;
            if pending.is_empty() {
                self.settled.insert(part, feed_ends[part as usize]);
            }
            self.rooms.extend(pending);
        }
        self.rounds += 1;
        Ok(())
    }

    pub fn take(&mut self, limit: usize) -> Vec<RoomKey> {
        let mut keys = Vec::new();
        while keys.len() < limit
            && let Some((_, key)) = self.rooms.pop()
        {
            keys.push(key);
        }
        keys
    }

    pub fn put_back(&mut self, head: &Head) {
        self.rooms.push((head.time, head.room.key));
    }
}
