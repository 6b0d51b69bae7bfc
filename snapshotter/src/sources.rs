//! Finding what rooms can be loaded from, many rooms at a time.

use std::cmp::Reverse;
use std::collections::HashMap;

use roomlog_core::{At, Cartridge, Cartridges, Head, Result, RoomKey, Tree};
use roomlog_event_store::Store;
use roomlog_event_store::db::Db;

use crate::cache::Bytes;
use crate::storage::{self, SnapshotInfo};

/// What there is to load a room from.
#[derive(Debug)]
pub struct Sources {
    pub(crate) head: Head,
    pub(crate) tree: Tree,
    pub(crate) cartridge: Cartridge,
    /// Latest first.
    pub(crate) snapshots: Vec<SnapshotInfo>,
    /// The bytes of the best snapshot for the head, if they were fetched along with other rooms'.
    pub(crate) prefetched: Option<Bytes>,
}

impl Sources {
    /// The snapshot to try first for the head.
    pub(crate) fn best(&self) -> Option<&SnapshotInfo> {
        self.usable(self.head.at).next()
    }

    /// The snapshots on the lineage of `at`, best first.
    pub(crate) fn usable(&self, at: At) -> impl Iterator<Item = &SnapshotInfo> {
        self.snapshots
            .iter()
            .filter(move |snapshot| self.tree.leads_to(snapshot.key.at(), at))
    }
}

/// The sources of rooms of one partition, in the same order, by two queries. An unreadable room
/// fails alone.
pub(crate) async fn list(
    store: &Store,
    cartridges: &Cartridges,
    heads: &[Head],
) -> Result<Vec<Result<Sources>>> {
    let mut versions = Vec::new();
    for head in heads {
        // A script that is being edited may fold otherwise than the one that made them.
        if let Ok(cartridge) = cartridges.of(&head.room)
            && !cartridge.is_watched()
        {
            versions.push((head.room.key, cartridge.snapshot_format().version()));
        }
    }

    let mut by_room: HashMap<RoomKey, Vec<SnapshotInfo>> = HashMap::new();
    for snapshot in storage::list(store.db(), &versions).await? {
        let room = snapshot.key.branch.room;
        by_room.entry(room).or_default().push(snapshot);
    }
    let trees = store.journal().trees(heads).await?;

    let sources = heads.iter().zip(trees).map(|(head, tree)| {
        let cartridge = cartridges.of(&head.room)?;
        let mut snapshots = by_room.remove(&head.room.key).unwrap_or_default();
        snapshots.sort_by_key(|snapshot| Reverse(snapshot.key.seq));
        Ok(Sources {
            head: head.clone(),
            tree: tree?,
            cartridge: cartridge.clone(),
            snapshots,
            prefetched: None,
        })
    });
    Ok(sources.collect())
}

/// Fetches the best snapshot of each of these rooms of one partition.
pub(crate) async fn prefetch(db: &Db, rooms: Vec<&mut Sources>) -> Result<()> {
    let mut keys = Vec::new();
    let mut with_snapshot = Vec::new();
    for sources in rooms {
        if let Some(best) = sources.best() {
            keys.push(best.key);
            with_snapshot.push(sources);
        }
    }

    let fetched = storage::fetch(db, &keys).await?;
    for (sources, bytes) in with_snapshot.into_iter().zip(fetched) {
        sources.prefetched = bytes;
    }
    Ok(())
}
