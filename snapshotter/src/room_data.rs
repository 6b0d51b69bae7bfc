//! This crate's part in archiving a room.

use futures_util::future::BoxFuture;
use roomlog_core::{Result, RoomKey};
use roomlog_event_store::db::{TableParameter, Transaction, sql};
use roomlog_event_store::{ArchivePolicy, RoomData};

/// A room's snapshots, and how far each release has come with it.
#[derive(Clone, Copy, Debug)]
pub struct SnapshotRoomData;

impl RoomData for SnapshotRoomData {
    fn tables(&self) -> &'static [(&'static str, ArchivePolicy)] {
        &[
            ("roomlog_snapshots", ArchivePolicy::Derived),
            ("roomlog_release_rooms", ArchivePolicy::Derived),
        ]
    }

    fn delete<'a>(
        &'a self,
        transaction: &'a mut Transaction,
        room: RoomKey,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(delete(transaction, room))
    }
}

async fn delete(transaction: &mut Transaction, room: RoomKey) -> Result<()> {
    let whole_room = TableParameter::default().integer("room", [room.id]);
    transaction
        .delete("roomlog_snapshots", room.part, &whole_room)
        .await?;

    let releases: Vec<(String,)> = transaction
        .fetch(sql("SELECT name FROM roomlog_releases"))
        .await?;
    let in_each_release = TableParameter::default()
        .text("release", releases.iter().map(|(name,)| name.as_str()))
        .integer("room", releases.iter().map(|_| room.id));
    transaction
        .delete("roomlog_release_rooms", room.part, &in_each_release)
        .await
}
