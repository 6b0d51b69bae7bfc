use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::{Detail, Error, Hash, Head, Listening, Pages, Record, Result, Span, Store};

/// A follower that has caught up asks again no more often than this, however busy other rooms are.
const GATHER: Duration = Duration::from_millis(20);

/// A room's journal from some position on, for ever. One loop serves history and live records, so there is no seam.
#[derive(Debug)]
pub struct Follow {
    store: Store,
    head: Head,
    /// The position and hash of the last record given.
    last: (u64, Hash),
    pages: Pages,
    appended: watch::Receiver<()>,
    poll: Duration,
    _listening: Arc<Listening>,
}

impl Store {
    /// Follows a room from the record after position `after`. `poll` bounds the delay if no hint arrives.
    pub async fn follow(&self, room: &str, after: u64, poll: Duration) -> Result<Follow> {
        let (appended, head) = (self.appended(), self.head(room).await?);
        if after > head.position {
            return Err(Error::invalid(format_args!("{} has only {} records", head.room, head.position)));
        }
        let hash = if after == 0 { Hash::default() } else { self.record(&head.room, after).await?.hash };
        let pages =
            self.pages(vec![Span { room: head.room.clone(), first: after + 1, last: head.position }], Detail::Whole);
        Ok(Follow { store: self.clone(), head, last: (after, hash), pages, appended, poll, _listening: self.listen() })
    }
}

impl Follow {
    /// The room.
    pub fn room(&self) -> &Arc<crate::Room> {
        &self.head.room
    }

    /// The next records; none if there was nothing new within the poll time.
    pub async fn next(&mut self) -> Result<Vec<Record>> {
        if self.last.0 >= self.head.position {
            tokio::time::sleep(GATHER).await;
            let _ = tokio::time::timeout(self.poll, self.appended.changed()).await;
            self.head = self.store.head(&self.head.room.name).await?;
            if self.head.position <= self.last.0 && self.head.hash != self.last.1 {
                return Err(self.head.room.damaged(self.last.0, "the record is gone: was the database restored?"));
            }
            let span = Span { room: self.head.room.clone(), first: self.last.0 + 1, last: self.head.position };
            self.pages = self.store.pages(vec![span], Detail::Whole);
        }
        let Some(page) = self.pages.next().await? else { return Ok(Vec::new()) };
        let mut records = page.records().collect::<Result<Vec<_>>>()?;
        self.store.attach_texts(self.head.room.key, &mut records).await?;
        if records[0].hash != records[0].expected_hash(&self.head.room, self.last.1) {
            return Err(self
                .head
                .room
                .damaged(records[0].position, "it does not follow the record before: was the database restored?"));
        }
        self.last = records.last().map_or(self.last, |last| (last.position, last.hash));
        Ok(records)
    }
}
