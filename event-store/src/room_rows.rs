//! Deleting the rows of archived and deleted rooms, and the store's own part in that.

use futures_util::future::BoxFuture;
use roomlog_core::{Head, Result, RoomKey, Time};

use crate::db::{IDLE_LIMIT, TableParameter, Transaction, sql};
use crate::deletions::RecordedDeletion;
use crate::documents::delete_document_rows;
use crate::room_data::{ArchivePolicy, RoomData};
use crate::store::Store;

/// Records that one transaction deletes.
const RECORDS_AT_ONCE: u64 = 20_000;

/// Deletes what a marker's room has left in these owners' tables. It can be cut short and run
/// again. Until it has finished, the room's first record is there.
pub async fn delete_room_data(
    store: &Store,
    owners: &[&dyn RoomData],
    marker: &Head,
) -> Result<()> {
    let begin = || store.markers().begin(marker);
    delete_later_records(marker.room.key, marker.position, begin).await?;

    let mut transaction = begin().await?;
    for owner in owners {
        owner.delete(&mut transaction, marker.room.key).await?;
    }
    transaction.commit().await
}

/// The same, before the room is put back. A worker may have been held up since before the
/// archiving, and must not go on from what it read then.
///
/// Archiving fences no worker, since retention would then interrupt them for every room.
pub async fn clear_for_restore(
    store: &Store,
    owners: &[&dyn RoomData],
    marker: &Head,
) -> Result<()> {
    let room = marker.room.key;
    let begin = || store.markers().begin(marker);
    delete_later_records(room, marker.position, begin).await?;

    let mut transaction = begin().await?;
    for owner in owners {
        owner.fence_workers(&mut transaction, room).await?;
        owner.delete(&mut transaction, room).await?;
    }
    transaction.commit().await
}

/// Deletes all that deleted rooms of one partition have left in these owners' tables. It can be cut
/// short and run again.
pub async fn purge_rooms(
    store: &Store,
    owners: &[&dyn RoomData],
    rooms: &[RecordedDeletion],
) -> Result<()> {
    let begin = || store.db().begin(IDLE_LIMIT);
    let mut batch = Vec::new();
    let mut records = 0;
    for (index, room) in rooms.iter().enumerate() {
        delete_later_records(room.key, room.deletion.position, begin).await?;
        batch.push(room.key.id);
        records += room.deletion.position.min(RECORDS_AT_ONCE);
        let is_last = index + 1 == rooms.len();
        if records < RECORDS_AT_ONCE && !is_last {
            continue;
        }

        let mut transaction = begin().await?;
        for owner in owners {
            owner
                .purge(&mut transaction, room.key.part, &batch, store.now())
                .await?;
        }
        transaction.commit().await?;
        batch.clear();
        records = 0;
    }
    Ok(())
}

/// A journal may be too long for one transaction, so this leaves only its start. The rows go first:
/// a sealer that has some of them is waited for, and no other can then make a segment.
async fn delete_later_records<F: Future<Output = Result<Transaction>>>(
    room: RoomKey,
    length: u64,
    begin: impl Fn() -> F,
) -> Result<()> {
    let rows = "DELETE FROM roomlog_records WHERE part = $1 AND room = $2
        AND position BETWEEN $3 AND $4";
    let segments = "DELETE FROM roomlog_segments WHERE part = $1 AND room = $2
        AND last BETWEEN $3 AND $4";

    for statement in [rows, segments] {
        for chunk in 1..length.div_ceil(RECORDS_AT_ONCE) {
            let first = chunk * RECORDS_AT_ONCE + 1;
            let last = first + RECORDS_AT_ONCE - 1;
            let delete = sql(statement).bind(room.part).bind(room.id);

            let mut transaction = begin().await?;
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
            ("roomlog_documents", ArchivePolicy::Archived),
            ("roomlog_document_updates", ArchivePolicy::Archived),
            ("roomlog_document_hosts", ArchivePolicy::Derived),
        ]
    }

    fn delete<'a>(
        &'a self,
        transaction: &'a mut Transaction,
        room: RoomKey,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { self.delete_rooms(transaction, room.part, &[room.id]).await })
    }

    /// The room's own row stays as the record. So do its entries in the feed, by which workers
    /// learn of the deletion: they hold only its id, and are trimmed in time.
    fn purge<'a>(
        &'a self,
        transaction: &'a mut Transaction,
        part: i64,
        rooms: &'a [i64],
        _: Time,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.delete_rooms(transaction, part, rooms))
    }
}

impl StoreRoomData {
    async fn delete_rooms(
        &self,
        transaction: &mut Transaction,
        part: i64,
        rooms: &[i64],
    ) -> Result<()> {
        // In each of these tables the primary key begins with the partition and the room.
        let whole_rooms = TableParameter::default().integer("room", rooms.iter().copied());
        delete_document_rows(transaction, part, &whole_rooms).await?;
        for (table, policy) in self.tables() {
            if *policy != ArchivePolicy::Kept {
                transaction.delete(table, part, &whole_rooms).await?;
            }
        }
        Ok(())
    }
}
