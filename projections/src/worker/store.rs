//! Writing a batch's rows and checkpoints.

use roomlog_event_store::Result;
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
    let in_build = |text| sql(text).bind(part).bind(build);
    let id = |room: &Projected| room.reached.head.room.key.id;
    let replaced: Vec<_> = projected.iter().filter(|room| room.replaces).map(id).collect();
    if !replaced.is_empty() {
        let delete =
            "DELETE FROM roomlog_rows WHERE part = $1 AND build = $2 AND room IN (SELECT room FROM {rows} AS r)";
        transaction.execute(in_build(delete).rows(Rows::default().integer("room", replaced))).await?;
    }
    let changes = projected.iter().flat_map(|room| room.changes.iter().map(|change| (id(room), change)));
    let (written, removed): (Vec<_>, Vec<_>) = changes.partition(|(_, change)| change.data.is_some());
    if !removed.is_empty() {
        let delete = "DELETE FROM roomlog_rows WHERE part = $1 AND build = $2 AND (room, key) IN (SELECT room, key FROM {rows} AS r)";
        transaction.execute(in_build(delete).rows(keys_of(&removed))).await?;
    }
    // A redone room may have millions of rows, and a statement's parameters have a limit.
    for written in written.chunks(20_000) {
        let upsert = "INSERT INTO roomlog_rows (part, build, room, key, data, index_0, index_1, index_2, index_3)
            SELECT $1, $2, room, key, data, nullif(i0, $3), nullif(i1, $3), nullif(i2, $3), nullif(i3, $3) FROM {rows} AS r WHERE true
            ON CONFLICT (part, build, room, key) DO UPDATE SET data = excluded.data, index_0 = excluded.index_0,
                index_1 = excluded.index_1, index_2 = excluded.index_2, index_3 = excluded.index_3";
        let mut rows = keys_of(written).text("data", written.iter().filter_map(|(_, change)| change.data.as_deref()));
        for (slot, name) in ["i0", "i1", "i2", "i3"].into_iter().enumerate() {
            rows = rows.blob(name, written.iter().map(|(_, change)| &change.indexed[slot][..]));
        }
        transaction.execute(in_build(upsert).bind(&[][..]).rows(rows)).await?;
    }
    let reached: Vec<_> = projected.iter().map(|room| &room.reached).collect();
    if reached.is_empty() { Ok(()) } else { checkpoint::store(transaction, build, part, &reached).await }
}

pub(super) async fn forget(transaction: &mut Transaction, build: i64, part: i64, rooms: &[i64]) -> Result<()> {
    for table in ["roomlog_rows", "roomlog_checkpoints"].into_iter().filter(|_| !rooms.is_empty()) {
        let delete = sql(format!(
            "DELETE FROM {table} WHERE part = $1 AND build = $2 AND room IN (SELECT room FROM {{rows}} AS r)"
        ));
        transaction
            .execute(delete.bind(part).bind(build).rows(Rows::default().integer("room", rooms.iter().copied())))
            .await?;
    }
    Ok(())
}

fn keys_of<'a>(changes: &[(i64, &'a Change)]) -> Rows<'a> {
    Rows::default()
        .integer("room", changes.iter().map(|(room, _)| *room))
        .text("key", changes.iter().map(|(_, change)| change.key.as_str()))
}
