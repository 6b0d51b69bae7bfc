//! Finding the rooms that have records in rows.

use roomlog_core::{Result, RoomKey, Time};

use crate::db::{Db, sql};
use crate::segment::SEGMENT_RECORDS;

/// A room that has rows, live or not.
#[derive(Clone, Copy, Debug)]
pub(crate) struct UnsealedRoom {
    pub key: RoomKey,
    /// The position of its first row.
    pub first: u64,
    /// The time of the record that would fill a segment, if it has so many.
    pub filled_at: Option<Time>,
}

#[derive(sqlx::FromRow)]
struct UnsealedRow {
    room: i64,
    first: i64,
    filled_at: Option<i64>,
}

/// Up to `limit` rooms that have rows, by id, from `first_id` on. It steps from room to room along
/// the table's key, so rooms that are wholly sealed cost nothing.
pub(crate) async fn unsealed_rooms(
    db: &Db,
    part: i64,
    first_id: i64,
    limit: usize,
) -> Result<Vec<UnsealedRoom>> {
    let query = sql("WITH RECURSIVE hops (room, hop) AS (
            SELECT min(room), 1 FROM roomlog_records WHERE part = $1 AND room >= $2
            UNION ALL
            SELECT (
                SELECT min(r.room) FROM roomlog_records r WHERE r.part = $1 AND r.room > hops.room
            ), hop + 1
            FROM hops WHERE hops.room IS NOT NULL AND hop < $3
         )
         SELECT room, CAST(first AS BIGINT) AS first, (
            SELECT CAST(r.time AS BIGINT) FROM roomlog_records r
            WHERE r.part = $1 AND r.room = firsts.room AND r.position = firsts.first + $4
         ) AS filled_at
         FROM (
            SELECT room, (
                SELECT min(r.position) FROM roomlog_records r
                WHERE r.part = $1 AND r.room = hops.room
            ) AS first
            FROM hops WHERE room IS NOT NULL
            {postgres: OFFSET 0}
         ) AS firsts")
    .bind(part)
    .bind(first_id)
    .bind(limit)
    .bind(SEGMENT_RECORDS - 1);

    let mut rows: Vec<UnsealedRow> = db.read(query).await?;
    rows.sort_by_key(|row| row.room);
    let rooms = rows.into_iter().map(|row| UnsealedRoom {
        key: RoomKey { part, id: row.room },
        first: row.first.try_into().unwrap_or(0),
        filled_at: row.filled_at.map(Time::from_micros),
    });
    Ok(rooms.collect())
}
