//! Raising the epochs of many rooms of one partition, which fences their writers.
//!
//! Each statement is an insert that always meets its conflict. Unlike an UPDATE with a join, that
//! leaves the planner no choice. Each locks its rooms in the order of their ids, as appends do.

use std::collections::BTreeSet;

use roomlog_core::{Head, Result};

use super::row::{COLUMNS, head};
use crate::db::{Db, TableParameter, Transaction, sql};

/// The columns that a new row must have.
const REQUIRED_COLUMNS: &str =
    "part, room, name, cartridge, epoch, position, branch, seq, hash, time, writer";

/// Values for them that conflict with the locked row `held`.
const CONFLICTING_VALUES: &str =
    "held.part, held.room, held.name, held.cartridge, held.epoch, 0, 1, 0, held.hash, 0, 2";

/// Gives `owner` those rooms that are still at the epoch that was seen, and returns their new
/// heads.
pub(crate) async fn claim(db: &Db, part: i64, seen: &[Head], owner: &str) -> Result<Vec<Head>> {
    let mut seen: Vec<_> = seen.iter().collect();
    seen.sort_unstable_by_key(|head| (head.room.key.id, head.epoch));
    let seen = TableParameter::default()
        .integer("room", seen.iter().map(|head| head.room.key.id))
        .integer("epoch", seen.iter().map(|head| head.epoch));

    let query = sql(format!(
        "INSERT INTO roomlog_rooms AS r ({REQUIRED_COLUMNS}, owner, claimed)
         SELECT {CONFLICTING_VALUES}, $2, held.epoch
         FROM {{rows}} AS seen
         {{each roomlog_rooms held ON held.part = $1 AND held.room = seen.room
            AND held.epoch = seen.epoch FOR UPDATE}}
         WHERE true
         ON CONFLICT (part, room) DO UPDATE
         SET epoch = r.epoch + 1, owner = excluded.owner, claimed = r.epoch + 1
         RETURNING {COLUMNS}"
    ));
    let rows = db.write(query.bind(part).bind(owner).rows(seen)).await?;
    Ok(rows.into_iter().map(head).collect())
}

/// Leaves the rooms their owners. A host notices the new epoch, and loads the room and its texts
/// again.
pub(crate) async fn retake(
    transaction: &mut Transaction,
    part: i64,
    rooms: BTreeSet<i64>,
) -> Result<()> {
    let wanted = TableParameter::default().integer("room", rooms);
    let query = sql(format!(
        "INSERT INTO roomlog_rooms AS r ({REQUIRED_COLUMNS})
         SELECT {CONFLICTING_VALUES}
         FROM {{rows}} AS wanted
         {{each roomlog_rooms held ON held.part = $1 AND held.room = wanted.room
            AND held.archived = 0 FOR UPDATE}}
         WHERE true
         ON CONFLICT (part, room) DO UPDATE SET epoch = r.epoch + 1, claimed = r.claimed + 1"
    ));
    transaction.execute(query.bind(part).rows(wanted)).await?;
    Ok(())
}
