//! Rows that belong to no room. A room's row is made before any of them and never deleted, so no
//! race makes one.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use roomlog_core::Result;

use crate::db::{Db, sql};

/// Keeps one statement well within the database's timeout.
const FEED_AT_ONCE: i64 = 250_000;

/// The planner would make a join of NOT EXISTS, and choose its order.
const NO_ROW: &str =
    "(SELECT h.room FROM roomlog_rooms h WHERE h.part = $1 AND h.room = t.room) IS NULL";

/// A room that has rows in a partition that the database does not have.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct StrayRoom {
    /// None if only records are there.
    pub name: Option<String>,
    /// That partition.
    pub part: i64,
}

pub(super) async fn orphans(db: &Db, part: i64, ids: RangeInclusive<i64>) -> Result<BTreeSet<i64>> {
    let mut found = BTreeSet::new();
    let mut tables = vec!["roomlog_records", "roomlog_personal"];
    if db.has_segments().await? {
        tables.push("roomlog_segments");
    }
    for table in tables {
        found.extend(in_table(db, table, part, &ids).await?);
    }
    found.extend(in_feed(db, part, &ids).await?);
    Ok(found)
}

/// Steps from room to room along the table's key, and reads none of the rows between.
async fn in_table(db: &Db, table: &str, part: i64, ids: &RangeInclusive<i64>) -> Result<Vec<i64>> {
    let query = sql(format!(
        "WITH RECURSIVE t (room) AS (
            SELECT min(room) FROM {table} WHERE part = $1 AND room >= $2
            UNION ALL
            SELECT (SELECT min(r.room) FROM {table} r WHERE r.part = $1 AND r.room > t.room)
            FROM t WHERE t.room < $3
         )
         SELECT room FROM t WHERE room <= $3 AND {NO_ROW}"
    ));
    let query = query.bind(part).bind(*ids.start()).bind(*ids.end());
    let rows: Vec<(i64,)> = db.read(query).await?;
    Ok(rows.into_iter().map(|(room,)| room).collect())
}

/// The feed has no index by room, so this goes through all of the partition's.
async fn in_feed(db: &Db, part: i64, ids: &RangeInclusive<i64>) -> Result<Vec<i64>> {
    let mut found = Vec::new();
    let mut next = Some(i64::MIN);
    while let Some(first) = next {
        let boundary = sql(
            "SELECT feed FROM roomlog_feed WHERE part = $1 AND feed >= $2
             ORDER BY feed LIMIT 1 OFFSET $3",
        );
        let boundary = boundary.bind(part).bind(first).bind(FEED_AT_ONCE);
        next = db.read_first::<(i64,)>(boundary).await?.map(|(feed,)| feed);

        let query = sql(format!(
            "SELECT room FROM (
                SELECT DISTINCT room
                FROM roomlog_feed WHERE part = $1 AND room BETWEEN $2 AND $3
                    AND feed BETWEEN $4 AND $5
                {{postgres: OFFSET 0}}
             ) AS t WHERE {NO_ROW}"
        ))
        .bind(part)
        .bind(*ids.start())
        .bind(*ids.end())
        .bind(first)
        .bind(next.unwrap_or(i64::MAX));
        let rows: Vec<(i64,)> = db.read(query).await?;
        found.extend(rows.into_iter().map(|(room,)| room));
    }
    Ok(found)
}

pub(super) async fn strays(db: &Db, partitions: u16, limit: usize) -> Result<Vec<StrayRoom>> {
    let of_segments = if db.has_segments().await? {
        "UNION SELECT part, room FROM roomlog_segments WHERE part < 0
         UNION SELECT part, room FROM roomlog_segments WHERE part >= $1"
    } else {
        ""
    };
    let query = sql(format!(
        "SELECT h.name, t.part FROM (
            SELECT part, room FROM roomlog_rooms WHERE part < 0
            UNION SELECT part, room FROM roomlog_rooms WHERE part >= $1
            UNION SELECT part, room FROM roomlog_records WHERE part < 0
            UNION SELECT part, room FROM roomlog_records WHERE part >= $1
            {of_segments}
         ) AS t
         {{optional roomlog_rooms h ON h.part = t.part AND h.room = t.room}}
         LIMIT $2"
    ));
    db.read(query.bind(i64::from(partitions)).bind(limit)).await
}
