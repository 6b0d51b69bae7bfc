//! The read models as one request sees them: perhaps only one room's, and with the personal text of
//! what it read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use roomlog_core::{Cartridges, Code, Refusal, Result, RoomKey, Texts, commitments};
use roomlog_event_store::Store;

use crate::query::types::{Query, Row};

/// What a request may read, and what it has read. The default is that of no request: it reaches
/// every room and keeps nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct RequestScope {
    /// The only room that may be read.
    room: Option<Arc<str>>,
    /// The room in the request's path.
    pub asked_in: Option<Arc<str>>,
    personal_rows: Option<Arc<PersonalRows>>,
    /// For a player's request: the rules, which say whether a room hides anything.
    players_cartridges: Option<Cartridges>,
}

/// The JSON of the rows that were read and that mention personal text, by room.
#[derive(Debug, Default)]
struct PersonalRows(Mutex<BTreeMap<RoomKey, Vec<String>>>);

impl PersonalRows {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<RoomKey, Vec<String>>> {
        self.0.lock().expect("nothing panics with the rows locked")
    }
}

impl RequestScope {
    /// A scope that is confined already stays confined to the same room.
    pub fn for_request(&self, room: Option<&str>) -> Self {
        Self {
            room: self.room().or(room).map(Into::into),
            asked_in: self.asked_in.clone(),
            personal_rows: Some(Arc::default()),
            players_cartridges: self.players_cartridges.clone(),
        }
    }

    pub fn for_player(self, cartridges: &Cartridges) -> Self {
        Self {
            players_cartridges: Some(cartridges.clone()),
            ..self
        }
    }

    /// Whether the caller is not to learn this room's positions.
    pub async fn hides_positions(&self, store: &Store, room: &str) -> Result<bool> {
        let Some(cartridges) = &self.players_cartridges else {
            return Ok(false);
        };
        let head = store.head(room).await?;
        let cartridge = cartridges.of(&head.room);
        Ok(!cartridge.is_ok_and(|cartridge| cartridge.is_public()))
    }

    pub fn room(&self) -> Option<&str> {
        self.room.as_deref()
    }

    /// The query, narrowed to the room that may be read.
    pub fn confine(&self, query: &Query) -> Result<Query, Refusal> {
        let room = query.room.as_deref().or(self.room());
        self.check(room)?;
        Ok(Query {
            room: room.map(Into::into),
            ..query.clone()
        })
    }

    pub fn check_room(&self, room: &str) -> Result<(), Refusal> {
        self.check(Some(room))
    }

    pub fn check_all_rooms(&self) -> Result<(), Refusal> {
        self.check(None)
    }

    /// Refuses work on another room than the one that may be read. No room stands for all of them.
    pub fn check(&self, room: Option<&str>) -> Result<(), Refusal> {
        if self.room.is_none() || self.room() == room {
            return Ok(());
        }
        Err(Refusal::new(
            Code::Forbidden,
            "this token is for one room, and that is about others",
        ))
    }

    pub fn note_personal_rows(&self, store: &Store, rows: &[Row<String>]) {
        let Some(personal_rows) = &self.personal_rows else {
            return;
        };
        for row in rows {
            if commitments(&row.data).next().is_some() {
                let room = store.key(&row.room);
                let mut by_room = personal_rows.lock();
                by_room.entry(room).or_default().push(row.data.clone());
            }
        }
    }

    /// Puts personal text in place of those commitments in `json` that a noted row holds.
    pub async fn resolve(&self, store: &Store, json: String) -> Result<String> {
        let Some(personal_rows) = &self.personal_rows else {
            return Ok(json);
        };
        let wanted: BTreeSet<_> = commitments(&json).map(|commitment| commitment.0).collect();
        let by_room = personal_rows.lock().clone();

        let mut texts = Texts::default();
        for (room, mut rows) in by_room {
            rows.retain(|row| commitments(row).any(|commitment| wanted.contains(&commitment.0)));
            let rows: Vec<_> = rows.iter().map(String::as_str).collect();
            let found = store.texts().mentioned_in_rows(room, rows.clone()).await?;

            let mentioned = rows.into_iter().flat_map(commitments);
            texts.extend(mentioned.filter_map(|commitment| found.get(commitment).cloned()));
        }
        Ok(texts.resolve(&json).into_owned())
    }
}
