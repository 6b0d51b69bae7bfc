//! A room's row, read as its head.

use std::sync::Arc;

use roomlog_core::{At, Hash, Head, IndexedActors, Room, RoomKey, StoredTypes, Time};

/// The select list of a [`HeadRow`].
pub(crate) const COLUMNS: &str =
    "part, room, name, cartridge, epoch, position, branch, seq, hash, time, next_due, types, owner";

#[derive(sqlx::FromRow)]
pub(crate) struct HeadRow {
    part: i64,
    room: i64,
    name: String,
    cartridge: String,
    epoch: i64,
    position: i64,
    branch: i64,
    seq: i64,
    hash: Vec<u8>,
    time: i64,
    next_due: Option<i64>,
    types: String,
    owner: Option<String>,
}

pub(crate) fn head(row: HeadRow) -> Head {
    let room = Room {
        key: RoomKey {
            part: row.part,
            id: row.room,
        },
        name: row.name.into(),
        cartridge: row.cartridge.into(),
    };
    Head {
        room: Arc::new(room),
        epoch: row.epoch as u64,
        owner: row.owner.map(Into::into),
        position: row.position as u64,
        at: At {
            branch: row.branch as u32,
            seq: row.seq as u64,
        },
        hash: Hash::from_stored(&row.hash),
        time: Time::from_micros(row.time),
        next_due: row.next_due.map(Time::from_micros),
        types: StoredTypes::from_stored(&row.types),
        indexed_actors: IndexedActors::default(),
    }
}
