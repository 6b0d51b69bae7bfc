//! Where a page of a search ended, written as `position:room`.

use std::fmt;

use roomlog_core::text::excerpt;
use roomlog_core::{Error, Result, check_name};

use super::query::Search;

#[derive(Clone, Copy)]
pub(super) struct SearchCursor<'a> {
    pub position: u64,
    pub room: &'a str,
}

impl<'a> SearchCursor<'a> {
    /// The cursor that a search goes on from; none for its first page.
    pub fn of(search: &'a Search) -> Result<Option<Self>> {
        let Some(text) = &search.after else {
            return Ok(None);
        };
        match Self::parse(text) {
            Some(cursor) if cursor.fits(search) => Ok(Some(cursor)),
            _ => Err(Error::invalid(format_args!(
                "{} is not the `next` of this search",
                excerpt(text)
            ))),
        }
    }

    fn parse(text: &'a str) -> Option<Self> {
        let (position, room) = text.split_once(':')?;
        check_name("room name", room).ok()?;

        // The database's positions are signed.
        let position: i64 = position.parse().ok()?;
        let position = u64::try_from(position).ok()?;
        Some(Self { position, room })
    }

    fn fits(&self, search: &Search) -> bool {
        search.room.as_ref().is_none_or(|only| only == self.room)
    }
}

impl fmt::Display for SearchCursor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.position, self.room)
    }
}
