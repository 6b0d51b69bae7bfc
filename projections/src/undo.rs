//! What a room's rows were at earlier points of its lineage.
//!
//! A lineage is cut into stretches. The first time that a stretch changes a row, the row is kept as
//! it was. A checkout puts back those of the stretch that holds the fork and of every later one,
//! and folds on from there.

use roomlog_core::{Hash, Result, RoomKey};
use roomlog_event_store::db::{Db, TableParameter, Transaction, sql};

use crate::row_table::{AT_ONCE, RowTable};

/// The events in a stretch. A checkout folds up to this many that it did not undo. The first
/// stretch keeps nothing, since no row is older.
pub(crate) const STRETCH: u64 = 1024;

/// The number of events before the stretch that follows this many.
pub(crate) fn stretch_start(count: u64) -> u64 {
    count - count % STRETCH
}

/// Stored with a checkpoint, to say that the stretches lead up to it. A worker of 0.1.0 keeps none,
/// and leaves the mark of an earlier checkpoint.
pub(crate) fn mark(head: Hash, done: u64) -> i64 {
    head.mark() ^ done as i64
}

/// What one room's task does to its stretches.
#[derive(Default)]
pub(crate) struct UndoUpdate {
    /// The stretches that start after this count are deleted first.
    pub stale_after: Option<u64>,
    pub rows: Vec<EarlierRow>,
}

pub(crate) struct EarlierRow {
    pub start: u64,
    pub key: String,
    pub data: Option<String>,
}

/// Each row that has changed since the stretch that has this start, as it was then. The earliest
/// of a key comes last.
pub(crate) async fn read(db: &Db, set: i64, room: RoomKey, start: u64) -> Result<Vec<EarlierRow>> {
    let query = sql("SELECT start, key, data
         FROM roomlog_undo
         WHERE part = $1 AND build = $2 AND room = $3 AND start >= $4
         ORDER BY start DESC");
    let query = query.bind(room.part).bind(set).bind(room.id).bind(start);
    let rows: Vec<(i64, String, String)> = db.read(query).await?;

    let rows = rows.into_iter().map(|(start, key, data)| EarlierRow {
        start: start as u64,
        key,
        data: Some(data).filter(|data| !data.is_empty()),
    });
    Ok(rows.collect())
}

/// Each update comes with its room's id.
pub(crate) async fn write(
    transaction: &mut Transaction,
    table: RowTable,
    updates: &[(i64, &UndoUpdate)],
) -> Result<()> {
    let mut rows = Vec::new();
    for (room, update) in updates {
        if let Some(count) = update.stale_after {
            let delete = sql("DELETE FROM roomlog_undo
                 WHERE part = $1 AND build = $2 AND room = $3 AND start > $4");
            let delete = delete.bind(table.part).bind(table.set);
            transaction.execute(delete.bind(*room).bind(count)).await?;
        }
        rows.extend(update.rows.iter().map(|row| (*room, row)));
    }

    for rows in rows.chunks(AT_ONCE) {
        let data = rows.iter().map(|(_, row)| row.data.as_deref());
        let columns = TableParameter::default()
            .integer("room", rows.iter().map(|(room, _)| *room))
            .integer("start", rows.iter().map(|(_, row)| row.start))
            .text("key", rows.iter().map(|(_, row)| row.key.as_str()))
            .text("data", data.map(Option::unwrap_or_default));
        // An earlier task may have changed the row in the same stretch.
        let insert = sql(
            "INSERT INTO roomlog_undo (part, build, room, start, key, data)
             SELECT $1, $2, room, start, key, data FROM {rows} AS earlier WHERE true
             ON CONFLICT DO NOTHING",
        );
        let insert = insert.bind(table.part).bind(table.set).rows(columns);
        transaction.execute(insert).await?;
    }
    Ok(())
}
