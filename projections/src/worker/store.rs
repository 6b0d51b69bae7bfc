//! Writing a batch's rows and checkpoints.

use roomlog_core::Result;
use roomlog_event_store::Cursor;
use roomlog_event_store::db::{Rows, Transaction, sql};

use crate::checkpoint::{self, Reached};
use crate::definition::Change;

/// One room's new rows and checkpoint.
pub(super) struct Projected {
    pub reached: Reached,
    pub replaces: bool,
    pub changes: Vec<Change>,
}

pub(super) async fn rows_and_checkpoints(
    transaction: &mut Transaction,
    build: i64,
    part: i64,
    projected: &[Projected],
) -> Result<()> {
    let id = |room: &Projected| room.reached.head.room.key.id;
    let replaced: Vec<_> = projected
        .iter()
        .filter(|room| room.replaces)
        .map(id)
        .collect();
    transaction
        .delete("roomlog_rows", part, &rooms_of(build, &replaced))
        .await?;
    let changes = projected
        .iter()
        .flat_map(|room| room.changes.iter().map(|change| (id(room), change)));
    let (written, removed): (Vec<_>, Vec<_>) =
        changes.partition(|(_, change)| change.data.is_some());
    transaction
        .delete("roomlog_rows", part, &keys_of(build, &removed))
        .await?;
    // A redone room may have millions of rows, and a statement's parameters have a limit.
    for written in written.chunks(20_000) {
        let upsert = "INSERT INTO roomlog_rows (part, build, room, key, data, index_0, index_1, index_2, index_3)
            SELECT $1, build, room, key, data, nullif(i0, $2), nullif(i1, $2), nullif(i2, $2), nullif(i3, $2) FROM {rows} AS r WHERE true
            ON CONFLICT (part, build, room, key) DO UPDATE SET data = excluded.data, index_0 = excluded.index_0,
                index_1 = excluded.index_1, index_2 = excluded.index_2, index_3 = excluded.index_3";
        let mut rows = keys_of(build, written).text(
            "data",
            written
                .iter()
                .filter_map(|(_, change)| change.data.as_deref()),
        );
        for (slot, name) in ["i0", "i1", "i2", "i3"].into_iter().enumerate() {
            rows = rows.blob(
                name,
                written.iter().map(|(_, change)| &change.indexed[slot][..]),
            );
        }
        transaction
            .execute(sql(upsert).bind(part).bind(&[][..]).rows(rows))
            .await?;
    }
    let reached: Vec<_> = projected.iter().map(|room| &room.reached).collect();
    if reached.is_empty() {
        Ok(())
    } else {
        checkpoint::store(transaction, build, part, &reached).await
    }
}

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

/// Starts a partition's feed again, and forgets `rooms`: those from another history.
pub(super) async fn rewind(
    transaction: &mut Transaction,
    build: i64,
    part: i64,
    rooms: &[i64],
) -> Result<()> {
    forget(transaction, build, part, rooms).await?;
    checkpoint::store_cursor(transaction, build, part, Cursor::default()).await
}

fn rooms_of(build: i64, rooms: &[i64]) -> Rows<'static> {
    Rows::default()
        .integer("build", rooms.iter().map(|_| build))
        .integer("room", rooms.iter().copied())
}

fn keys_of<'a>(build: i64, changes: &[(i64, &'a Change)]) -> Rows<'a> {
    Rows::default()
        .integer("build", changes.iter().map(|_| build))
        .integer("room", changes.iter().map(|(room, _)| *room))
        .text("key", changes.iter().map(|(_, change)| change.key.as_str()))
}
