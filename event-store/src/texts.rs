//! Reading personal texts.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;

use crate::db::{Db, Rows, sql};
use roomlog_core::{Hash, PersonalText, Record, Result, RoomKey, Salt, Texts, commitments};

/// Reads the texts behind commitments.
#[derive(Clone, Debug)]
pub struct PersonalTexts {
    db: Db,
}

impl PersonalTexts {
    pub(crate) fn new(db: &Db) -> Self {
        Self { db: db.clone() }
    }

    /// The room's texts behind the commitments in these JSON texts. With none, it asks the database nothing.
    pub async fn mentioned_in<'a>(
        &self,
        room: RoomKey,
        json: impl IntoIterator<Item = &'a str>,
    ) -> Result<Texts> {
        let mut texts = Texts::default();
        texts.extend(
            self.placed_texts(room, json)
                .await?
                .into_iter()
                .map(|(_, text)| text),
        );
        Ok(texts)
    }

    /// Each with the position of the record that brought it.
    async fn placed_texts<'a>(
        &self,
        room: RoomKey,
        json: impl IntoIterator<Item = &'a str>,
    ) -> Result<Vec<(u64, PersonalText)>> {
        let wanted: BTreeSet<_> = json
            .into_iter()
            .flat_map(commitments)
            .map(|commitment| commitment.0)
            .collect();
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let query = sql("SELECT p.position, p.commitment, p.subject, p.salt, p.value FROM {rows} AS wanted
             {each roomlog_personal p ON p.part = $1 AND p.room = $2
                AND p.commitment BETWEEN wanted.commitment AND wanted.commitment ORDER BY p.commitment}");
        let wanted = Rows::default().blob(
            "commitment",
            wanted.iter().map(|commitment| &commitment[..]),
        );
        let rows: Vec<(i64, Vec<u8>, String, Option<Vec<u8>>, Option<String>)> = self
            .db
            .read(query.bind(room.part).bind(room.id).rows(wanted))
            .await?;
        let placed = rows
            .into_iter()
            .map(|(position, commitment, subject, salt, value)| {
                let text = PersonalText {
                    commitment: Hash::from_stored(&commitment),
                    subject: subject.into(),
                    salt: salt.map(|salt| Salt::from_stored(&salt)),
                    value: value.and_then(|value| RawValue::from_string(value).ok()),
                };
                (position as u64, text)
            });
        Ok(placed.collect())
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
        for record in records.iter_mut().filter(|_| texts.count() > 0) {
            let mut seen = BTreeSet::new();
            let mentioned =
                commitments(&record.data).filter(|commitment| seen.insert(commitment.0));
            record.personal = mentioned
                .filter_map(|commitment| texts.get(commitment).cloned())
                .collect();
        }
        Ok(())
    }

    /// The same for a copy of a whole room: each text goes only with the record that brought it. With all that it
    /// mentions, a record could be past the limits that it was stored under.
    pub async fn attach_own(&self, room: RoomKey, records: &mut [Record]) -> Result<()> {
        let payloads: Vec<_> = records.iter().map(|record| record.data.as_str()).collect();
        let placed = self.placed_texts(room, payloads).await?.into_iter();
        let mut texts: BTreeMap<_, _> = placed
            .map(|(position, text)| ((position, text.commitment.0), text))
            .collect();
        if !texts.is_empty() {
            for Record {
                position,
                data,
                personal,
                ..
            } in records
            {
                *personal = commitments(data)
                    .filter_map(|it| texts.remove(&(*position, it.0)))
                    .collect();
            }
        }
        Ok(())
    }
}
