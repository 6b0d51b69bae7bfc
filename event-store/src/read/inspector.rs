//! What is stored, for those who check it: no value is narrowed or taken on trust.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use roomlog_core::{Head, Result, Span};

use super::orphans::{self, StrayRoom};
use super::sealed_indexes::{self, SealedIndexes};
use super::summaries::summaries;
use crate::db::{Db, sql};
use crate::rooms::RoomStatus;

/// A room's row, whatever its status, and the extent of its records at the same instant.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct RawRoom {
    /// The room's id.
    pub id: i64,
    /// Its name.
    pub name: String,
    /// Its cartridge's name.
    pub cartridge: String,
    /// Its epoch.
    pub epoch: i64,
    archived: i64,
    /// What the row gives as the position of the journal's last record.
    pub position: i64,
    /// Likewise, that record's branch.
    pub branch: i64,
    /// Its seq.
    pub seq: i64,
    /// Its hash.
    pub hash: Vec<u8>,
    /// Its time, in microseconds.
    pub time: i64,
    /// The event types and versions in the journal, in their stored form.
    pub types: String,
    /// When the earliest timer is due, in microseconds.
    pub next_due: Option<i64>,
    /// The number of its rows, on SQLite, which can hold one at a position between two whole ones.
    pub record_count: Option<i64>,
    /// The least position that has a row.
    pub least_position: Option<i64>,
    /// The greatest.
    pub greatest_position: Option<i64>,
    /// The greatest position in any of its segments.
    pub sealed: Option<i64>,
    /// The sum of their lengths.
    pub sealed_count: Option<i64>,
}

impl RawRoom {
    /// None if the row holds a value that roomlog never stores.
    pub fn status(&self) -> Option<RoomStatus> {
        RoomStatus::from_stored(self.archived)
    }
}

/// A personal text's row, and what its subject's erasures say at the same instant.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct RawText {
    /// Its room's id.
    pub room: i64,
    /// What stands for it in payloads.
    pub commitment: Vec<u8>,
    /// Whose it is.
    pub subject: String,
    /// The position of the record that brought it.
    pub position: i64,
    /// None once erased.
    pub salt: Option<Vec<u8>>,
    /// None once erased.
    pub value: Option<String>,
    /// Which of its subject's erasures is the first that can have taken it; 0 if it needs none.
    pub first_erasure: i64,
    /// 0 if SQLite holds the commitment as text, where no reader would find it.
    pub is_findable: i64,
    /// The time of its subject's latest finished erasure, in microseconds.
    pub erasure_time: Option<i64>,
}

/// The lengths are summed as floats, which no forged position makes overflow.
const OF_SEGMENTS: &str = "
    (SELECT max(s.last)
        FROM roomlog_segments s WHERE s.part = $1 AND s.room = h.room) AS sealed,
    (SELECT CAST({postgres: least}{sqlite: min}(
            coalesce(sum(abs(CAST(s.last AS FLOAT) - s.first) + 1), 0), 1e18) AS BIGINT)
        FROM roomlog_segments s WHERE s.part = $1 AND s.room = h.room) AS sealed_count";

/// Reads what verification checks, and what an archive's manifest describes.
#[derive(Clone, Debug)]
pub struct Inspector {
    db: Db,
    partitions: u16,
}

impl Inspector {
    pub(crate) fn new(db: &Db, partitions: u16) -> Self {
        Self {
            db: db.clone(),
            partitions,
        }
    }

    /// Up to `limit` rooms of a partition that have these ids, by id.
    pub async fn rooms(
        &self,
        part: i64,
        ids: RangeInclusive<i64>,
        limit: usize,
    ) -> Result<Vec<RawRoom>> {
        let of_segments = if self.db.has_segments().await? {
            OF_SEGMENTS
        } else {
            "CAST(NULL AS BIGINT) AS sealed, CAST(NULL AS BIGINT) AS sealed_count"
        };
        let query = sql(format!(
            "SELECT room AS id, name, cartridge, epoch, archived, position, branch, seq, hash, time,
                types, next_due, {of_segments},
                {{postgres: CAST(NULL AS BIGINT)}}
                {{sqlite: (SELECT count(*)
                    FROM roomlog_records r WHERE r.part = $1 AND r.room = h.room)}} AS record_count,
                (SELECT min(position)
                    FROM roomlog_records r WHERE r.part = $1 AND r.room = h.room) AS least_position,
                (SELECT max(position)
                    FROM roomlog_records r WHERE r.part = $1 AND r.room = h.room
                ) AS greatest_position
             FROM roomlog_rooms h WHERE part = $1 AND room BETWEEN $2 AND $3
             ORDER BY room LIMIT $4"
        ))
        .bind(part)
        .bind(*ids.start())
        .bind(*ids.end())
        .bind(limit);
        self.db.read(query).await
    }

