//! Moving one room's head.

use roomlog_core::{Append, Time};

use crate::db::Statement;

/// It changes no row unless the room is where the append expects. More conditions may follow.
pub(super) const MOVE_HEAD: &str = "UPDATE roomlog_rooms {by_key roomlog_rooms}
    SET position = $6, branch = $7, seq = $8, hash = $9, time = $10, next_due = $11, types = $12
    WHERE part = $1 AND room = $2 AND epoch = $3 AND position = $4 AND hash = $5";

/// Gives the first twelve parameters, for [`MOVE_HEAD`].
pub(super) fn bind_head<'a>(query: Statement<'a>, append: &'a Append) -> Statement<'a> {
    let head = append.head();
    query
        .bind(head.room.key.part)
        .bind(head.room.key.id)
        .bind(head.epoch)
        .bind(append.previous_position())
        .bind(&append.previous_hash().0[..])
        .bind(head.position)
        .bind(head.at.branch)
        .bind(head.at.seq)
        .bind(&head.hash.0[..])
        .bind(head.time)
        .bind(head.next_due.map(Time::micros))
        .bind(head.types.as_stored())
}
