//! Reading a partition's feed.

use std::collections::BTreeSet;

use roomlog_core::{Result, RoomKey, Time};

use crate::db::{Db, sql};

/// A place in one partition's feed. Every append up to it has committed, and every later one gets a
/// higher place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    /// The number of appends that the partition had taken.
    pub feed: i64,
    /// Identifies that append's records, since a restored database gives the same number to other
    /// appends.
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

/// Entries that one statement deletes.
const TRIMMED_AT_ONCE: usize = 4096;

#[derive(sqlx::FromRow)]
struct EntryRow {
    feed: i64,
    mark: i64,
    room: i64,
}

impl EntryRow {
    fn cursor(&self) -> Cursor {
        Cursor {
            feed: self.feed,
            mark: self.mark,
        }
    }
}

pub(super) async fn ends(db: &Db) -> Result<Vec<Cursor>> {
    let query = sql("SELECT p.feed,
            coalesce((SELECT mark FROM roomlog_feed f WHERE f.part = p.part AND f.feed = p.feed), 0)
         FROM roomlog_partitions p
         ORDER BY p.part");
    let rows = db.read(query).await?;
    let ends = rows.into_iter().map(|(feed, mark)| Cursor { feed, mark });
    Ok(ends.collect())
}

pub(super) async fn changes(
    db: &Db,
    part: i64,
    cursor: Cursor,
    appends: u32,
) -> Result<Option<Changes>> {
    // The cursor's own entry is read in the same statement, and so in the same history, as the
    // rest.
    let has_own_entry = cursor.feed > 0;
    let limit = u64::from(appends) + u64::from(has_own_entry);
    let query = sql("SELECT feed, mark, room
         FROM roomlog_feed
         WHERE part = $1 AND feed >= $2
         ORDER BY feed
         LIMIT $3");
    let query = query.bind(part).bind(cursor.feed).bind(limit);
    let mut entries = db.read::<EntryRow>(query).await?.into_iter();

    if has_own_entry {
        let first = entries.next().map(|entry| entry.cursor());
        if first != Some(cursor) {
            return Ok(None);
        }
    } else {
        let first = entries.as_slice().first();
        let is_trimmed = first.is_some_and(|entry| entry.feed > 1);
        if is_trimmed {
            return Ok(None);
        }
    }

    let mut rooms = Vec::new();
    let mut seen = BTreeSet::new();
    let mut next = cursor;
    for entry in entries {
        let is_new = seen.insert(entry.room);
        if is_new {
            rooms.push(RoomKey {
                part,
                id: entry.room,
            });
        }
        next = entry.cursor();
    }
    Ok(Some(Changes { rooms, next }))
}

pub(super) async fn cartridges(
    db: &Db,
    part: i64,
    after: Cursor,
    until: Cursor,
) -> Result<BTreeSet<String>> {
    let query = sql("SELECT r.cartridge
         FROM roomlog_feed f
         {each roomlog_rooms r ON r.part = f.part AND r.room = f.room}
         WHERE f.part = $1 AND f.feed > $2 AND f.feed <= $3");
    let query = query.bind(part).bind(after.feed).bind(until.feed);
    let names: Vec<(String,)> = db.read(query).await?;
    Ok(names.into_iter().map(|(name,)| name).collect())
}

/// Deletes only from the start of the feed, since a reader would not notice a gap.
pub(super) async fn trim(db: &Db, part: i64, keep: Cursor, keep_since: Time) -> Result<u64> {
    let query = sql(
        "SELECT feed, time FROM roomlog_feed WHERE part = $1 AND feed < $2
         ORDER BY feed LIMIT $3",
    );
    let query = query.bind(part).bind(keep.feed).bind(TRIMMED_AT_ONCE);
    let first: Vec<(i64, i64)> = db.read(query).await?;

    let old = first
        .iter()
        .take_while(|(_, time)| *time < keep_since.micros());
    let Some((last, _)) = old.last() else {
        return Ok(0);
    };
    let delete = sql("DELETE FROM roomlog_feed WHERE part = $1 AND feed <= $2");
    db.execute(delete.bind(part).bind(*last)).await
}
