//! Finding the checkpoints that a restore of the database has left without their history.

use roomlog_core::{Result, RoomKey};
use roomlog_event_store::db::sql;
use roomlog_event_store::{FoundMark, Store};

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
    set: i64,
    part: i64,
) -> Result<Vec<i64>> {
    let mut rooms = Vec::new();
    let mut after = i64::MIN;
    loop {
        let query = sql("SELECT room, position, hash
             FROM roomlog_checkpoints WHERE part = $1 AND build = $2 AND room > $3
             ORDER BY room LIMIT $4")
        .bind(part)
        .bind(set)
        .bind(after)
        .bind(COMPARED_AT_ONCE);
        let page: Vec<CheckpointHead> = store.db().read(query).await?;
        let Some(last) = page.last() else {
            return Ok(rooms);
        };
        after = last.room;

        rooms.extend(stale_among(store, part, &page).await?);
    }
}

async fn stale_among(store: &Store, part: i64, checkpoints: &[CheckpointHead]) -> Result<Vec<i64>> {
    let positions: Vec<_> = checkpoints
        .iter()
        .map(|row| (RoomKey { part, id: row.room }, row.position as u64))
        .collect();
    let records = store.journal().marks(&positions).await?;

    let mut stale = Vec::new();
    for (checkpoint, record) in checkpoints.iter().zip(records) {
        if !may_be_of_this_history(store, part, checkpoint, record).await? {
            stale.push(checkpoint.room);
        }
    }
    Ok(stale)
}

/// An archived room has no records, so it goes by its marker. If a subscription forgot the room, it
/// would get all of it again once the archive is restored.
async fn may_be_of_this_history(
    store: &Store,
    part: i64,
    checkpoint: &CheckpointHead,
    record: FoundMark,
) -> Result<bool> {
    if record != Ok(None) {
        return Ok(is_hash_of(&checkpoint.hash, record));
    }

    let room = RoomKey {
        part,
        id: checkpoint.room,
    };
    let position = checkpoint.position as u64;
    if let Some(marker) = store.rooms().marker(room).await? {
        let is_at_marker = position == marker.position && checkpoint.hash == marker.hash.0;
        // One that is short of the marker is compared with the journal when the room is back.
        return Ok(is_at_marker || position < marker.position);
    }

    // The archive may have been restored since the record was looked for.
    let record = store.journal().marks(&[(room, position)]).await?.remove(0);
    Ok(is_hash_of(&checkpoint.hash, record))
}
