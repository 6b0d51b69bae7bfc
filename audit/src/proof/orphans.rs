//! Rows that belong to no room. A room's row is made before any of them and never deleted, so no race makes one.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use roomlog_core::Result;
use roomlog_event_store::Store;
use roomlog_event_store::db::sql;

use super::Problem;
use super::report::PROBLEMS_LISTED;

/// Keeps one statement well within the database's timeout.
const FEED_AT_ONCE: i64 = 250_000;

/// The planner would make a join of NOT EXISTS, and choose its order.
const NO_ROW: &str =
    "(SELECT h.room FROM roomlog_rooms h WHERE h.part = $1 AND h.room = t.room) IS NULL";

/// Those of the ids that have records, personal texts or feed entries in the partition, but no row.
pub(super) async fn orphans(
    store: &Store,
    part: i64,
    ids: RangeInclusive<i64>,
) -> Result<BTreeSet<i64>> {
    let mut found = BTreeSet::new();
    let within = |text: String| sql(text).bind(part).bind(*ids.start()).bind(*ids.end());
    for table in ["roomlog_records", "roomlog_personal"] {
        // Steps from room to room along the key, and reads none of the rows between.
        let query = within(format!(
            "WITH RECURSIVE t (room) AS (
                SELECT min(room) FROM {table} WHERE part = $1 AND room >= $2
                UNION ALL
                SELECT (SELECT min(r.room) FROM {table} r WHERE r.part = $1 AND r.room > t.room) FROM t WHERE t.room < $3
             ) SELECT room FROM t WHERE room <= $3 AND {NO_ROW}"
        ));
        found.extend(
            store
                .db()
                .read::<(i64,)>(query)
                .await?
                .into_iter()
                .map(|(room,)| room),
        );
    }
    let mut first = Some(i64::MIN);
    while let Some(from) = first {
        let next = sql(
            "SELECT feed FROM roomlog_feed WHERE part = $1 AND feed >= $2 ORDER BY feed LIMIT 1 OFFSET $3",
        );
        first = store
            .db()
            .read_first::<(i64,)>(next.bind(part).bind(from).bind(FEED_AT_ONCE))
            .await?
            .map(|it| it.0);
        let query = within(format!(
            "SELECT room FROM (
                SELECT DISTINCT room FROM roomlog_feed WHERE part = $1 AND room BETWEEN $2 AND $3 AND feed BETWEEN $4 AND $5
                {{postgres: OFFSET 0}}
             ) AS t WHERE {NO_ROW}"
        ));
        let rooms = store
            .db()
            .read::<(i64,)>(query.bind(from).bind(first.unwrap_or(i64::MAX)))
            .await?;
        found.extend(rooms.into_iter().map(|(room,)| room));
    }
    Ok(found)
}

/// Rooms and records in partitions that the database does not have, which a search might still find.
pub(super) async fn strays(store: &Store) -> Result<Vec<Problem>> {
    let query = sql("SELECT h.name, t.part FROM (
            SELECT part, room FROM roomlog_rooms WHERE part < 0
            UNION SELECT part, room FROM roomlog_rooms WHERE part >= $1
            UNION SELECT part, room FROM roomlog_records WHERE part < 0
            UNION SELECT part, room FROM roomlog_records WHERE part >= $1
         ) AS t {optional roomlog_rooms h ON h.part = t.part AND h.room = t.room} LIMIT $2");
    let rows: Vec<(Option<String>, i64)> = store
        .db()
        .read(
            query
                .bind(i64::from(store.partitions()))
                .bind(PROBLEMS_LISTED),
        )
        .await?;
    let problem = |(name, part): (Option<String>, i64)| {
        Problem::new(
            name.as_deref(),
            None,
            format_args!("there are rows in partition {part}, which does not exist"),
        )
    };
    Ok(rows.into_iter().map(problem).collect())
}
