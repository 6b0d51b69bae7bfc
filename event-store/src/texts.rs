//! Reading personal texts.

use std::collections::{BTreeMap, BTreeSet};

use roomlog_core::{Error, Hash, PersonalText, Record, Result, RoomKey, Salt, Texts, commitments};
use serde_json::value::RawValue;

use crate::db::{Db, TableParameter, sql};

/// The answer for one commitment. It has no position or subject if the room has no such text.
#[derive(sqlx::FromRow)]
struct TextRow {
    position: Option<i64>,
    commitment: Vec<u8>,
    subject: Option<String>,
    salt: Option<Vec<u8>>,
    value: Option<String>,
}

struct StoredText {
    /// Of the record that brought it.
    position: i64,
    text: PersonalText,
}

impl TextRow {
    fn into_stored(self) -> Option<StoredText> {
        let position = self.position?;
        let text = PersonalText {
            commitment: Hash::from_stored(&self.commitment),
            subject: self.subject?.into(),
            salt: self.salt.map(|salt| Salt::from_stored(&salt)),
            value: self
                .value
                .and_then(|value| RawValue::from_string(value).ok()),
        };
        Some(StoredText { position, text })
    }
}

/// Reads the texts behind commitments.
#[derive(Clone, Debug)]
pub struct PersonalTexts {
    db: Db,
    marks_erased: bool,
}

impl PersonalTexts {
    pub(crate) fn new(db: &Db) -> Self {
        Self {
            db: db.clone(),
            marks_erased: false,
        }
    }

    pub(crate) fn marking_erased(&self) -> Self {
        Self {
            marks_erased: true,
            ..self.clone()
        }
    }

    /// The room's texts behind the commitments in these JSON texts. With none, it asks the database
    /// nothing. It fails if the room has been archived or deleted, since its texts went with it.
    pub async fn mentioned_in<'a>(
        &self,
        room: RoomKey,
        json: impl IntoIterator<Item = &'a str>,
    ) -> Result<Texts> {
        let stored = self.read(room, &all_commitments(json)).await?;
        Ok(self.collect(stored.ok_or_else(room_has_left)?))
    }

    /// The same for a read model's rows, which outlast their room. Its texts are then null.
    pub async fn mentioned_in_rows<'a>(
        &self,
        room: RoomKey,
        json: impl IntoIterator<Item = &'a str>,
    ) -> Result<Texts> {
        let wanted = all_commitments(json);
        if let Some(stored) = self.read(room, &wanted).await? {
            return Ok(self.collect(stored));
        }

        let mut texts = Texts::default();
        texts.extend(wanted.into_iter().map(|commitment| PersonalText {
            commitment: Hash(commitment),
            subject: Default::default(),
            salt: None,
            value: None,
        }));
        Ok(texts)
    }

    fn collect(&self, stored: Vec<StoredText>) -> Texts {
        let mut found: Vec<_> = stored.into_iter().map(|stored| stored.text).collect();
        if self.marks_erased {
            for erased in found.iter_mut().filter(|text| text.salt.is_none()) {
                erased.value = RawValue::from_string(r#"{"$erased":true}"#.into()).ok();
            }
        }
        let mut texts = Texts::default();
        texts.extend(found);
        texts
    }

    /// None if the room is archived or deleted. One statement finds out both, so that a text which
    /// has just left with its room is not taken for one that the room never had.
    async fn read(&self, room: RoomKey, wanted: &Commitments) -> Result<Option<Vec<StoredText>>> {
        if wanted.is_empty() {
            return Ok(Some(Vec::new()));
        }

        let query = sql(
            "SELECT p.position, wanted.commitment, p.subject, p.salt, p.value
             FROM {rows} AS wanted
             {optional roomlog_personal p ON p.part = $1 AND p.room = $2
                AND p.commitment BETWEEN wanted.commitment AND wanted.commitment
                ORDER BY p.commitment}
             WHERE (SELECT archived FROM roomlog_rooms WHERE part = $1 AND room = $2) = 0",
        );
        let wanted =
            TableParameter::default().blob("commitment", wanted.iter().map(|bytes| &bytes[..]));
        let query = query.bind(room.part).bind(room.id).rows(wanted);
        let rows: Vec<TextRow> = self.db.read(query).await?;
        if rows.is_empty() {
            return Ok(None);
        }
        let stored = rows.into_iter().filter_map(TextRow::into_stored);
        Ok(Some(stored.collect()))
    }

    /// Whether the room has any personal text, erased or not.
    pub async fn has_any(&self, room: RoomKey) -> Result<bool> {
        let query = sql(
            "SELECT position FROM roomlog_personal {by_key roomlog_personal}
             WHERE part = $1 AND room = $2 ORDER BY commitment LIMIT 1",
        );
        let query = query.bind(room.part).bind(room.id);
        let first: Option<(i64,)> = self.db.read_first(query).await?;
        Ok(first.is_some())
    }

    /// A room's JSON with its personal texts in place of their commitments.
    pub async fn resolve(&self, room: RoomKey, json: Box<RawValue>) -> Result<Box<RawValue>> {
        let texts = self.mentioned_in(room, [json.get()]).await?;
        Ok(texts.resolve_raw(json))
    }

    /// Fills in the [`personal`](Record::personal) of records that were read.
    pub async fn attach(&self, room: RoomKey, records: &mut [Record]) -> Result<()> {
        let payloads: Vec<_> = records.iter().map(|record| record.data.as_str()).collect();
        let texts = self.mentioned_in(room, payloads).await?;
        if texts.count() == 0 {
            return Ok(());
        }

        for record in records {
            let mut seen = BTreeSet::new();
            record.personal.clear();
            for commitment in commitments(&record.data) {
                let is_first_mention = seen.insert(commitment.0);
                if is_first_mention && let Some(text) = texts.get(commitment) {
                    record.personal.push(text.clone());
                }
            }
        }
        Ok(())
    }

    /// The same for a copy of a whole room: each text goes only with the record that brought it.
    /// With all that it mentions, a record could be past the limits that it was stored under.
    pub(crate) async fn attach_own(&self, room: RoomKey, records: &mut [Record]) -> Result<()> {
        let payloads: Vec<_> = records.iter().map(|record| record.data.as_str()).collect();
        let stored = self.read(room, &all_commitments(payloads)).await?;
        let stored = stored.ok_or_else(room_has_left)?;
        if stored.is_empty() {
            return Ok(());
        }

        let mut texts = BTreeMap::new();
        for StoredText { position, text } in stored {
            texts.insert((position, text.commitment.0), text);
        }

        for record in records {
            record.personal.clear();
            let position = record.position as i64;
            for commitment in commitments(&record.data) {
                if let Some(text) = texts.remove(&(position, commitment.0)) {
                    record.personal.push(text);
                }
            }
        }
        Ok(())
    }
}

type Commitments = BTreeSet<[u8; size_of::<Hash>()]>;

fn all_commitments<'a>(json: impl IntoIterator<Item = &'a str>) -> Commitments {
    let all = json.into_iter().flat_map(commitments);
    all.map(|commitment| commitment.0).collect()
}

/// Whoever tries again starts from the room's head, and learns there what became of it.
fn room_has_left() -> Error {
    Error::Unavailable("a room was archived or deleted while it was being read".into())
}
