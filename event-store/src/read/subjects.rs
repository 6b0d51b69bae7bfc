//! Where each subject's personal texts are.

use roomlog_core::{At, Result, RoomKey, Time};
use serde_json::value::RawValue;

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
    name: String,
    branch: i64,
    seq: i64,
    time: i64,
    kind: String,
    value: Option<String>,
}

impl From<SubjectTextRow> for SubjectText {
    fn from(row: SubjectTextRow) -> Self {
        Self {
            room: row.name,
            at: At {
                branch: row.branch as u32,
                seq: row.seq as u64,
            },
            time: Time::from_micros(row.time),
            kind: row.kind,
            value: row
                .value
                .and_then(|value| RawValue::from_string(value).ok()),
        }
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
            "SELECT m.name, r.branch, r.seq, r.time, r.type AS kind, p.value
             FROM (SELECT * FROM roomlog_personal p WHERE {} ORDER BY room, position) AS p
             {{each roomlog_records r ON r.part = p.part AND r.room = p.room
                AND r.position = p.position}}
             {{each roomlog_rooms m ON m.part = p.part AND m.room = p.room AND m.archived = 0}}
             ORDER BY p.room, p.position, p.commitment",
            TextPage::CONDITION
        ));
        let rows: Vec<SubjectTextRow> = self.db.read(page.bind(query, subject)).await?;
        Ok(rows.into_iter().map(SubjectText::from).collect())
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
