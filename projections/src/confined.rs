//! The read models as one request sees them: perhaps only one room's, and with the personal text of what it read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use roomlog_core::Code;
use roomlog_core::{Refusal, Result, RoomKey, Texts, commitments};

use crate::{Projections, Query, Row};

/// The JSON of the rows that were read and that mention personal text, by room.
#[derive(Debug, Default)]
pub(crate) struct PersonalRows(Mutex<BTreeMap<RoomKey, Vec<String>>>);

impl PersonalRows {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<RoomKey, Vec<String>>> {
        self.0.lock().expect("nothing panics with the rows locked")
    }
}

impl Projections {
    /// The same read models for one request, whose answer then goes through [`resolve`](Self::resolve).
    ///
    /// With a room, a query that names none is about that one, and whatever is about other rooms is `Forbidden`.
    pub fn for_request(&self, room: Option<&str>) -> Self {
        let confined_to = self.confined_to.clone().or(room.map(Into::into));
        Self {
            confined_to,
            personal_rows: Some(Arc::default()),
            ..self.clone()
        }
    }

    /// The only room whose rows can be read, as in a lookup whose caller has a token for one room.
    pub fn confined_to(&self) -> Option<&str> {
        self.confined_to.as_deref()
    }

    /// `json` with personal text, or null once erased, in place of each commitment from a row that this request read.
    ///
    /// Other commitments stay as they are, so a caller cannot get at a text by naming it.
    pub async fn resolve(&self, json: String) -> Result<String> {
        let Some(personal_rows) = &self.personal_rows else {
            return Ok(json);
        };
        let wanted: BTreeSet<_> = commitments(&json).map(|commitment| commitment.0).collect();
        let by_room = personal_rows.lock().clone();
        let mut texts = Texts::default();
        for (room, mut rows) in by_room {
            rows.retain(|row| commitments(row).any(|commitment| wanted.contains(&commitment.0)));
            let rows: Vec<_> = rows.iter().map(String::as_str).collect();
            let found = self.store.texts().mentioned_in(room, rows.clone()).await?;
            let mentioned = rows.into_iter().flat_map(commitments);
            texts.extend(mentioned.filter_map(|commitment| found.get(commitment).cloned()));
        }
        Ok(texts.resolve(&json).into_owned())
    }

    pub(crate) fn note_personal_rows(&self, rows: &[Row<String>]) {
        let Some(personal_rows) = &self.personal_rows else {
            return;
        };
        for row in rows
            .iter()
            .filter(|row| commitments(&row.data).next().is_some())
        {
            personal_rows
                .lock()
                .entry(self.store.key(&row.room))
                .or_default()
                .push(row.data.clone());
        }
    }

    /// The query, narrowed to the room that may be read.
    pub(crate) fn confine(&self, query: &Query) -> Result<Query, Refusal> {
        let room = query.room.as_deref().or(self.confined_to());
        self.check_reach(room)?;
        Ok(Query {
            room: room.map(Into::into),
            ..query.clone()
        })
    }

    /// Refuses work on another room than the one that may be read. No room stands for all of them.
    pub(crate) fn check_reach(&self, room: Option<&str>) -> Result<(), Refusal> {
        if self.confined_to.is_none() || self.confined_to() == room {
            return Ok(());
        }
        Err(Refusal::new(
            Code::Forbidden,
            "this token is for one room, and that is about others",
        ))
    }
}
