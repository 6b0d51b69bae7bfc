//! Going through the rooms of one partition, a page at a time.

use roomlog_core::{Head, Result};
use roomlog_event_store::Store;

/// Below every room's id.
const BEFORE_ALL: i64 = -1;

pub(crate) struct RoomPages<'a> {
    store: &'a Store,
    part: i64,
    size: usize,
    /// The id of the last room so far.
    after: i64,
}

impl<'a> RoomPages<'a> {
    pub fn new(store: &'a Store, part: i64, size: usize) -> Self {
        Self {
            store,
            part,
            size,
            after: BEFORE_ALL,
        }
    }

    /// None after the last page.
    pub async fn next(&mut self) -> Result<Option<Vec<Head>>> {
        let rooms = self.store.rooms();
        let heads = rooms.in_partition(self.part, self.after, self.size).await?;
        let Some(last) = heads.last() else {
            return Ok(None);
        };
        self.after = last.room.key.id;
        Ok(Some(heads))
    }
}
