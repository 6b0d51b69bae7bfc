//! This crate's part in archiving a room.

use futures_util::future::BoxFuture;
use roomlog_core::{Head, Result, RoomKey};
use roomlog_event_store::db::{TableParameter, Transaction, sql};
use roomlog_event_store::{ArchivePolicy, RoomData, Store};

use crate::kept;
use crate::row_schema::RowSchema;
use crate::row_table::ROOM_TABLES;

/// Before a room's rows are deleted, a copy is [kept](crate::kept). So is its part in each read
/// model across rooms.
const TABLES: &[(&str, ArchivePolicy)] = &[
    ("roomlog_rows", ArchivePolicy::Derived),
    ("roomlog_undo", ArchivePolicy::Derived),
    ("roomlog_checkpoints", ArchivePolicy::Derived),
    ("roomlog_parts", ArchivePolicy::Kept),
];

/// A room's rows in each read model, and its checkpoints.
#[derive(Clone, Copy, Debug)]
pub struct ProjectionRoomData;

impl RoomData for ProjectionRoomData {
    fn tables(&self) -> &'static [(&'static str, ArchivePolicy)] {
        TABLES
    }

    fn objection<'a>(
        &'a self,
        store: &'a Store,
        head: &'a Head,
    ) -> BoxFuture<'a, Result<Option<String>>> {
        Box::pin(undelivered(store, head))
    }

    fn keep<'a>(
        &'a self,
        transaction: &'a mut Transaction,
        head: &'a Head,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(kept::keep(transaction, head))
    }

    fn delete<'a>(
        &'a self,
        transaction: &'a mut Transaction,
        room: RoomKey,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(delete(transaction, room))
    }
}

/// Says so if a subscription follows the room, and has yet to get all of it.
async fn undelivered(store: &Store, head: &Head) -> Result<Option<String>> {
    let room = &head.room;
    let query = sql("SELECT name, shape
         FROM roomlog_builds b
         WHERE version = 0 AND state <> 'dropped' AND $3 > coalesce((
            SELECT done
            FROM roomlog_checkpoints c WHERE c.part = $1 AND c.build = b.build AND c.room = $2
         ), 0)")
    .bind(room.key.part)
    .bind(room.key.id)
    .bind(head.position);
    let behind: Vec<(String, String)> = store.db().read(query).await?;

    for (name, schema) in behind {
        let Ok(RowSchema { cartridge, .. }) = serde_json::from_str(&schema) else {
            continue;
        };
        if cartridge.is_none_or(|followed| followed == room.cartridge) {
            return Ok(Some(format!(
                "the subscription {name} has not had all of {room} yet"
            )));
        }
    }
    Ok(None)
}

async fn delete(transaction: &mut Transaction, room: RoomKey) -> Result<()> {
    // A subscription's checkpoint stays, or a restore would repeat its effects.
    let builds: Vec<(i64,)> = transaction
        .fetch(sql("SELECT build FROM roomlog_builds WHERE version > 0"))
        .await?;
    let in_each_build = TableParameter::default()
        .integer("build", builds.iter().map(|(build,)| *build))
        .integer("room", builds.iter().map(|_| room.id));

    for table in ROOM_TABLES {
        transaction.delete(table, room.part, &in_each_build).await?;
    }
    Ok(())
}
