//! Reading personal texts.

use std::collections::{BTreeMap, BTreeSet};

use roomlog_core::{Hash, PersonalText, Record, Result, RoomKey, Salt, Texts, commitments};
use serde_json::value::RawValue;

use crate::db::{Db, TableParameter, sql};

#[derive(sqlx::FromRow)]
struct TextRow {
    /// Of the record that brought it.
    position: i64,
    commitment: Vec<u8>,
    subject: String,
    salt: Option<Vec<u8>>,
    value: Option<String>,
}

impl TextRow {
    fn into_text(self) -> PersonalText {
        PersonalText {
            commitment: Hash::from_stored(&self.commitment),
            subject: self.subject.into(),
            salt: self.salt.map(|salt| Salt::from_stored(&salt)),
            value: self
                .value
                .and_then(|value| RawValue::from_string(value).ok()),
        }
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
    /// nothing.
    pub async fn mentioned_in<'a>(
        &self,
        room: RoomKey,
        json: impl IntoIterator<Item = &'a str>,
    ) -> Result<Texts> {
        let mut rows = self.read_mentioned(room, json).await?;
        if self.marks_erased {
            for erased in rows.iter_mut().filter(|row| row.salt.is_none()) {
                erased.value = Some(r#"{"$erased":true}"#.into());
            }
        }
        let mut texts = Texts::default();
        texts.extend(rows.into_iter().map(TextRow::into_text));
        Ok(texts)
    }

    async fn read_mentioned<'a>(
        &self,
        room: RoomKey,
        json: impl IntoIterator<Item = &'a str>,
    ) -> Result<Vec<TextRow>> {
        let wanted: BTreeSet<_> = json
            .into_iter()
            .flat_map(commitments)
            .map(|commitment| commitment.0)
            .collect();
        if wanted.is_empty() {
            return Ok(Vec::new());
        }

        let query = sql("SELECT p.position, p.commitment, p.subject, p.salt, p.value
             FROM {rows} AS wanted
             {each roomlog_personal p ON p.part = $1 AND p.room = $2
                AND p.commitment BETWEEN wanted.commitment AND wanted.commitment
                ORDER BY p.commitment}");
        let wanted =
            TableParameter::default().blob("commitment", wanted.iter().map(|bytes| &bytes[..]));
        let query = query.bind(room.part).bind(room.id).rows(wanted);
        self.db.read(query).await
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
        let rows = self.read_mentioned(room, payloads).await?;
        if rows.is_empty() {
            return Ok(());
        }

        let mut texts = BTreeMap::new();
        for row in rows {
            let position = row.position as u64;
            let text = row.into_text();
            texts.insert((position, text.commitment.0), text);
        }

        for record in records {
            record.personal.clear();
            for commitment in commitments(&record.data) {
                if let Some(text) = texts.remove(&(record.position, commitment.0)) {
                    record.personal.push(text);
                }
            }
        }
        Ok(())
    }
}
