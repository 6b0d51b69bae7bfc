//! Deleting an archived room's rows, and the store's own part in that.

use futures_util::future::BoxFuture;
use roomlog_core::{Head, Result, RoomKey};

use crate::db::{TableParameter, Transaction, sql};
use crate::room_data::{ArchivePolicy, RoomData};
use crate::store::Store;

/// Records that one transaction deletes.
const RECORDS_AT_ONCE: u64 = 20_000;

/// Deletes what a marker's room has left in these owners' tables. It can be cut short and run
/// again.
pub async fn delete_room_data(
    store: &Store,
    owners: &[&dyn RoomData],
    marker: &Head,
) -> Result<()> {
    delete_records(store, marker).await?;

    let mut transaction = store.markers().begin(marker).await?;
    for owner in owners {
        owner.delete(&mut transaction, marker.room.key).await?;
    }
    transaction.commit().await
}

/// A journal may be too long for one transaction. The rows go first: a sealer that has some of them
/// is waited for, and no other can then make a segment.
async fn delete_records(store: &Store, marker: &Head) -> Result<()> {
    let rows = "DELETE FROM roomlog_records WHERE part = $1 AND room = $2
        AND position BETWEEN $3 AND $4";
    let segments = "DELETE FROM roomlog_segments WHERE part = $1 AND room = $2
        AND last BETWEEN $3 AND $4";

    let room = marker.room.key;
    for statement in [rows, segments] {
        for chunk in 0..marker.position.div_ceil(RECORDS_AT_ONCE) {
            let first = chunk * RECORDS_AT_ONCE + 1;
            let last = first + RECORDS_AT_ONCE - 1;
            let delete = sql(statement).bind(room.part).bind(room.id);

            let mut transaction = store.markers().begin(marker).await?;
            transaction.execute(delete.bind(first).bind(last)).await?;
            transaction.commit().await?;
        }
    }
    Ok(())
}

/// What the store itself keeps for a room.
#[derive(Clone, Copy, Debug)]
pub struct StoreRoomData;

impl RoomData for StoreRoomData {
    fn tables(&self) -> &'static [(&'static str, ArchivePolicy)] {
        &[
            ("roomlog_rooms", ArchivePolicy::Kept),
            ("roomlog_feed", ArchivePolicy::Kept),
            ("roomlog_records", ArchivePolicy::Archived),
            ("roomlog_segments", ArchivePolicy::Archived),
            ("roomlog_sealed_commands", ArchivePolicy::Archived),
            ("roomlog_sealed_actors", ArchivePolicy::Archived),
            ("roomlog_personal", ArchivePolicy::Archived),
            ("roomlog_blobs", ArchivePolicy::Archived),
            ("roomlog_diagnostics", ArchivePolicy::Archived),
        ]
    }

    fn delete<'a>(
        &'a self,
        transaction: &'a mut Transaction,
        room: RoomKey,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            // In each of these tables the primary key begins with the partition and the room.
            let whole_room = TableParameter::default().integer("room", [room.id]);
            for (table, policy) in self.tables() {
                if *policy != ArchivePolicy::Kept {
                    transaction.delete(table, room.part, &whole_room).await?;
                }
            }
            Ok(())
        })
    }
}
