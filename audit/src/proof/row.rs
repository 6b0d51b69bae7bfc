use std::ops::RangeInclusive;
use std::sync::Arc;

use roomlog_core::{Hash, Result, Room, RoomKey, Time};
use roomlog_event_store::Store;
use roomlog_event_store::db::sql;

use super::Problem;
use super::prefix::Link;

/// Enough that tiny rooms fill pages of records together.
const ROOMS_AT_ONCE: usize = 1000;

/// A row of the rooms table, live or a marker, with no value narrowed or taken on trust.
#[derive(Clone, Debug)]
pub(super) struct RoomRow {
    pub room: Arc<Room>,
    pub epoch: i64,
    pub archived: i64,
    pub end: End,
    /// The least and the greatest position in the records table, at the same instant as the rest.
    pub stored: Option<(i64, i64)>,
    /// The number of records, on SQLite, which can hold one at a position between two whole ones.
    pub counted: Option<i64>,
    pub next_due: Option<Time>,
}

/// What a row says of its journal.
#[derive(Clone, Debug)]
pub(super) struct End {
    pub position: i64,
    pub at: (i64, i64),
    pub hash: Hash,
    pub time: i64,
    pub types: String,
}

impl End {
    /// The first column that is not as in `truth`.
    pub fn differs_from(&self, truth: &Self) -> Option<&'static str> {
        let same = [
            ("position", self.position == truth.position),
            ("hash", self.hash == truth.hash),
            ("branch or seq", self.at == truth.at),
            // An empty room's time is when it was created, which no record holds.
            ("time", self.time == truth.time || truth.position == 0),
            ("list of types", self.types == truth.types),
        ];
        same.into_iter()
            .find(|(_, same)| !same)
            .map(|(column, _)| column)
    }
}

type Columns = (
    i64,
    String,
    String,
    i64,
    i64,
    i64,
    i64,
    i64,
    Vec<u8>,
    i64,
    String,
    Option<i64>,
    Option<i64>,
    Option<i64>,
    Option<i64>,
);

impl RoomRow {
    /// The first rows of a partition that have these ids, by id.
    pub async fn page(store: &Store, part: i64, ids: RangeInclusive<i64>) -> Result<Vec<Self>> {
        let query =
            sql("SELECT room, name, cartridge, epoch, archived, position, branch, seq, hash, time, types, next_due,
                {postgres: CAST(NULL AS BIGINT)}
                {sqlite: (SELECT count(*) FROM roomlog_records r WHERE r.part = $1 AND r.room = h.room)},
                (SELECT min(position) FROM roomlog_records r WHERE r.part = $1 AND r.room = h.room),
                (SELECT max(position) FROM roomlog_records r WHERE r.part = $1 AND r.room = h.room)
             FROM roomlog_rooms h WHERE part = $1 AND room BETWEEN $2 AND $3 ORDER BY room LIMIT $4");
        let rows: Vec<Columns> = store
            .db()
            .read(
                query
                    .bind(part)
                    .bind(*ids.start())
                    .bind(*ids.end())
                    .bind(ROOMS_AT_ONCE),
            )
            .await?;
        let row = |columns: Columns| {
            let (
                id,
                name,
                cartridge,
                epoch,
                archived,
                position,
                branch,
                seq,
                hash,
                time,
                types,
                due,
                counted,
                least,
                most,
            ) = columns;
            Self {
                room: Arc::new(Room {
                    key: RoomKey { part, id },
                    name: name.into(),
                    cartridge: cartridge.into(),
                }),
                epoch,
                archived,
                end: End {
                    position,
                    at: (branch, seq),
                    hash: Hash::from_stored(&hash),
                    time,
                    types,
                },
                stored: least.zip(most),
                counted,
                next_due: due.map(Time::from_micros),
            }
        };
        Ok(rows.into_iter().map(row).collect())
    }

    pub async fn find(store: &Store, key: RoomKey) -> Result<Option<Self>> {
        Ok(Self::page(store, key.part, key.id..=key.id).await?.pop())
    }

    pub fn is_marker(&self) -> bool {
        self.archived == 1
    }

    /// The number of records that it claims.
    pub fn records(&self) -> u64 {
        self.end.position.try_into().unwrap_or(0)
    }

    /// The head that it claims.
    pub fn link(&self) -> Link {
        Link {
            position: self.records(),
            hash: self.end.hash,
        }
    }

    pub fn problem(&self, position: Option<u64>, cause: impl std::fmt::Display) -> Problem {
        Problem::new(Some(&self.room.name), position, cause)
    }

    /// What shows without reading a record.
    pub fn flaw(&self, store: &Store) -> Option<Problem> {
        if store.key(&self.room.name) != self.room.key {
            Some(self.problem(
                None,
                "the room's row is under a key that does not follow from its name",
            ))
        } else if self.end.position < 0 || !matches!(self.archived, 0 | 1) {
            Some(self.problem(None, "the room's row is malformed"))
        } else {
            None
        }
    }
}
