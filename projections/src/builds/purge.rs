//! Deleting what dropped builds left, a few rooms at a time.

use std::time::Duration;

use roomlog_core::Result;
use roomlog_event_store::db::{Db, sql};
use roomlog_event_store::joins::partitions;
use tokio::time::Instant;

use super::catalog::{self, Build};

/// One statement deletes this many rows, and the rest that have the last one's next column.
const PURGE_ROWS: usize = 4096;

/// Each table with the column that follows the partition and the set in its key.
const TABLES: [(&str, &str); 6] = [
    ROWS,
    CHECKPOINTS,
    ("roomlog_undo", "room"),
    ("roomlog_part_changes", "serial"),
    ("roomlog_parts", "room"),
    ("roomlog_fold_undo", "start"),
];
const ROWS: (&str, &str) = ("roomlog_rows", "room");
const CHECKPOINTS: (&str, &str) = ("roomlog_checkpoints", "room");

/// A set that still has rows in a partition.
#[derive(sqlx::FromRow)]
struct Leftover {
    part: i64,
    build: i64,
}

/// Stops after about `time`. Returns whether it finished.
pub(crate) async fn purge(db: &Db, time: Duration) -> Result<bool> {
    let started = Instant::now();
    let dropped = sql("SELECT build FROM roomlog_builds WHERE state = 'dropped' LIMIT 1");
    if db.read_first::<(i64,)>(dropped).await?.is_none() {
        return Ok(true);
    }

    // Each table goes by its own contents, so that two purges at once leave nothing behind.
    for table in TABLES {
        for set in ["b.build", "-b.build"] {
            for leftover in leftovers(db, table, set).await? {
                while delete_first(db, table, &leftover).await? > 0 {
                    if started.elapsed() >= time {
                        return Ok(false);
                    }
                }
            }
        }
    }
    Ok(true)
}

/// Deletes the archived rooms' rows that a retired build read, unless another still does.
pub(super) async fn purge_kept_rows(db: &Db, retired: &Build) -> Result<()> {
    let set = retired.kept_rows();
    let builds = catalog::all(db).await?;
    if builds.iter().any(|build| build.kept_rows() == set) {
        return Ok(());
    }

    let parts = sql(format!(
        "SELECT {} FROM {}",
        partitions::PART,
        partitions::all()
    ));
    for (part,) in db.read::<(i64,)>(parts).await? {
        // The checkpoints first, since each says that its room's rows are whole.
        for table in [CHECKPOINTS, ROWS] {
            let leftover = Leftover { part, build: set };
            while delete_first(db, table, &leftover).await? > 0 {}
        }
    }
    Ok(())
}

async fn leftovers(db: &Db, (table, next): (&str, &str), set: &str) -> Result<Vec<Leftover>> {
    let query = sql(format!(
        "SELECT {part} AS part, {set} AS build
         FROM roomlog_builds b, {all_partitions}
         WHERE b.state = 'dropped' AND (
            SELECT {next} FROM {table} t {{by_key {table}}}
            WHERE t.part = {part} AND t.build = {set}
            ORDER BY {next} LIMIT 1
         ) IS NOT NULL",
        all_partitions = partitions::all(),
        part = partitions::PART,
    ));
    db.read(query).await
}

/// Returns the number of rows.
async fn delete_first(db: &Db, (table, next): (&str, &str), leftover: &Leftover) -> Result<u64> {
    let delete = sql(format!(
        "DELETE FROM {table} {{by_key {table}}}
         WHERE part = $1 AND build = $2 AND {next} <= (
            SELECT {next} FROM (
                SELECT {next} FROM {table} {{by_key {table}}} WHERE part = $1 AND build = $2
                ORDER BY {next} LIMIT $3) AS first
            ORDER BY {next} DESC LIMIT 1)"
    ))
    .bind(leftover.part)
    .bind(leftover.build)
    .bind(PURGE_ROWS);
    db.execute(delete).await
}
