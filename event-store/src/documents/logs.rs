//! Following a document's log, and adding to it. Any host may, so each write names the update that
//! it follows, and fails if that is no longer the last.

use std::collections::{BTreeMap, BTreeSet};

use roomlog_core::{Code, Refusal, Result, RoomKey, limits};

use crate::db::{Db, IDLE_LIMIT, Transaction, sql};

/// Where a document's log ends. The default is that of one which was never written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DocumentEnd {
    serial: i64,
    /// A random number that tells the log's last update from any other.
    pub mark: i64,
}

impl DocumentEnd {
    pub(super) fn next(self) -> Self {
        Self {
            serial: self.serial + 1,
            mark: rand::random_range(1..=i64::MAX),
        }
    }
}

/// One update in a log.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct DocumentUpdate {
    serial: i64,
    mark: i64,
    previous: i64,
    /// The update, as it was written.
    pub bytes: Vec<u8>,
}

impl DocumentUpdate {
    /// The log's end, with this as its last update.
    pub fn end(&self) -> DocumentEnd {
        DocumentEnd {
            serial: self.serial,
            mark: self.mark,
        }
    }

    /// False if the log has started again, as after a compaction or in a restored database.
    pub fn follows(&self, end: DocumentEnd) -> bool {
        self.previous == end.mark
    }
}

/// An update to add.
#[derive(Clone, Copy, Debug)]
pub struct DocumentWrite<'a> {
    /// The document's room.
    pub room: RoomKey,
    /// Its name.
    pub name: &'a str,
    /// The end of its log, as the writer knows it.
    pub after: DocumentEnd,
    /// The update.
    pub bytes: &'a [u8],
    /// Whether it holds the whole document, and so replaces those before it.
    pub is_whole: bool,
    /// The actors whose edits it holds.
    pub writers: &'a BTreeSet<String>,
    /// Whether nothing is left of what anyone wrote before.
    pub forgets_writers: bool,
}

/// The logs of all documents.
#[derive(Clone, Debug)]
pub struct DocumentLogs {
    db: Db,
}

impl DocumentLogs {
    pub(crate) fn new(db: &Db) -> Self {
        Self { db: db.clone() }
    }

    /// The mark of the last update of each of a room's documents, by name.
    pub async fn marks(&self, room: RoomKey) -> Result<BTreeMap<String, i64>> {
        // Only an earlier schema is without the table.
        if !self.db.is_migrated() {
            return Ok(BTreeMap::new());
        }
        let query = sql("SELECT name, mark FROM roomlog_documents WHERE part = $1 AND room = $2");
        let rows = self.db.read(query.bind(room.part).bind(room.id)).await?;
        Ok(rows.into_iter().collect())
    }

