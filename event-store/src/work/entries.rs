//! Reading a partition's feed.

use std::collections::BTreeSet;

use crate::db::{Db, sql};
use roomlog_core::{Result, RoomKey};

/// A place in one partition's feed. Every append up to it has committed, and every later one gets a higher place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    /// The number of appends that the partition had taken.
    pub feed: i64,
    /// Identifies that append's records, since a restored database gives the same number to other appends.
    pub mark: i64,
}

/// The rooms that were appended to between two places in a feed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Changes {
    /// Each room once, in the order of its first append.
    pub rooms: Vec<RoomKey>,
    /// Where to go on from, once those rooms are dealt with.
    pub next: Cursor,
}

pub(super) async fn ends(db: &Db) -> Result<Vec<Cursor>> {
    let query = sql(
            "SELECT p.feed, coalesce((SELECT mark FROM roomlog_feed f WHERE f.part = p.part AND f.feed = p.feed), 0)
             FROM roomlog_partitions p ORDER BY p.part",
        );
    Ok(db
        .read(query)
        .await?
        .into_iter()
        .map(|(feed, mark)| Cursor { feed, mark })
        .collect())
}
pub(super) async fn changes(
    db: &Db,
    part: i64,
    cursor: Cursor,
    appends: u32,
) -> Result<Option<Changes>> {
    // The cursor's own entry is read in the same statement, and so in the same history, as the rest.
    let query = sql(
        "SELECT feed, mark, room FROM roomlog_feed WHERE part = $1 AND feed >= $2 ORDER BY feed LIMIT $3",
    );
    let limit = u64::from(appends) + u64::from(cursor.feed > 0);
    let entries: Vec<(i64, i64, i64)> = db
        .read(query.bind(part).bind(cursor.feed).bind(limit))
        .await?;
    let mut entries = entries
        .into_iter()
        .map(|(feed, mark, id)| (Cursor { feed, mark }, RoomKey { part, id }));
    if cursor.feed > 0 && entries.next().is_none_or(|(own, _)| own != cursor) {
        return Ok(None);
    }
    let (mut changes, mut seen) = (
        Changes {
            rooms: Vec::new(),
            next: cursor,
        },
        BTreeSet::new(),
    );
    for (next, room) in entries {
        changes.rooms.extend(seen.insert(room).then_some(room));
        changes.next = next;
    }
    Ok(Some(changes))
}
