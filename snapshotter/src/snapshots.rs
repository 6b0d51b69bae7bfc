//! The handle on a store's snapshots, and saving one. `hydrate.rs` has the loading.

use std::sync::Arc;

use roomlog_core::{At, Cartridges, Hash, Head, Result, RoomState, Tree};
use roomlog_event_store::Store;
use roomlog_event_store::db::IDLE_LIMIT;

use crate::cache::{Cache, new_cache};
use crate::format;
use crate::key::SnapshotKey;
use crate::storage::{self, EncodedSnapshot};

/// A store's snapshots, as this binary loads and saves them. Cheap to clone; clones share the
/// cache.
#[derive(Clone, Debug)]
pub struct Snapshots {
    store: Store,
    cartridges: Cartridges,
    cache: Option<Cache>,
}

impl Snapshots {
    /// With no cache: for a process that loads each room once.
    pub fn new(store: &Store, cartridges: Cartridges) -> Self {
        Self {
            store: store.clone(),
            cartridges,
            cache: None,
        }
    }

    /// Keeps up to this many bytes of snapshots in memory.
    pub fn with_cache(self, bytes: u64) -> Self {
        Self {
            cache: Some(new_cache(bytes)),
            ..self
        }
    }

    /// The same for the cartridges that are not being edited.
    pub fn without_watched(&self) -> Self {
        Self {
            cartridges: self.cartridges.without_watched(),
            ..self.clone()
        }
    }

    /// Going through every room would only flush the cache.
    pub(crate) fn uncached(&self) -> Self {
        Self {
            cache: None,
            ..self.clone()
        }
    }

    /// The store.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The cartridges.
    pub fn cartridges(&self) -> &Cartridges {
        &self.cartridges
    }

    pub(crate) fn cache(&self) -> Option<&Cache> {
        self.cache.as_ref()
    }

    /// The bytes that the cache holds under this key.
    pub fn cached(&self, key: SnapshotKey) -> Option<Vec<u8>> {
        let bytes = self.cache()?.get(&key)?;
        Some(bytes.to_vec())
    }

    /// Stores a snapshot of `state`, which is the room's at `head`. A room with no events needs
    /// none, and a deleted room or one of a watched script gets none.
    pub async fn save(&self, head: &Head, state: &RoomState) -> Result<Option<SnapshotKey>> {
        let tree = self.store.journal().tree(head).await?;
        let Some(snapshot) = self.encode(head, &tree, state).await? else {
            return Ok(None);
        };

        let mut transaction = self.store.db().begin(IDLE_LIMIT).await?;
        let deletions = self.store.deletions();
        if !deletions.hold_off(&mut transaction, head.room.key).await? {
            transaction.rollback().await?;
            return Ok(None);
        }
        storage::put(&mut transaction, &snapshot).await?;
        transaction.commit().await?;

        if let Some(cache) = &self.cache {
            cache.insert(snapshot.key, snapshot.bytes);
        }
        Ok(Some(snapshot.key))
    }

    /// Encodes `state`, which is at the end of a commit on the lineage of `head`.
    pub(crate) async fn encode(
        &self,
        head: &Head,
        tree: &Tree,
        state: &RoomState,
    ) -> Result<Option<EncodedSnapshot>> {
        if state.seq() == 0 || state.cartridge().is_watched() {
            return Ok(None);
        }
        let at = head.at.with_seq(state.seq());
        tree.check(at)?;

        let version = self.cartridges.of(&head.room)?.snapshot_format().version();
        let key = SnapshotKey::new(head.room.key, tree.original(at), version);
        let record = self.record_hash(head, tree, at).await?;
        let bytes = format::encode(key, record, state).map_err(|cause| {
            let cause = format!("no snapshot can be made: {cause}");
            head.room.unreadable(at, cause)
        })?;

        Ok(Some(EncodedSnapshot {
            key,
            position: tree.position(at),
            bytes: Arc::new(bytes),
        }))
    }

    async fn record_hash(&self, head: &Head, tree: &Tree, at: At) -> Result<Hash> {
        if tree.position(at) == head.position {
            return Ok(head.hash);
        }
        let point = self.store.journal().point(tree, at).await?;
        Ok(point.hash)
    }
}