    /// Up to `limit` texts of a partition's live rooms, by room id and commitment. They come after
    /// `after` in that order, and end with those of `last_room`.
    pub async fn texts(
        &self,
        part: i64,
        after: (i64, &[u8]),
        last_room: i64,
        limit: usize,
    ) -> Result<Vec<RawText>> {
        // Until the database is migrated, a text that arrived erased cannot be told from one that
        // was set to null.
        let is_migrated = self.db.schema_version() != 1;
        let first_erasure = if is_migrated {
            "p.first_erasure"
        } else {
            "CAST(0 AS BIGINT)"
        };
        let finished = if is_migrated {
            "e.finished = 1"
        } else {
            "true"
        };

        // One statement sees a text, its room and its erasures at one instant, even while the room
        // is being archived.
        let (after_room, after_commitment) = after;
        let query = sql(format!(
            "SELECT p.room, p.commitment, p.subject, p.position, p.salt, p.value,
                {first_erasure} AS first_erasure,
                CAST({{postgres: 1}}{{sqlite: typeof(p.commitment) = 'blob'}} AS BIGINT)
                    AS is_findable,
                (SELECT e.time
                    FROM roomlog_erasures e WHERE e.subject = p.subject AND {finished}
                    ORDER BY e.time DESC LIMIT 1
                ) AS erasure_time
             FROM roomlog_personal p
             WHERE p.part = $1 AND (p.room, p.commitment) > ($2, $3) AND p.room <= $4
                AND (SELECT archived FROM roomlog_rooms h WHERE h.part = $1 AND h.room = p.room) = 0
             ORDER BY p.room, p.commitment LIMIT $5"
        ))
        .bind(part)
        .bind(after_room)
        .bind(after_commitment)
        .bind(last_room)
        .bind(limit);
        self.db.read(query).await
    }

    /// Those of the ids that have records, personal texts or feed entries in the partition, but no
    /// room's row.
    pub async fn orphans(&self, part: i64, ids: RangeInclusive<i64>) -> Result<BTreeSet<i64>> {
        orphans::orphans(&self.db, part, ids).await
    }

    /// Up to `limit` rooms that have a row or records in a partition that the database does not
    /// have.
    pub async fn strays(&self, limit: usize) -> Result<Vec<StrayRoom>> {
        orphans::strays(&self.db, self.partitions, limit).await
    }

    /// What is wrong with the indexes of sealed records, by the room's id. The rooms are of one
    /// partition.
    pub async fn index_faults(
        &self,
        expected: Vec<SealedIndexes>,
    ) -> Result<BTreeMap<i64, &'static str>> {
        sealed_indexes::faults(&self.db, expected).await
    }

    /// Each version of its cartridge that has written to a room.
    pub async fn cartridge_versions(&self, head: &Head) -> Result<BTreeSet<String>> {
        let room = head.room.key;
        let query = sql("SELECT DISTINCT cartridge_version
             FROM roomlog_records WHERE part = $1 AND room = $2");
        let rows: Vec<(String,)> = self.db.read(query.bind(room.part).bind(room.id)).await?;
        let mut versions: BTreeSet<_> = rows.into_iter().map(|(version,)| version).collect();

        // Rows came first, since they may be sealed between the two looks.
        if self.db.has_segments().await? {
            let whole = Span {
                room: head.room.clone(),
                first: 1,
                last: head.position,
            };
            for (_, summary) in summaries(&self.db, &[whole]).await? {
                versions.extend(summary.cartridge_versions.into_iter().map(String::from));
            }
        }
        Ok(versions)
    }
}
