//! Snapshots' bytes in memory, up to a total size.

use std::sync::Arc;

use moka::policy::EvictionPolicy;
use rkyv::util::AlignedVec;

use crate::key::SnapshotKey;

/// A snapshot's bytes, aligned as rkyv needs them.
pub(crate) type Bytes = Arc<AlignedVec>;

pub(crate) type Cache = moka::sync::Cache<SnapshotKey, Bytes>;

pub(crate) fn new_cache(capacity_bytes: u64) -> Cache {
    Cache::builder()
        .max_capacity(capacity_bytes)
        .weigher(|_, bytes: &Bytes| bytes.capacity().try_into().unwrap_or(u32::MAX))
        // The default policy may turn a new entry away in favour of rooms that were popular last
        // week.
        .eviction_policy(EvictionPolicy::lru())
        .build()
}

pub(crate) fn aligned(stored: &[u8]) -> Bytes {
    let mut bytes = AlignedVec::with_capacity(stored.len());
    bytes.extend_from_slice(stored);
    Arc::new(bytes)
}
