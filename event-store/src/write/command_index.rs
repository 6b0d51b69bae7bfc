//! Adding to a room's index of sealed command ids.

use roomlog_core::{Result, Room, RoomKey};

use crate::db::{TableParameter, Transaction, sql};
use crate::read::{BucketRow, buckets_of};
use crate::segment::{Bucket, CommandEntry};

/// With at least one new entry for this many sealed records, most buckets get an entry. Reading
/// them all is then quicker than looking each up.
const SCAN_RATIO: u64 = 100;

/// `entries` are in order. `sealed` is the number of records that the index covers so far.
pub(super) async fn add(
    transaction: &mut Transaction,
    room: &Room,
    sealed: u64,
    entries: &[CommandEntry],
) -> Result<()> {
    let key = room.key;
    let mut buckets = if sealed == 0 {
        vec![Bucket::default()]
    } else if entries.is_empty() {
        return Ok(());
    } else if sealed <= SCAN_RATIO * entries.len() as u64 {
        all_buckets(transaction, key).await?
    } else {
        buckets_for(transaction, key, entries).await?
    };
    buckets.sort_unstable_by_key(|bucket| bucket.low);
    buckets.dedup_by_key(|bucket| bucket.low);
    if buckets.is_empty() {
        return Err(room.damaged(sealed, "the index of sealed command ids is missing"));
    }

    let mut changed = Vec::new();
    let mut unplaced = entries;
    for (index, bucket) in buckets.iter().enumerate() {
        let end = buckets.get(index + 1).map_or(i64::MAX, |next| next.low);
        let count = unplaced.partition_point(|entry| entry.fingerprint.number() < end);
        let (own, later) = unplaced.split_at(count);
        if !own.is_empty() || sealed == 0 {
            changed.extend(bucket.with(own));
        }
        unplaced = later;
    }

    let rows = TableParameter::default()
        .integer("part", changed.iter().map(|_| key.part))
        .integer("room", changed.iter().map(|_| key.id))
        .integer("low", changed.iter().map(|bucket| bucket.low))
        .blob("entries", changed.iter().map(|bucket| &bucket.entries[..]));
    let replace = "ON CONFLICT (part, room, low) DO UPDATE SET entries = excluded.entries";
    transaction
        .upsert("roomlog_sealed_commands", &rows, replace)
        .await
}

async fn all_buckets(transaction: &mut Transaction, room: RoomKey) -> Result<Vec<Bucket>> {
    let query =
        sql("SELECT low, entries FROM roomlog_sealed_commands WHERE part = $1 AND room = $2");
    transaction.fetch(query.bind(room.part).bind(room.id)).await
}

async fn buckets_for(
    transaction: &mut Transaction,
    room: RoomKey,
    entries: &[CommandEntry],
) -> Result<Vec<Bucket>> {
    let fingerprints: Vec<_> = entries
        .iter()
        .map(|entry| (room, entry.fingerprint))
        .collect();
    let query = buckets_of(room.part, &fingerprints);
    let rows: Vec<BucketRow> = transaction.fetch(query).await?;
    Ok(rows.into_iter().map(|row| row.bucket).collect())
}
