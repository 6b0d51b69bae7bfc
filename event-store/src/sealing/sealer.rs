//! Sealing a room: reading its oldest rows, checking their hashes, and replacing them by segments.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use roomlog_core::limits::MOST_COMMIT_EVENTS;
use roomlog_core::{Append, Error, Hash, Head, Record, Result, Room, Span};

use crate::db::Db;
use crate::read::{Detail, Journal, Progress, SealedEnd, UnsealedRoom, unsealed_rooms};
use crate::rooms::Rooms;
use crate::segment::SEGMENT_RECORDS;
use crate::work::Feed;
use crate::write::SealedRecords;

/// Records in one transaction, when nothing sets the pace. Each writes much of the room's index of
/// commands again, so they should be few; on SQLite appends wait for each.
const BULK_RECORDS: u64 = 8192;

/// A transaction takes no more pages of records once it has this many bytes.
const BATCH_BYTES: usize = 8 << 20;

/// A segment that takes more is not packed again, however few its records.
const SMALL_SEGMENT_BYTES: i64 = 64 << 10;

/// A checkout, and the events that follow it.
const MOST_COMMIT_RECORDS: usize = 1 + MOST_COMMIT_EVENTS;

/// Rooms that one statement finds.
pub(super) const ROOMS_AT_ONCE: usize = 256;

/// Keeps two cores busy while one waits for the database, and leaves connections for others.
const PARTITIONS_AT_ONCE: usize = 3;

/// What sealing every room came to.
#[derive(Clone, Debug, Default)]
pub struct Compacted {
    /// The records that this run sealed.
    pub sealed: u64,
    /// Why each room that is damaged was left as it is.
    pub damaged: Vec<Error>,
}

/// Seals records. Any number can work at once, beside anything else. Older binaries must have been
/// shut out.
#[derive(Clone, Debug)]
pub struct Sealer {
    db: Db,
    rooms: Rooms,
    journal: Journal,
    feed: Feed,
    segment_records: u64,
}

impl Sealer {
    pub(crate) fn new(db: &Db, rooms: &Rooms, journal: &Journal, feed: &Feed) -> Self {
        Self {
            db: db.clone(),
            rooms: rooms.clone(),
            journal: journal.clone(),
            feed: feed.clone(),
            segment_records: SEGMENT_RECORDS,
        }
    }

    /// One that makes smaller segments, for tests of their edges.
    pub fn with_segments_of(&self, records: u64) -> Self {
        Self {
            segment_records: records.clamp(1, SEGMENT_RECORDS),
            ..self.clone()
        }
    }

    /// How many records of live rooms are rows.
    pub async fn count_unsealed(&self) -> Result<u64> {
        let mut count = 0;
        for part in 0..i64::from(self.rooms.partitions()) {
            let mut from = Some(0);
            while let Some(first_id) = from {
                let page = self.unsealed(part, first_id, ROOMS_AT_ONCE).await?;
                for (head, rows) in &page.rooms {
                    count += (head.position + 1).saturating_sub(rows.first);
                }
                from = page.next;
            }
        }
        Ok(count)
    }

    /// Seals every record that is there when its room has its turn.
    pub async fn seal_all(&self, progress: Progress<'_>) -> Result<Compacted> {
        let parts = stream::iter(0..i64::from(self.rooms.partitions()));
        let mut outcomes = parts
            .map(|part| self.seal_partition(part, progress))
            .buffer_unordered(PARTITIONS_AT_ONCE);

        let mut all = Compacted::default();
        while let Some(one) = outcomes.try_next().await? {
            all.sealed += one.sealed;
            all.damaged.extend(one.damaged);
        }
        Ok(all)
    }

    async fn seal_partition(&self, part: i64, progress: Progress<'_>) -> Result<Compacted> {
        let mut compacted = Compacted::default();
        let mut from = Some(0);
        while let Some(first_id) = from {
            let page = self.unsealed(part, first_id, ROOMS_AT_ONCE).await?;
            for (head, _) in &page.rooms {
                let sealing = self.seal_up_to(head, |records| {
                    compacted.sealed += records;
                    progress(records);
                });
                match sealing.await {
                    Err(damage @ Error::Unreadable { .. }) => compacted.damaged.push(damage),
                    other => other?,
                }
            }
            from = page.next;
        }
        Ok(compacted)
    }

    async fn seal_up_to(&self, head: &Head, mut progress: impl FnMut(u64)) -> Result<()> {
        loop {
            let records = self.seal(head, BULK_RECORDS).await?;
            if records == 0 {
                return Ok(());
            }
            progress(records);
        }
    }

    /// The live ones among the next `limit` rooms that have rows, from this id on.
    pub(super) async fn unsealed(
        &self,
        part: i64,
        first_id: i64,
        limit: usize,
    ) -> Result<UnsealedPage> {
        let found = unsealed_rooms(&self.db, part, first_id, limit).await?;
        let next = found
            .get(limit - 1)
            .and_then(|last| last.key.id.checked_add(1));

        let heads = self.rooms.heads(found.iter().map(|room| room.key)).await?;
        let mut rooms = Vec::new();
        for head in heads {
            if let Ok(index) = found.binary_search_by_key(&head.room.key, |room| room.key) {
                rooms.push((head, found[index]));
            }
        }
        Ok(UnsealedPage { rooms, next })
    }

