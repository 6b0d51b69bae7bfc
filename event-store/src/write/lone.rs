//! Storing one commit on PostgreSQL, when no other waits with it. It has nobody to share the cost
//! of the function for groups with, and this plain statement takes about half as long.

use roomlog_core::{Append, Result};

use super::head::{MOVE_HEAD, bind_head};
use super::parameters::NewRecords;
use crate::db::{Db, sql};
use crate::segment::Fingerprint;

/// The command is looked for among the rows and among the sealed at one instant, so it cannot slip
/// between them. The room is locked before its partition, as in a group.
const AFTER_MOVING: &str = "
            AND (SELECT old.room FROM roomlog_records old
                WHERE old.part = $1 AND old.room = $2 AND old.command BETWEEN $14 AND $14
                    AND old.commit_index = 0
                ORDER BY old.command LIMIT 1) IS NULL
            AND coalesce(position($16 IN (
                SELECT b.entries FROM roomlog_sealed_commands b
                WHERE b.part = $1 AND b.room = $2 AND b.low <= $15
                ORDER BY b.low DESC LIMIT 1)), 0) = 0
        RETURNING room
    ), inserted AS (
        INSERT INTO roomlog_records (part, room, position, branch, seq, time, commit_index,
            commit_size, version, signpost, type, data, actor, command, cause, cartridge_version,
            entities, request, hash)
        SELECT new.* FROM moved, {rows} AS new
    ), counted AS (
        UPDATE roomlog_partitions SET feed = feed + 1
        WHERE part = $1 AND EXISTS (SELECT FROM moved)
        RETURNING feed
    )
    INSERT INTO roomlog_feed (part, feed, room, mark, time, writer)
    SELECT $1, feed, $2, $13, {now}, 2 FROM counted
    RETURNING room";

/// Whether [`store`] can take it.
pub(super) fn suits(db: &Db, append: &Append) -> bool {
    let records = append.records();
    let is_one_commit = records[0].commit_size as usize == records.len();
    let has_texts = records.iter().any(|record| !record.personal.is_empty());
    // Citus runs the function on a worker, and there it is as quick.
    is_one_commit && !has_texts && !append.is_known_new() && !db.is_distributed()
}

/// Returns the room's id if it was stored.
pub(super) async fn store(db: &Db, append: &Append) -> Result<Vec<(i64,)>> {
    let head = append.head();
    let command = append.records()[0].command.as_str();
    let fingerprint = Fingerprint::of(head.room.key, command);
    let records = NewRecords::of_room(head.room.key, append.records());

    let query = sql(format!("WITH moved AS ({MOVE_HEAD}{AFTER_MOVING}"));
    let query = bind_head(query, append)
        .bind(head.hash.mark())
        .bind(command)
        .bind(fingerprint.number())
        .bind(&fingerprint.0[..])
        .rows(records.rows().often_one_row());
    db.write(query).await
}
