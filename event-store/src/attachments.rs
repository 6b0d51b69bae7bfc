//! What a room has beside its journal: personal texts and blobs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;

use crate::db::{Rows, sql};
use crate::{Hash, Head, PersonalText, Record, Result, RoomKey, Salt, Store, Texts, commitments};

/// Bytes that belong to a room but have no seq and ignore branches.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Blob {
    /// What sort of thing it is.
    pub kind: String,
    /// Which one.
    pub key: String,
    /// Its content.
    #[serde(with = "hex")]
    pub bytes: Vec<u8>,
}

/// The kind of the blobs that note which versions of which artefacts a room was played with. The key is
/// `name version`.
pub const ARTEFACT: &str = "roomlog.artefact";

impl Store {
    /// The room's texts behind the commitments in these JSON texts. With none, it asks the database nothing.
    pub async fn texts<'a>(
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
            .db()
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
        let texts = self.texts(room, [json.get()]).await?;
        Ok(texts.resolve_raw(json))
    }

    /// Fills in the [`personal`](Record::personal) of records that were read.
    pub async fn attach_texts(&self, room: RoomKey, records: &mut [Record]) -> Result<()> {
        let payloads: Vec<_> = records.iter().map(|record| record.data.as_str()).collect();
        let texts = self.texts(room, payloads).await?;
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
    pub async fn attach_own_texts(&self, room: RoomKey, records: &mut [Record]) -> Result<()> {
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

    /// For each of some rooms of one partition, its blobs, or those of one kind, by kind and key.
    pub async fn blobs(&self, rooms: &[RoomKey], kind: Option<&str>) -> Result<Vec<Vec<Blob>>> {
        let mut blobs = vec![Vec::new(); rooms.len()];
        let Some(first) = rooms.first() else {
            return Ok(blobs);
        };
        let query = sql("SELECT wanted.nth, b.kind, b.key, b.bytes FROM {rows} AS wanted
             {each roomlog_blobs b ON b.part = $1 AND b.room = wanted.room AND b.kind = coalesce($2, b.kind)}
             ORDER BY b.kind, b.key");
        let wanted = Rows::default()
            .integer("nth", 0..rooms.len())
            .integer("room", rooms.iter().map(|room| room.id));
        for (nth, kind, key, bytes) in self
            .db()
            .read::<(i64, _, _, _)>(query.bind(first.part).bind(kind).rows(wanted))
            .await?
        {
            blobs[nth as usize].push(Blob { kind, key, bytes });
        }
        Ok(blobs)
    }

    /// Sets blobs that all differ in kind or key, unless the room has been taken since `head`.
    pub async fn put_blobs(&self, head: &Head, blobs: &[Blob]) -> Result<()> {
        let query = sql(
            "INSERT INTO roomlog_blobs (part, room, kind, key, bytes) SELECT $1, $2, kind, key, bytes FROM {rows} AS new
             WHERE EXISTS (SELECT 1 FROM roomlog_rooms WHERE part = $1 AND room = $2 AND epoch = $3)
             ON CONFLICT (part, room, kind, key) DO UPDATE SET bytes = excluded.bytes WHERE roomlog_blobs.bytes <> excluded.bytes",
        );
        let rows = (Rows::default().text("kind", blobs.iter().map(|blob| &*blob.kind)))
            .text("key", blobs.iter().map(|blob| &*blob.key))
            .blob("bytes", blobs.iter().map(|blob| &blob.bytes[..]));
        let query = query
            .bind(head.room.key.part)
            .bind(head.room.key.id)
            .bind(head.epoch)
            .rows(rows);
        if blobs.is_empty() {
            Ok(())
        } else {
            self.db().execute(query).await.map(drop)
        }
    }
}
