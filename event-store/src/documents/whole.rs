//! Documents as archiving, retention and erasure see them.

use std::collections::BTreeMap;

use roomlog_core::{Head, Result, RoomKey, Time};
use serde::{Deserialize, Serialize};

use super::logs::{DocumentEnd, DocumentLogs, insert_update};
use super::removal::DOCUMENTS_OF_ROOMS;
use crate::db::{Db, TableParameter, sql};
use crate::markers::Markers;

/// A document with all that is known of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredDocument {
    /// Its name in its room.
    pub name: String,
    /// When it was last written.
    pub time: Time,
    /// The actors who have written in it since it was last cleared.
    pub writers: Vec<String>,
    /// Its log's updates, one after another.
    #[serde(with = "hex")]
    pub bytes: Vec<u8>,
}

/// Which document.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, sqlx::FromRow)]
pub struct DocumentName {
    /// Its room's name.
    pub room: String,
    /// Its own.
    pub name: String,
}

/// Reads, restores and finds whole documents.
#[derive(Clone, Debug)]
pub struct Documents {
    db: Db,
    logs: DocumentLogs,
    markers: Markers,
    partitions: u16,
}

impl Documents {
    pub(crate) fn new(db: &Db, markers: &Markers, partitions: u16) -> Self {
        Self {
            db: db.clone(),
            logs: DocumentLogs::new(db),
            markers: markers.clone(),
            partitions,
        }
    }

    /// A whole document; none if it was never written.
    pub async fn read(&self, room: RoomKey, name: &str) -> Result<Option<StoredDocument>> {
        let start = DocumentEnd::default();
        let updates = self.logs.updates_after(room, name, start).await?;

        let query = sql(
            "SELECT time, writers FROM roomlog_documents WHERE part = $1 AND room = $2 AND name = $3",
        );
        let query = query.bind(room.part).bind(room.id).bind(name);
        let row: Option<(i64, String)> = self.db.read_first(query).await?;
        Ok(row.map(|(time, writers)| StoredDocument {
            name: name.into(),
            time: Time::from_micros(time),
            writers: writers.lines().map(String::from).collect(),
            bytes: updates.into_iter().flat_map(|one| one.bytes).collect(),
        }))
    }

    /// Puts a document back under a room's marker.
    pub async fn refill(&self, marker: &Head, document: &StoredDocument) -> Result<()> {
        let room = marker.room.key;
        let name = document.name.as_str();
        let start = DocumentEnd::default();
        let end = start.next();
        let writers = document.writers.join("\n");
        let query = sql(
            "INSERT INTO roomlog_documents (part, room, name, mark, time, writers)
             VALUES ($1, $2, $3, $4, $5, $6)",
        );
        let query = query
            .bind(room.part)
            .bind(room.id)
            .bind(name)
            .bind(end.mark)
            .bind(document.time)
            .bind(writers.as_str());

        let mut transaction = self.markers.begin(marker).await?;
        transaction.execute(query).await?;
        insert_update(&mut transaction, room, name, start, end, &document.bytes).await?;
        transaction.commit().await
    }

    /// When each room's documents were last written, by the room's id. The rooms are of one
    /// partition, and those with no document are left out.
    pub async fn last_written(&self, rooms: &[RoomKey]) -> Result<BTreeMap<i64, Time>> {
        let mut times = BTreeMap::new();
        if rooms.is_empty() || !self.db.is_migrated() {
            return Ok(times);
        }
        let wanted = TableParameter::default().integer("room", rooms.iter().map(|room| room.id));
        let query = sql(DOCUMENTS_OF_ROOMS).bind(rooms[0].part).rows(wanted);
        for (room, micros) in self.db.read(query).await? {
            let time: &mut Time = times.entry(room).or_default();
            *time = Time::from_micros(micros).max(*time);
        }
        Ok(times)
    }

    /// The same for one room.
    pub async fn last_written_in(&self, room: RoomKey) -> Result<Option<Time>> {
        Ok(self.last_written(&[room]).await?.remove(&room.id))
    }

    /// The documents that an actor has written in. It goes through every document.
    pub async fn written_by(&self, actor: &str) -> Result<Vec<DocumentName>> {
        let mut found = Vec::new();
        if !self.db.is_migrated() {
            return Ok(found);
        }
        let line = format!("\n{actor}\n");
        for part in 0..i64::from(self.partitions) {
            let query = sql("SELECT r.name AS room, d.name
                 FROM roomlog_documents d
                 {each roomlog_rooms r ON r.part = $1 AND r.room = d.room}
                 WHERE d.part = $1
                    AND {postgres: strpos}{sqlite: instr}($3 || d.writers || $3, $2) > 0");
            let query = query.bind(part).bind(line.as_str()).bind("\n");
            found.extend(self.db.read::<DocumentName>(query).await?);
        }
        found.sort();
        Ok(found)
    }
}
