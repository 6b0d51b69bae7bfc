//! Finding the checkpoints that a restore of the database has left without their history.

use roomlog_core::{Result, RoomKey};
use roomlog_event_store::Store;
use roomlog_event_store::db::sql;

use crate::checkpoint::is_hash_of;

/// Checkpoints that are compared with the journal at once.
const COMPARED_AT_ONCE: usize = 4096;

/// The head that a room's checkpoint was made towards.
#[derive(sqlx::FromRow)]
struct CheckpointHead {
    room: i64,
    position: i64,
    hash: Vec<u8>,
}

/// The rooms of a partition whose checkpoint is from another history.
pub(super) async fn rooms_from_another_history(
    store: &Store,
    build: i64,
    part: i64,
) -> Result<Vec<i64>> {
    let mut rooms = Vec::new();
    let mut after = i64::MIN;
    loop {
        let query = sql("SELECT room, position, hash
             FROM roomlog_checkpoints WHERE part = $1 AND build = $2 AND room > $3
             ORDER BY room LIMIT $4")
        .bind(part)
        .bind(build)
        .bind(after)
        .bind(COMPARED_AT_ONCE);
        let page: Vec<CheckpointHead> = store.db().read(query).await?;
        let Some(last) = page.last() else {
            return Ok(rooms);
        };
        after = last.room;

        let positions: Vec<_> = page
            .iter()
            .map(|row| (RoomKey { part, id: row.room }, row.position as u64))
            .collect();
        let records = store.journal().marks(&positions).await?;
        for (row, record) in page.iter().zip(records) {
            if !is_hash_of(&row.hash, record) {
                rooms.push(row.room);
            }
        }
    }
}
