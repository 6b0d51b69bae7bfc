//! How far each partition's feed has been projected.

use roomlog_core::Result;
use roomlog_event_store::Cursor;
use roomlog_event_store::db::{Db, Transaction, sql};
use roomlog_event_store::joins::partitions;

/// Each partition's cursor, by partition.
pub(crate) async fn load(db: &Db, set: i64) -> Result<Vec<Cursor>> {
    let query = sql(format!(
        "SELECT coalesce(c.feed, 0), coalesce(c.mark, 0)
         FROM {all_partitions}
         LEFT JOIN roomlog_cursors c ON c.part = {part} AND c.build = $1
         ORDER BY {part}",
        all_partitions = partitions::all(),
        part = partitions::PART,
    ));
    let rows: Vec<(i64, i64)> = db.read(query.bind(set)).await?;

    let cursors = rows.into_iter().map(|(feed, mark)| Cursor { feed, mark });
    Ok(cursors.collect())
}

pub(crate) async fn store(
    transaction: &mut Transaction,
    set: i64,
    part: i64,
    cursor: Cursor,
) -> Result<()> {
    let query = sql(
        "INSERT INTO roomlog_cursors (part, build, feed, mark) VALUES ($1, $2, $3, $4)
         ON CONFLICT (part, build) DO UPDATE SET feed = $3, mark = $4",
    )
    .bind(part)
    .bind(set)
    .bind(cursor.feed)
    .bind(cursor.mark);
    transaction.execute(query).await?;
    Ok(())
}
