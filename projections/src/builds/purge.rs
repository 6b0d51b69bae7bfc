//! Deleting what dropped builds left, a few rooms at a time.

use std::collections::BTreeSet;
use std::time::Duration;

use roomlog_core::Result;
use roomlog_event_store::db::{Db, TableParameter, sql};
use roomlog_event_store::joins::partitions;
use tokio::time::Instant;

use super::catalog::{self, Build};

/// One statement deletes this many rows, and any more that share the last one's [`Table::next`].
const PURGE_ROWS: usize = 4096;

#[derive(Clone, Copy)]
struct Table {
    name: &'static str,
    /// The column that follows the partition and the set in its key.
    next: &'static str,
}

/// Checkpoints go first, since each says that its room's rows are whole.
#[rustfmt::skip]
const TABLES: [Table; 8] = [
    Table { name: "roomlog_checkpoints", next: "room" },
    Table { name: "roomlog_rows", next: "room" },
    Table { name: "roomlog_undo", next: "room" },
    Table { name: "roomlog_part_changes", next: "serial" },
    Table { name: "roomlog_parts", next: "room" },
    Table { name: "roomlog_fold_undo", next: "start" },
    // These have one row for a partition and a set.
    Table { name: "roomlog_combiners", next: "build" },
    Table { name: "roomlog_cursors", next: "build" },
];

/// A set that still has rows in a partition.
#[derive(sqlx::FromRow)]
struct Leftover {
    part: i64,
    build: i64,
}

/// Stops after about `time`. Returns whether it finished.
pub(crate) async fn purge(db: &Db, time: Duration) -> Result<bool> {
    let started = Instant::now();
    let dropped = catalog::dropped(db).await?;
    if dropped.is_empty() {
        return Ok(true);
    }

    // Each table goes by its own contents, so that two purges at once leave nothing behind.
    let sets = unused_sets(db, &dropped).await?;
    for table in TABLES {
        for leftover in leftovers(db, table, &sets).await? {
            while delete_first(db, table, &leftover).await? > 0 {
                if started.elapsed() >= time {
                    return Ok(false);
                }
            }
        }
    }
    Ok(true)
}

/// Archived rooms' rows stay for as long as any build reads them.
async fn unused_sets(db: &Db, dropped: &[Build]) -> Result<BTreeSet<i64>> {
    let mut sets = BTreeSet::new();
    for build in dropped {
        sets.extend([build.id, build.room_rows(), build.kept_rows()]);
    }
    for build in catalog::all(db).await? {
        sets.remove(&build.kept_rows());
    }
    Ok(sets)
}

async fn leftovers(
    db: &Db,
    Table { name: table, next }: Table,
    sets: &BTreeSet<i64>,
) -> Result<Vec<Leftover>> {
    let query = sql(format!(
        "SELECT {part} AS part, unused.build
         FROM {{rows}} AS unused, {all_partitions}
         WHERE (
            SELECT {next} FROM {table} t {{by_key {table}}}
            WHERE t.part = {part} AND t.build = unused.build
            ORDER BY {next} LIMIT 1
         ) IS NOT NULL",
        all_partitions = partitions::all(),
        part = partitions::PART,
    ));
    let sets = TableParameter::default().integer("build", sets.iter().copied());
    db.read(query.rows(sets)).await
}

/// Returns the number of rows.
async fn delete_first(
    db: &Db,
    Table { name: table, next }: Table,
    leftover: &Leftover,
) -> Result<u64> {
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
