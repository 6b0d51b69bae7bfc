//! Where each subject's personal texts are.

use std::collections::HashMap;
use std::sync::Arc;

use roomlog_core::{At, Result, Room, RoomKey, Time};
use serde_json::value::RawValue;

use super::pages::Detail;
use super::scattered;
use crate::db::{Db, sql};
use crate::erasure::TextPage;

/// One of a subject's personal texts.
#[derive(Clone, Debug)]
pub struct SubjectText {
    /// Its room's name.
    pub room: String,
    /// The event that brought it.
    pub at: At,
    /// That event's time.
    pub time: Time,
    /// That event's type, as stored.
    pub kind: String,
    /// None once erased.
    pub value: Option<Box<RawValue>>,
}

#[derive(sqlx::FromRow)]
struct SubjectTextRow {
    part: i64,
    room: i64,
    name: String,
    cartridge: String,
    position: i64,
    value: Option<String>,
}

impl SubjectTextRow {
    fn key(&self) -> RoomKey {
        RoomKey {
            part: self.part,
            id: self.room,
        }
    }

    fn place(&self) -> (Arc<Room>, u64) {
        let room = Room {
            key: self.key(),
            name: self.name.as_str().into(),
            cartridge: self.cartridge.as_str().into(),
        };
        (Arc::new(room), self.position.try_into().unwrap_or(0))
    }
}

/// How many of a subject's texts a room has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextCount {
    /// The room's name.
    pub room: String,
    /// The texts that are not erased.
    pub texts: u64,
}

/// Finds personal texts by their subjects.
#[derive(Clone, Debug)]
pub struct Subjects {
    db: Db,
}

impl Subjects {
    pub(crate) fn new(db: &Db) -> Self {
        Self { db: db.clone() }
    }

    /// The subject's texts in a page, leaving out those of archived rooms.
    pub async fn texts(&self, subject: &str, page: TextPage) -> Result<Vec<SubjectText>> {
        let query = sql(format!(
            "SELECT p.part, p.room, m.name, m.cartridge, p.position, p.value
             FROM (SELECT * FROM roomlog_personal p WHERE {} ORDER BY room, position) AS p
             {{each roomlog_rooms m ON m.part = p.part AND m.room = p.room AND m.archived = 0}}
             ORDER BY p.room, p.position, p.commitment",
            TextPage::CONDITION
        ));
        let rows: Vec<SubjectTextRow> = self.db.read(page.bind(query, subject)).await?;

        let mut events = HashMap::new();
        let places = rows.iter().map(SubjectTextRow::place).collect();
        let unreadable = scattered::visit(&self.db, places, Detail::Entry, |page| {
            for entry in page.entries() {
                let (room, entry) = entry?;
                let event = (entry.at, entry.time, entry.kind.to_owned());
                events.insert((room.key, entry.position), event);
            }
            Ok(())
        })
        .await?;
        if let Some(error) = unreadable.into_values().next() {
            return Err(error);
        }

        let texts = rows.into_iter().map(|row| {
            let (room, position) = row.place();
            let event = events.get(&(room.key, position)).cloned();
            let (at, time, kind) =
                event.ok_or_else(|| room.damaged(position, "the record is missing"))?;
            let value = row.value.and_then(|json| RawValue::from_string(json).ok());
            Ok(SubjectText {
                room: row.name,
                at,
                time,
                kind,
                value,
            })
        });
        texts.collect()
    }

    /// The rooms in which the subject has texts that are not erased, by name.
    pub async fn text_counts(&self, subject: &str) -> Result<Vec<TextCount>> {
        let query = sql("SELECT m.name, p.texts FROM (
                SELECT part, room, count(*) AS texts FROM (
                    SELECT part, room
                    FROM roomlog_personal {sqlite: INDEXED BY roomlog_personal_by_subject}
                    WHERE subject = $1 AND value IS NOT NULL
                    ORDER BY room, position
                ) AS kept GROUP BY part, room
             ) AS p
             {each roomlog_rooms m ON m.part = p.part AND m.room = p.room}
             ORDER BY m.name");
        let rows: Vec<(String, i64)> = self.db.read(query.bind(subject)).await?;
        let counts = rows.into_iter().map(|(room, texts)| TextCount {
            room,
            texts: texts as u64,
        });
        Ok(counts.collect())
    }

    /// The names of the archived rooms, in order. Their files may hold any subject's texts.
    pub async fn archived_rooms(&self) -> Result<Vec<String>> {
        let query = sql("SELECT name
             FROM roomlog_rooms {sqlite: INDEXED BY roomlog_rooms_by_name}
             WHERE archived = 1 ORDER BY name");
        let rows: Vec<(String,)> = self.db.read(query).await?;
        Ok(rows.into_iter().map(|(name,)| name).collect())
    }

    /// The subjects who have erased texts in a room.
    pub async fn erased_in(&self, room: RoomKey) -> Result<Vec<String>> {
        let query = sql("SELECT DISTINCT subject FROM (
                SELECT subject FROM roomlog_personal {by_key roomlog_personal}
                WHERE part = $1 AND room = $2 AND salt IS NULL
                ORDER BY commitment
             ) AS erased");
        let rows: Vec<(String,)> = self.db.read(query.bind(room.part).bind(room.id)).await?;
        Ok(rows.into_iter().map(|(subject,)| subject).collect())
    }
}
