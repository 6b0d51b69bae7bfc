//! Going through the rooms in bulk, in bounded memory.

use futures_util::{TryStreamExt, stream};
use roomlog_core::{Head, Result};
use roomlog_event_store::db::Db;

use crate::room_pages::RoomPages;
use crate::snapshots::Snapshots;
use crate::sources::{self, Sources};

/// Rooms whose heads, trees and lists of snapshots are read together.
const PAGE: usize = 512;

/// Snapshots are fetched together up to this many bytes.
const PREFETCH_BYTES: u64 = 4 << 20;

/// Partitions that are gone through at once, so that the database and this process both have work.
const CONCURRENT_PARTITIONS: usize = 3;

/// What a survey does with the rooms. Several partitions call it at once.
pub(super) trait RoomVisitor {
    /// Sees each page of rooms of one partition, those that it does not want included.
    async fn visit_page(&self, _heads: &[Head]) -> Result<()> {
        Ok(())
    }

    fn wants(&self, head: &Head) -> bool;

    /// Sees each room that it wants, with its best snapshot's bytes already fetched.
    async fn visit_room(&self, head: Head, sources: Result<Sources>) -> Result<()>;
}

pub(super) async fn survey(snapshots: &Snapshots, visitor: &impl RoomVisitor) -> Result<()> {
    let partitions = 0..snapshots.store().partitions().into();
    stream::iter(partitions.map(Ok))
        .try_for_each_concurrent(CONCURRENT_PARTITIONS, |part| {
            survey_partition(snapshots, part, visitor)
        })
        .await
}

async fn survey_partition(
    snapshots: &Snapshots,
    part: i64,
    visitor: &impl RoomVisitor,
) -> Result<()> {
    let store = snapshots.store();
    let mut pages = RoomPages::new(store, part, PAGE);
    while let Some(mut heads) = pages.next().await? {
        visitor.visit_page(&heads).await?;
        heads.retain(|head| visitor.wants(head));

        let sources = sources::list(store, snapshots.cartridges(), &heads).await?;
        let mut rooms: Vec<_> = heads.into_iter().zip(sources).collect();
        while !rooms.is_empty() {
            let prefetched = prefetch_first(store.db(), &mut rooms).await?;
            for (head, sources) in rooms.drain(..prefetched) {
                visitor.visit_room(head, sources).await?;
            }
        }
    }
    Ok(())
}

/// Fetches the best snapshots of the first few rooms, and returns how many rooms that covers.
async fn prefetch_first(db: &Db, rooms: &mut [(Head, Result<Sources>)]) -> Result<usize> {
    let mut covered = 0;
    let mut bytes = 0;
    let mut to_prefetch = Vec::new();
    for (_, sources) in rooms {
        if bytes >= PREFETCH_BYTES {
            break;
        }
        covered += 1;
        if let Ok(sources) = sources {
            bytes += sources.best().map_or(0, |best| best.size);
            to_prefetch.push(sources);
        }
    }

    sources::prefetch(db, to_prefetch).await?;
    Ok(covered)
}
