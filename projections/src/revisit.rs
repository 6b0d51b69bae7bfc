//! Having workers look at rooms again.

use roomlog_core::{Result, RoomKey};
use roomlog_event_store::db::{Db, IDLE_LIMIT, sql};

use crate::builds::catalog;
use crate::definition::Definition;

/// Makes the parked rooms due, or only `room`. Returns how many.
pub(crate) async fn retry(db: &Db, definition: &Definition, room: Option<RoomKey>) -> Result<u64> {
    // The `+ 0` leaves only the index of parked rooms to search by.
    let query = sql(
        "UPDATE roomlog_checkpoints {sqlite: INDEXED BY roomlog_parked}
         SET retry_at = {now}
         WHERE retry_at IS NOT NULL AND attempts > 0 AND room = coalesce($2, room)
            AND build + 0 IN (SELECT build
                FROM roomlog_builds WHERE name = $1 AND state <> 'dropped')",
    )
    .bind(definition.name)
    .bind(room.map(|room| room.id));
    db.execute(query).await
}

pub(crate) async fn rebuild_room(db: &Db, definition: &Definition, room: RoomKey) -> Result<()> {
    // A checkpoint with no hash is from no history, which is just what makes a worker start over.
    const NO_HASH: &[u8] = &[];

    for build in catalog::all(db).await? {
        if !build.is_of(definition) {
            continue;
        }
        let forget = sql("UPDATE roomlog_checkpoints SET hash = $4, retry_at = {now}
             WHERE part = $1 AND build = $2 AND room = $3")
        .bind(room.part)
        .bind(build.id)
        .bind(room.id)
        .bind(NO_HASH);

        let mut transaction = db.begin(IDLE_LIMIT).await?;
        transaction.interrupt(&build.job()).await?;
        transaction.execute(forget).await?;
        transaction.commit().await?;
    }
    Ok(())
}
