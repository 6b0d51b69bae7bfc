//! Changing checkpoints so that workers look at rooms again: retries, skips and rebuilds of one room.

use roomlog_core::{Error, Head, Result, RoomKey};
use roomlog_event_store::db::{Db, IDLE_LIMIT, sql};

use crate::across::state;
use crate::builds::catalog::{self, Build};
use crate::checkpoint::NO_HASH;
use crate::definition::Definition;

/// Makes the parked rooms due, or only `room`. Returns how many.
pub(crate) async fn retry(db: &Db, build: &Build, room: Option<RoomKey>) -> Result<u64> {
    // The `+ 0` leaves only the index of parked rooms to search by.
    let query = sql(
        "UPDATE roomlog_checkpoints {sqlite: INDEXED BY roomlog_parked}
         SET retry_at = {now}
         WHERE retry_at IS NOT NULL AND attempts > 0 AND room = coalesce($2, room)
            AND build + 0 = $1",
    )
    .bind(build.room_rows())
    .bind(room.map(|room| room.id));
    let rooms = db.execute(query).await?;

    let has_fold_to_retry = build.is_across_rooms() && state::retry(db, build.id).await?;
    Ok(rooms + u64::from(has_fold_to_retry))
}

/// Passes over the record that a subscription has parked a room at. Returns its position.
pub(crate) async fn skip(db: &Db, build: &Build, head: &Head) -> Result<u64> {
    let room = head.room.key;
    let skip = sql("UPDATE roomlog_checkpoints
         SET done = done + 1, behind = behind - 1, attempts = 0, retry_at = {now}, place = '',
            cause = ''
         WHERE part = $1 AND build = $2 AND room = $3 AND attempts > 0 AND behind > 0
         RETURNING done");
    let skip = skip.bind(room.part).bind(build.id).bind(room.id);

    let mut transaction = db.begin(IDLE_LIMIT).await?;
    transaction.interrupt_in(&build.job(), room.part).await?;
    let Some((position,)) = transaction.fetch::<(i64,)>(skip).await?.pop() else {
        transaction.rollback().await?;
        let name = &build.name;
        return Err(Error::invalid(format_args!(
            "{name} has not parked {}",
            head.room
        )));
    };
    transaction.commit().await?;
    Ok(position as u64)
}

pub(crate) async fn rebuild_room(db: &Db, definition: &Definition, room: RoomKey) -> Result<()> {
    for build in catalog::all(db).await? {
        if !build.is_of(definition) {
            continue;
        }
        let forget = sql("UPDATE roomlog_checkpoints SET hash = $4, retry_at = {now}
             WHERE part = $1 AND build = $2 AND room = $3")
        .bind(room.part)
        .bind(build.room_rows())
        .bind(room.id)
        .bind(NO_HASH);

        let mut transaction = db.begin(IDLE_LIMIT).await?;
        transaction.interrupt_in(&build.job(), room.part).await?;
        transaction.execute(forget).await?;
        transaction.commit().await?;
    }
    Ok(())
}