    /// A document's updates after `end`, in order.
    pub async fn updates_after(
        &self,
        room: RoomKey,
        name: &str,
        end: DocumentEnd,
    ) -> Result<Vec<DocumentUpdate>> {
        let query = sql("SELECT serial, mark, previous, bytes
             FROM roomlog_document_updates
             WHERE part = $1 AND room = $2 AND name = $3 AND serial > $4
             ORDER BY serial");
        let query = query.bind(room.part).bind(room.id).bind(name);
        self.db.read(query.bind(end.serial)).await
    }

    /// Returns the log's new end; none if someone else has written, or the room is gone.
    pub async fn append(&self, write: DocumentWrite<'_>) -> Result<Option<DocumentEnd>> {
        let mut transaction = self.db.begin(IDLE_LIMIT).await?;
        match self.append_in(&mut transaction, write).await {
            Ok(Some(end)) => {
                transaction.commit().await?;
                Ok(Some(end))
            }
            unwritten => {
                let _ = transaction.rollback().await;
                unwritten
            }
        }
    }

    async fn append_in(
        &self,
        transaction: &mut Transaction,
        write: DocumentWrite<'_>,
    ) -> Result<Option<DocumentEnd>> {
        let DocumentWrite { room, name, .. } = write;
        if write.after == DocumentEnd::default() && !create(transaction, room, name).await? {
            return Ok(None);
        }

        let end = write.after.next();
        let advance = sql("UPDATE roomlog_documents SET mark = $5, time = $6
             WHERE part = $1 AND room = $2 AND name = $3 AND mark = $4
                AND (SELECT archived FROM roomlog_rooms WHERE part = $1 AND room = $2) = 0
             RETURNING writers");
        let advance = advance
            .bind(room.part)
            .bind(room.id)
            .bind(name)
            .bind(write.after.mark)
            .bind(end.mark)
            .bind(self.db.now());
        let mut advanced: Vec<(String,)> = transaction.fetch(advance).await?;
        let Some((writers,)) = advanced.pop() else {
            return Ok(None);
        };
        note_writers(transaction, write, &writers).await?;

        let mut after = write.after;
        if write.is_whole {
            after = DocumentEnd::default();
            let earlier = sql(
                "DELETE FROM roomlog_document_updates WHERE part = $1 AND room = $2 AND name = $3",
            );
            let earlier = earlier.bind(room.part).bind(room.id).bind(name);
            transaction.execute(earlier).await?;
        }
        insert_update(transaction, room, name, after, end, write.bytes).await?;
        Ok(Some(end))
    }
}

/// Adds a document's row, unless it is there. Returns false if the room is gone.
async fn create(transaction: &mut Transaction, room: RoomKey, name: &str) -> Result<bool> {
    // Archiving and deleting lock the documents that they find, so a new one must lock the room.
    let lock = sql(
        "UPDATE roomlog_rooms SET archived = archived WHERE part = $1 AND room = $2 AND archived = 0",
    );
    let lock = lock.bind(room.part).bind(room.id);
    if transaction.execute(lock).await? == 0 {
        return Ok(false);
    }

    let insert = sql(
        "INSERT INTO roomlog_documents (part, room, name, mark, time, writers)
         VALUES ($1, $2, $3, 0, 0, '')
         ON CONFLICT DO NOTHING",
    );
    let insert = insert.bind(room.part).bind(room.id).bind(name);
    transaction.execute(insert).await?;

    check_document_count(transaction, room, name).await?;
    Ok(true)
}

/// The GMs' documents and the players' are counted apart. The new one, `name`, is stored already.
async fn check_document_count(
    transaction: &mut Transaction,
    room: RoomKey,
    name: &str,
) -> Result<()> {
    let query = sql("SELECT name FROM roomlog_documents WHERE part = $1 AND room = $2");
    let query = query.bind(room.part).bind(room.id);
    let names: Vec<(String,)> = transaction.fetch(query).await?;

    let is_for_gms = |name: &str| name.starts_with(limits::GM_DOCUMENTS);
    let alike = names
        .iter()
        .filter(|(other,)| is_for_gms(other) == is_for_gms(name));
    if alike.count() > limits::DOCUMENTS {
        let message = format!("a room has at most {} documents", limits::DOCUMENTS);
        return Err(Refusal::new(Code::TooLarge, message).into());
    }
    Ok(())
}

async fn note_writers(
    transaction: &mut Transaction,
    write: DocumentWrite<'_>,
    stored: &str,
) -> Result<()> {
    let mut writers: BTreeSet<&str> = write.writers.iter().map(String::as_str).collect();
    if !write.forgets_writers {
        writers.extend(stored.lines());
    }
    if writers.len() > limits::DOCUMENT_WRITERS {
        let most = limits::DOCUMENT_WRITERS;
        let message = format!("at most {most} people may write in one document");
        return Err(Refusal::new(Code::TooLarge, message).into());
    }

    let lines = Vec::from_iter(writers).join("\n");
    if lines != stored {
        let DocumentWrite { room, name, .. } = write;
        let query = sql(
            "UPDATE roomlog_documents SET writers = $4 WHERE part = $1 AND room = $2 AND name = $3",
        );
        let query = query.bind(room.part).bind(room.id).bind(name);
        transaction.execute(query.bind(lines.as_str())).await?;
    }
    Ok(())
}

pub(super) async fn insert_update(
    transaction: &mut Transaction,
    room: RoomKey,
    name: &str,
    after: DocumentEnd,
    end: DocumentEnd,
    bytes: &[u8],
) -> Result<()> {
    let query = sql(
        "INSERT INTO roomlog_document_updates (part, room, name, serial, mark, previous, bytes)
         VALUES ($1, $2, $3, $4, $5, $6, $7)",
    );
    let query = query
        .bind(room.part)
        .bind(room.id)
        .bind(name)
        .bind(end.serial)
        .bind(end.mark)
        .bind(after.mark)
        .bind(bytes);
    transaction.execute(query).await?;
    Ok(())
}
