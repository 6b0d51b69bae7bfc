//! Deleting what dropped builds left, a few rooms at a time.

use std::time::Duration;

use roomlog_core::Result;
use roomlog_event_store::db::{Db, sql};
use roomlog_event_store::joins::partitions;
use tokio::time::Instant;

/// One statement deletes this many rows, and the rest of the last one's room.
const PURGE_ROWS: usize = 4096;

/// A dropped build that still has rows in a partition.
#[derive(sqlx::FromRow)]
struct Leftover {
    part: i64,
    build: i64,
}

/// Stops after about `time`. Returns whether it finished.
pub(crate) async fn purge(db: &Db, time: Duration) -> Result<bool> {
    let started = Instant::now();
    // Each table goes by its own contents, so that two purges at once leave nothing behind.
    for table in ["roomlog_rows", "roomlog_checkpoints"] {
        for leftover in leftovers(db, table).await? {
            while delete_first_rooms(db, table, &leftover).await? > 0 {
                if started.elapsed() >= time {
                    return Ok(false);
                }
            }
        }
    }
    Ok(true)
}

async fn leftovers(db: &Db, table: &str) -> Result<Vec<Leftover>> {
    let query = sql(format!(
        "SELECT {part} AS part, b.build
         FROM roomlog_builds b, {all_partitions}
         WHERE b.state = 'dropped' AND (
            SELECT room FROM {table} t WHERE t.part = {part} AND t.build = b.build
            ORDER BY room LIMIT 1
         ) IS NOT NULL",
        all_partitions = partitions::all(),
        part = partitions::PART,
    ));
    db.read(query).await
}

/// Returns the number of rows.
async fn delete_first_rooms(db: &Db, table: &str, leftover: &Leftover) -> Result<u64> {
    let delete = sql(format!(
        "DELETE FROM {table}
         WHERE part = $1 AND build = $2 AND room <= (SELECT max(room) FROM (
            SELECT room FROM {table} WHERE part = $1 AND build = $2
            ORDER BY room LIMIT $3) AS first)"
    ))
    .bind(leftover.part)
    .bind(leftover.build)
    .bind(PURGE_ROWS);
    db.execute(delete).await
}
