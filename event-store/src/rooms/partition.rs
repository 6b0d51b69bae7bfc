//! Grouping items by the partitions of their rooms.

use std::collections::BTreeMap;

use roomlog_core::RoomKey;

/// Splits work by partition, since a statement that names one partition can run on one shard.
pub fn by_partition<T>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> RoomKey,
) -> BTreeMap<i64, Vec<T>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for item in items {
        groups.entry(key(&item).part).or_default().push(item);
    }
    groups
}
