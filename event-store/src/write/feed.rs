//! Adding a feed entry for a change that is not part of a group commit.

use roomlog_core::{Result, RoomKey};

use crate::db::{Transaction, sql};

/// Call it with the room locked: an append too locks the room before its partition.
pub(crate) async fn enter_feed(
    transaction: &mut Transaction,
    room: RoomKey,
    mark: i64,
) -> Result<()> {
    let advance = sql("UPDATE roomlog_partitions SET feed = feed + 1 WHERE part = $1");
    transaction.execute(advance.bind(room.part)).await?;

    let enter = sql(
        "INSERT INTO roomlog_feed (part, feed, room, mark, time, writer)
         SELECT part, feed, $2, $3, {now}, 2
         FROM roomlog_partitions
         WHERE part = $1",
    );
    let enter = enter.bind(room.part).bind(room.id).bind(mark);
    transaction.execute(enter).await?;
    Ok(())
}
