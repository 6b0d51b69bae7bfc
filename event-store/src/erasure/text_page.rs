//! Going through one subject's personal texts a page at a time.

use roomlog_core::Result;

use crate::db::{Db, Statement, sql};

/// A stretch of the index of texts by subject. It splits no record's texts.
#[derive(Clone, Copy, Debug)]
pub struct TextPage {
    after: RecordPlace,
    pub(super) last: RecordPlace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::FromRow)]
pub(super) struct RecordPlace {
    pub room: i64,
    pub position: i64,
}

impl RecordPlace {
    /// Before every text.
    const START: Self = Self {
        room: i64::MIN,
        position: 0,
    };

    /// Past every text.
    const END: Self = Self {
        room: i64::MAX,
        position: i64::MAX,
    };
}

impl TextPage {
    /// Selects the page's texts, from `roomlog_personal p`. It takes the first five parameters.
    /// Order them by room and position, which leaves the planner one index.
    pub(crate) const CONDITION: &str =
        "p.subject = $1 AND (p.room, p.position) > ($2, $3) AND (p.room, p.position) <= ($4, $5)";

    /// Gives a query that has [`CONDITION`](Self::CONDITION) its parameters.
    pub(crate) fn bind<'a>(&self, query: Statement<'a>, subject: &'a str) -> Statement<'a> {
        query
            .bind(subject)
            .bind(self.after.room)
            .bind(self.after.position)
            .bind(self.last.room)
            .bind(self.last.position)
    }

    pub(super) async fn following(
        db: &Db,
        subject: &str,
        previous: Option<Self>,
        size: usize,
    ) -> Result<Option<Self>> {
        let after = match previous {
            Some(previous) => previous.last,
            None => RecordPlace::START,
        };
        if after == RecordPlace::END {
            return Ok(None);
        }

        let query = sql("SELECT room, position
             FROM roomlog_personal
             WHERE subject = $1 AND (room, position) > ($2, $3)
             ORDER BY room, position
             LIMIT 1 OFFSET $4");
        let query = query
            .bind(subject)
            .bind(after.room)
            .bind(after.position)
            .bind(size - 1);
        let last = db.read_first(query).await?.unwrap_or(RecordPlace::END);
        Ok(Some(Self { after, last }))
    }
}
