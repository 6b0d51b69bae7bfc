//! A room's row, as verification reads it.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::sync::Arc;

use roomlog_core::{Hash, Result, Room, RoomKey, Time};
use roomlog_event_store::{RawRoom, RoomStatus, Store};

use super::prefix::{AnchoredTexts, HashAtPosition, Prefix};
use super::report::Problem;

/// Enough that tiny rooms fill pages of records together.
const ROOMS_AT_ONCE: usize = 1000;

/// A row of the rooms table, live, a marker or deleted, with no value narrowed or taken on trust.
#[derive(Clone, Debug)]
pub(super) struct RoomRow {
    pub room: Arc<Room>,
    pub epoch: i64,
    /// None if it is malformed.
    status: Option<RoomStatus>,
    pub end: JournalEnd,
    /// The position up to which its segments go.
    pub sealed: i64,
    /// The sum of their lengths.
    pub sealed_count: i64,
    /// The least position that has a row, at the same instant as the rest.
    pub least_position: Option<i64>,
    /// The greatest.
    pub greatest_position: Option<i64>,
    /// The number of rows, on SQLite, which can hold one at a position between two whole ones.
    pub record_count: Option<i64>,
    pub next_due: Option<Time>,
}

/// What a row says of its journal.
#[derive(Clone, Debug)]
pub(super) struct JournalEnd {
    pub position: i64,
    pub branch: i64,
    pub seq: i64,
    pub hash: Hash,
    pub time: i64,
    pub types: String,
}

impl JournalEnd {
    /// The first column that is not as in `truth`.
    pub fn differs_from(&self, truth: &Self) -> Option<&'static str> {
        // An empty room's time is when it was created, which no record holds.
        let has_records = truth.position != 0;
        if self.position != truth.position {
            Some("position")
        } else if self.hash != truth.hash {
            Some("hash")
        } else if self.branch != truth.branch || self.seq != truth.seq {
            Some("branch or seq")
        } else if has_records && self.time != truth.time {
            Some("time")
        } else if self.types != truth.types {
            Some("list of types")
        } else {
            None
        }
    }
}

impl RoomRow {
    /// The first rows of a partition that have these ids, by id.
    pub async fn page(store: &Store, part: i64, ids: RangeInclusive<i64>) -> Result<Vec<Self>> {
        let rooms = store.inspector().rooms(part, ids, ROOMS_AT_ONCE).await?;
        Ok(rooms.into_iter().map(|raw| Self::new(part, raw)).collect())
    }

    fn new(part: i64, raw: RawRoom) -> Self {
        Self {
            status: raw.status(),
            room: Arc::new(Room {
                key: RoomKey { part, id: raw.id },
                name: raw.name.into(),
                cartridge: raw.cartridge.into(),
            }),
            epoch: raw.epoch,
            end: JournalEnd {
                position: raw.position,
                branch: raw.branch,
                seq: raw.seq,
                hash: Hash::from_stored(&raw.hash),
                time: raw.time,
                types: raw.types,
            },
            sealed: raw.sealed.unwrap_or(0),
            sealed_count: raw.sealed_count.unwrap_or(0),
            least_position: raw.least_position,
            greatest_position: raw.greatest_position,
            record_count: raw.record_count,
            next_due: raw.next_due.map(Time::from_micros),
        }
    }

    pub async fn find(store: &Store, key: RoomKey) -> Result<Option<Self>> {
        Ok(Self::page(store, key.part, key.id..=key.id).await?.pop())
    }

    pub fn id(&self) -> i64 {
        self.room.key.id
    }

    pub fn is_marker(&self) -> bool {
        self.status == Some(RoomStatus::Archived)
    }

    pub fn is_deleted(&self) -> bool {
        self.status == Some(RoomStatus::Deleted)
    }

    /// The number of records that it claims.
    pub fn records(&self) -> u64 {
        self.end.position.try_into().unwrap_or(0)
    }

    /// The head that it claims.
    pub fn link(&self) -> HashAtPosition {
        HashAtPosition {
            position: self.records(),
            hash: self.end.hash,
        }
    }

    pub fn problem(&self, position: Option<u64>, cause: impl Display) -> Problem {
        Problem::new(Some(&self.room.name), position, cause)
    }

    /// A problem that shows in the row alone, without reading a record.
    pub fn flaw(&self, store: &Store) -> Option<Problem> {
        if store.key(&self.room.name) != self.room.key {
            Some(self.problem(
                None,
                "the room's row is under a key that does not follow from its name",
            ))
        } else if self.end.position < 0 || self.status.is_none() {
            Some(self.problem(None, "the room's row is malformed"))
        } else {
            None
        }
    }
}

/// A live room, and what the anchor says of it.
pub(super) struct LiveRoom {
    pub row: RoomRow,
    pub anchored: Option<Prefix>,
}

impl LiveRoom {
    pub fn anchored_texts(&self) -> Option<&AnchoredTexts> {
        self.anchored.as_ref()?.texts.as_ref()
    }
}
