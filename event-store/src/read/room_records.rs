//! Reading the whole of a room's journal, for a copy of it.

use roomlog_core::{Head, Record, Result, RoomKey, Span};

use super::pages::{Detail, Pages};
use crate::db::Db;
use crate::texts::PersonalTexts;

/// A room's records on every branch, from the first up to a head.
#[derive(Debug)]
pub struct RoomRecords {
    room: RoomKey,
    pages: Pages,
    /// None if the records go without them.
    texts: Option<PersonalTexts>,
}

impl RoomRecords {
    pub(super) fn new(db: &Db, head: &Head) -> Self {
        let whole_journal = Span {
            room: head.room.clone(),
            first: 1,
            last: head.position,
        };
        Self {
            room: head.room.key,
            pages: Pages::new(db, vec![whole_journal], Detail::Whole),
            texts: Some(PersonalTexts::new(db)),
        }
    }

    /// Leaves the personal texts unread.
    pub(crate) fn skip_texts(&mut self) {
        self.texts = None;
    }

    /// The next page of records, or none after the last.
    pub async fn next(&mut self) -> Result<Option<Vec<Record>>> {
        let Some(page) = self.pages.next().await? else {
            return Ok(None);
        };
        let mut records = page.records().collect::<Result<Vec<_>>>()?;
        if let Some(texts) = &self.texts {
            texts.attach_own(self.room, &mut records).await?;
        }
        Ok(Some(records))
    }
}
