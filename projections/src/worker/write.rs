//! Writing a batch's rows and checkpoints.

use roomlog_core::Result;
use roomlog_event_store::db::{TableParameter, Transaction, sql};

use crate::checkpoint::{self, NewCheckpoint};
use crate::model::RowChange;

/// A redone room may have millions of rows, and a statement's parameters have a limit.
const UPSERTED_AT_ONCE: usize = 20_000;

/// One room's new rows and checkpoint.
pub(super) struct RoomUpdate {
    pub checkpoint: NewCheckpoint,
    /// Whether all of its stored rows must go first.
    pub replaces: bool,
    pub changes: Vec<RowChange>,
}

pub(super) async fn rows_and_checkpoints(
    transaction: &mut Transaction,
    build: i64,
    part: i64,
    updates: &[RoomUpdate],
) -> Result<()> {
    let mut replaced = Vec::new();
    let mut removed = Vec::new();
    let mut written = Vec::new();
    for update in updates {
        let room = update.checkpoint.head.room.key.id;
        if update.replaces {
            replaced.push(room);
        }
        for change in &update.changes {
            match change.data {
                Some(_) => written.push((room, change)),
                None => removed.push((room, change)),
            }
        }
    }

    let replaced = rooms_of(build, &replaced);
    transaction.delete("roomlog_rows", part, &replaced).await?;
    let removed = keys_of(build, &removed);
    transaction.delete("roomlog_rows", part, &removed).await?;
    for changes in written.chunks(UPSERTED_AT_ONCE) {
        upsert(transaction, build, part, changes).await?;
    }

    if !updates.is_empty() {
        let checkpoints: Vec<_> = updates.iter().map(|update| &update.checkpoint).collect();
        checkpoint::store(transaction, build, part, &checkpoints).await?;
    }
    Ok(())
}

/// Each change comes with its room's id.
async fn upsert(
    transaction: &mut Transaction,
    build: i64,
    part: i64,
    changes: &[(i64, &RowChange)],
) -> Result<()> {
    const NO_VALUE: &[u8] = &[];

    let data = changes
        .iter()
        .filter_map(|(_, change)| change.data.as_deref());
    let mut rows = keys_of(build, changes).text("data", data);
    for (slot, name) in ["i0", "i1", "i2", "i3"].into_iter().enumerate() {
        let values = changes.iter().map(|(_, change)| &change.indexed[slot][..]);
        rows = rows.blob(name, values);
    }

    let query = sql("INSERT INTO roomlog_rows
            (part, build, room, key, data, index_0, index_1, index_2, index_3)
         SELECT $1, build, room, key, data,
            nullif(i0, $2), nullif(i1, $2), nullif(i2, $2), nullif(i3, $2)
         FROM {rows} AS r WHERE true
         ON CONFLICT (part, build, room, key) DO UPDATE
         SET data = excluded.data,
            index_0 = excluded.index_0, index_1 = excluded.index_1,
            index_2 = excluded.index_2, index_3 = excluded.index_3")
    .bind(part)
    .bind(NO_VALUE)
    .rows(rows);
    transaction.execute(query).await?;
    Ok(())
}

/// Deletes the rooms' rows and checkpoints.
pub(super) async fn forget(
    transaction: &mut Transaction,
    build: i64,
    part: i64,
    rooms: &[i64],
) -> Result<()> {
    let keys = rooms_of(build, rooms);
    transaction.delete("roomlog_rows", part, &keys).await?;
    transaction.delete("roomlog_checkpoints", part, &keys).await
}

fn rooms_of(build: i64, rooms: &[i64]) -> TableParameter<'static> {
    TableParameter::default()
        .integer("build", rooms.iter().map(|_| build))
        .integer("room", rooms.iter().copied())
}

fn keys_of<'a>(build: i64, changes: &[(i64, &'a RowChange)]) -> TableParameter<'a> {
    TableParameter::default()
        .integer("build", changes.iter().map(|_| build))
        .integer("room", changes.iter().map(|(room, _)| *room))
        .text("key", changes.iter().map(|(_, change)| change.key.as_str()))
}