    /// Seals a room's first rows in one transaction: whole commits, up to `head`, and no more than
    /// `most` records unless one commit has more. Returns how many; 0 if there are none.
    ///
    /// Rows that are damaged are left as they are, with an error that names the place.
    pub async fn seal(&self, head: &Head, most: u64) -> Result<u64> {
        match self.try_seal(head, most).await {
            Err(Error::Unreadable { .. }) if self.rooms.has_changed_hands(head).await? => Ok(0),
            outcome => outcome,
        }
    }

    async fn try_seal(&self, head: &Head, most: u64) -> Result<u64> {
        let mut end = self.sealed_end(&head.room).await?;
        while end.position() < head.position {
            let first = end.position() + 1;
            let rows = self.read_commits(head, first, most).await?;
            let (previous, mut records) = self.to_repack(head, &end, rows.len() as u64).await?;
            records.extend(rows);

            let room = head.room.clone();
            let after = end.clone();
            let segment_records = self.segment_records;
            let sealed = off_thread(move || {
                check_chain(&room, previous, &records)?;
                SealedRecords::new(&room, after, previous, &records, segment_records)
            })
            .await?;
            if sealed.replace_rows(&self.db).await? {
                return Ok(sealed.count());
            }

            // Another sealer came first, unless nothing has moved.
            let end_now = self.sealed_end(&head.room).await?;
            if end_now == end {
                let cause = "the rows from here on are not the records that were read";
                return Err(head.room.damaged(first, cause));
            }
            end = end_now;
        }
        Ok(0)
    }

    /// The records of the room's last segment if it is small, and has room for `added` more; else
    /// none. With them comes the hash before. A segment for each record of a slow game would take
    /// more space than rows.
    async fn to_repack(
        &self,
        head: &Head,
        end: &SealedEnd,
        added: u64,
    ) -> Result<(Hash, Vec<Record>)> {
        let count = end.last_count();
        let is_small = count < self.segment_records / 4 && end.last_size() < SMALL_SEGMENT_BYTES;
        if count == 0 || !is_small || count + added > self.segment_records {
            return Ok((end.hash(), Vec::new()));
        }

        let before = end.query_previous(head.room.key);
        let before: SealedEnd = self.db.read_first(before).await?.unwrap_or_default();
        let first = end.position() + 1 - count;
        match self.read(head, first, count, usize::MAX).await {
            Ok(records) if before.position() + 1 == first => Ok((before.hash(), records)),
            Err(error) if error.is_transient() => Err(error),
            // Damage is left for verification to name.
            _ => Ok((end.hash(), Vec::new())),
        }
    }

    async fn sealed_end(&self, room: &Room) -> Result<SealedEnd> {
        let end = self.db.read_first(SealedEnd::query(room.key)).await?;
        Ok(end.unwrap_or_default())
    }

    async fn read_commits(&self, head: &Head, first: u64, most: u64) -> Result<Vec<Record>> {
        let mut records = self.read(head, first, most.max(1), BATCH_BYTES).await?;
        if !records.iter().any(Record::ends_commit) {
            let claimed_size = records[0].commit_size as usize;
            let size = claimed_size.clamp(1, MOST_COMMIT_RECORDS) as u64;
            records = self.read(head, first, size, usize::MAX).await?;
        }

        let Some(last) = records.iter().rposition(Record::ends_commit) else {
            return Err(head.room.damaged(first, "the commit is cut short"));
        };
        records.truncate(last + 1);
        Ok(records)
    }

    /// Up to `count` records, or about `bytes` of them.
    async fn read(&self, head: &Head, first: u64, count: u64, bytes: usize) -> Result<Vec<Record>> {
        let span = Span {
            room: head.room.clone(),
            first,
            last: head.position.min(first.saturating_add(count - 1)),
        };
        let mut pages = self.journal.pages(vec![span], Detail::Whole);
        let mut records = Vec::new();
        let mut weight = 0;
        while weight < bytes
            && let Some(page) = pages.next().await?
        {
            for record in page.records() {
                let record = record?;
                weight += record.weight();
                records.push(record);
            }
        }
        Ok(records)
    }

    /// Stores an append as segments, after sealing the rows before it. Its commands are known to be
    /// new. Returns false, with the append not stored, if that cannot be done.
    pub(crate) async fn append(&self, append: &Arc<Append>) -> Result<bool> {
        let room = append.head().room.clone();
        let previous = Head {
            position: append.previous_position(),
            ..append.head().clone()
        };
        match self.seal_up_to(&previous, |_| {}).await {
            Err(Error::Unreadable { .. }) => return Ok(false),
            other => other?,
        }
        let end = self.sealed_end(&room).await?;
        if end.position() != previous.position || end.hash() != *append.previous_hash() {
            return Ok(false);
        }

        let own = append.clone();
        let most = self.segment_records;
        let hash = end.hash();
        let sealed =
            off_thread(move || SealedRecords::new(&room, end, hash, own.records(), most)).await?;
        let is_stored = sealed.append(&self.db, append).await?;
        self.feed.announce();
        Ok(is_stored)
    }
}

/// Some of a partition's rooms that have rows.
pub(super) struct UnsealedPage {
    pub rooms: Vec<(Head, UnsealedRoom)>,
    /// The id to go on from.
    pub next: Option<i64>,
}

/// A segment keeps few hashes whole, so one that is wrong would be lost, with the evidence.
fn check_chain(room: &Room, mut previous: Hash, records: &[Record]) -> Result<()> {
    for record in records {
        if record.hash != record.expected_hash(room, previous) {
            return Err(room.damaged(record.position, "the record does not match its hash"));
        }
        previous = record.hash;
    }
    Ok(())
}

/// Packing takes milliseconds, which rooms on the same thread would wait for.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|stopped| Error::Unavailable(stopped.to_string()))?
}
