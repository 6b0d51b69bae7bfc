use std::sync::Arc;

use roomlog_core::Cartridges;
use roomlog_core::{At, Hash, Head, Result, RoomState, Tree};
use roomlog_event_store::Store;
use roomlog_event_store::db::IDLE_LIMIT;

use crate::SnapshotKey;
use crate::cache::{Cache, new_cache};
use crate::format;
use crate::table::{self, Taken};

/// A store's snapshots, as this binary reads and writes them. Cheap to clone; clones share the cache.
#[derive(Clone, Debug)]
pub struct Snapshots {
    pub(crate) store: Store,
    pub(crate) cartridges: Cartridges,
    pub(crate) cache: Option<Cache>,
}

impl Snapshots {
    /// With no cache: for a process that loads each room once.
    pub fn new(store: &Store, cartridges: Cartridges) -> Self {
        Self {
            store: store.clone(),
            cartridges: cartridges,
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

    /// The bytes that the cache holds under this key.
    pub fn cached(&self, key: SnapshotKey) -> Option<Vec<u8>> {
        Some(self.cache.as_ref()?.get(&key)?.to_vec())
    }

    /// Stores a snapshot of `state`, which is the room's at `head`. A room with no events needs none.
    pub async fn save(&self, head: &Head, state: &RoomState) -> Result<Option<SnapshotKey>> {
        let tree = self.store.journal().tree(head).await?;
        let Some(taken) = self.take(head, &tree, state).await? else {
            return Ok(None);
        };
        let mut transaction = self.store.db().begin(IDLE_LIMIT).await?;
        table::put(&mut transaction, &taken).await?;
        transaction.commit().await?;
        if let Some(cache) = &self.cache {
            cache.insert(taken.key, taken.bytes);
        }
        Ok(Some(taken.key))
    }

    /// Encodes `state`, which is at the end of a commit on the lineage of `head`.
    pub(crate) async fn take(
        &self,
        head: &Head,
        tree: &Tree,
        state: &RoomState,
    ) -> Result<Option<Taken>> {
        if state.seq() == 0 {
            return Ok(None);
        }
        let at = head.at.with_seq(state.seq());
        tree.check(at)?;
        let (cartridge, position) = (self.cartridges.of(&head.room)?, tree.position(at));
        let key = SnapshotKey::new(
            head.room.key,
            tree.original(at),
            cartridge.snapshot_format().version(),
        );
        let record = self.record_hash(head, tree, at).await?;
        let bytes = format::encode(key, record, state);
        let bytes = bytes.map_err(|cause| {
            head.room
                .unreadable(at, format_args!("no snapshot can be made: {cause}"))
        })?;
        Ok(Some(Taken {
            key,
            position,
            bytes: Arc::new(bytes),
        }))
    }

    async fn record_hash(&self, head: &Head, tree: &Tree, at: At) -> Result<Hash> {
        match tree.position(at) == head.position {
            true => Ok(head.hash),
            false => Ok(self.store.journal().point(tree, at).await?.hash),
        }
    }
}
