//! This crate's part in archiving a room, and in deleting one.

use futures_util::future::BoxFuture;
use roomlog_core::{Result, RoomKey, Time};
use roomlog_event_store::db::{TableParameter, Transaction, sql};
use roomlog_event_store::{ArchivePolicy, RoomData};

use crate::release::job_name;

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
        Box::pin(async move {
            let releases = release_names(transaction).await?;
            delete(transaction, room.part, &[room.id], &releases).await
        })
    }

    fn purge<'a>(
        &'a self,
        transaction: &'a mut Transaction,
        part: i64,
        rooms: &'a [i64],
        _: Time,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let releases = release_names(transaction).await?;
            // A worker may be about to store a snapshot of one of them. It ends its batch even if the
            // release is no longer running.
            for release in &releases {
                transaction.interrupt_in(&job_name(release), part).await?;
            }
            delete(transaction, part, rooms, &releases).await
        })
    }
}

async fn release_names(transaction: &mut Transaction) -> Result<Vec<String>> {
    let query = sql("SELECT name FROM roomlog_releases ORDER BY name");
    let names: Vec<(String,)> = transaction.fetch(query).await?;
    Ok(names.into_iter().map(|(name,)| name).collect())
}

async fn delete(
    transaction: &mut Transaction,
    part: i64,
    rooms: &[i64],
    releases: &[String],
) -> Result<()> {
    let whole_rooms = TableParameter::default().integer("room", rooms.iter().copied());
    transaction
        .delete("roomlog_snapshots", part, &whole_rooms)
        .await?;

    for release in releases {
        let in_release = TableParameter::default()
            .text("release", rooms.iter().map(|_| release.as_str()))
            .integer("room", rooms.iter().copied());
        transaction
            .delete("roomlog_release_rooms", part, &in_release)
            .await?;
    }
    Ok(())
}
