//! Following one room's journal as it grows.

use std::sync::Arc;
use std::time::Duration;

use roomlog_core::{Error, Hash, Head, Record, Result, Room, Span};

use crate::read::Detail;
use crate::store::Store;
use crate::work::RoomWatch;

/// A batch ends with the record that takes it past this. It is what a follower that stops reading
/// holds on to.
const BATCH_BYTES: usize = 128 << 10;

/// What a record counts for besides its payload, entities and personal texts.
const ENVELOPE_BYTES: usize = 400;

/// Records in the first batch, when nothing is known of their size.
const FIRST_BATCH: u64 = 8;

/// A room's journal from some position on, for ever. One loop serves history and live records, so
/// there is no seam.
#[derive(Debug)]
pub struct Follow {
    store: Store,
    head: Head,
    /// The position of the last record given.
    position: u64,
    /// That record's hash.
    hash: Hash,
    /// How many records to ask for next, going by the size of those before.
    batch: u64,
    watch: RoomWatch,
}

impl Follow {
    /// Follows a room from the record after position `after`. `poll` bounds the delay if no hint
    /// arrives.
    pub async fn start(store: &Store, room: &str, after: u64, poll: Duration) -> Result<Follow> {
        let watch = store.feed().watch(store.key(room), poll);
        let turn = watch.turn().await;
        let head = store.head(room).await?;
        if after > head.position {
            return Err(Error::invalid(format_args!(
                "{} has only {} records",
                head.room, head.position
            )));
        }
        let hash = if after == 0 {
            Hash::default()
        } else {
            store.journal().record(&head.room, after).await?.hash
        };
        drop(turn);

        Ok(Follow {
            store: store.clone(),
            head,
            position: after,
            hash,
            batch: FIRST_BATCH,
            watch,
        })
    }

    /// The room.
    pub fn room(&self) -> &Arc<Room> {
        &self.head.room
    }

    /// The next few records. It waits for as long as there are none.
    pub async fn next(&mut self) -> Result<Vec<Record>> {
        while self.position >= self.head.position {
            self.watch.changed().await;
            self.read_head().await?;
        }

        let (records, bytes) = self.read_batch().await?;
        let room = self.room();
        let (Some(first), Some(last)) = (records.first(), records.last()) else {
            return Err(room.damaged(self.position + 1, "the record is missing"));
        };
        if first.hash != first.expected_hash(room, self.hash) {
            let cause = "it does not follow the record before: was the database restored?";
            return Err(room.damaged(first.position, cause));
        }

        self.position = last.position;
        self.hash = last.hash;
        self.batch = (records.len() * BATCH_BYTES).div_ceil(bytes) as u64;
        Ok(records)
    }

    async fn read_head(&mut self) -> Result<()> {
        let _turn = self.watch.turn().await;
        self.head = self.store.head(&self.head.room.name).await?;
        if self.head.position <= self.position && self.head.hash != self.hash {
            let cause = "the record is gone: was the database restored?";
            return Err(self.room().damaged(self.position, cause));
        }
        Ok(())
    }

    /// Returns the records and their size.
    async fn read_batch(&self) -> Result<(Vec<Record>, usize)> {
        let _turn = self.watch.turn().await;
        let last = self.head.position.min(self.position + self.batch);
        let span = Span {
            room: self.room().clone(),
            first: self.position + 1,
            last,
        };
        let mut pages = self.store.journal().pages(vec![span], Detail::Whole);
        let Some(page) = pages.next().await? else {
            return Ok((Vec::new(), 0));
        };
        // It would else go on reading ahead.
        drop(pages);
        let mut records = page.records().collect::<Result<Vec<_>>>()?;

        // Once so that no text is read in vain, and again since the texts count too.
        cut_to_size(&mut records);
        let texts = self.store.texts();
        texts.attach(self.room().key, &mut records).await?;
        let bytes = cut_to_size(&mut records);
        Ok((records, bytes))
    }
}

/// Drops the records past [`BATCH_BYTES`], and returns the size of the rest.
fn cut_to_size(records: &mut Vec<Record>) -> usize {
    let mut kept = 0;
    let mut bytes = 0;
    while kept < records.len() && bytes < BATCH_BYTES {
        bytes += size(&records[kept]);
        kept += 1;
    }
    records.truncate(kept);
    bytes
}

fn size(record: &Record) -> usize {
    let entities: usize = record.entities.iter().map(|name| name.len()).sum();
    let texts: usize = record.personal.iter().map(|text| text.json().len()).sum();
    ENVELOPE_BYTES + record.data.len() + entities + texts
}
