//! Taking a room out of the database, and putting it back. Its row stays throughout, as the marker
//! that reserves its name.

use std::collections::BTreeMap;

use roomlog_core::{Error, Hash, Head, Record, Result, RoomKey, Time};

use crate::blobs::{self, Blob};
use crate::db::{Db, IDLE_LIMIT, Transaction, sql};
use crate::documents::fence;
use crate::room_data::RoomData;
use crate::rooms::{COLUMNS, head};
use crate::work::Feed;
use crate::write;

/// What a room has beside its journal. It can change while the room's position and epoch stay the
/// same.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Attachments {
    /// By kind and key.
    pub blobs: Vec<Blob>,
    /// Each document's [mark](crate::DocumentLogs::marks), by its name.
    pub document_marks: BTreeMap<String, i64>,
}

/// Turns rooms into markers, and back.
#[derive(Clone, Debug)]
pub struct Markers {
    db: Db,
    feed: Feed,
}

impl Markers {
    pub(crate) fn new(db: &Db, feed: &Feed) -> Self {
        Self {
            db: db.clone(),
            feed: feed.clone(),
        }
    }

    /// Turns a room into a marker, if nobody has appended to it or taken it since `seen`, and it
    /// still has these attachments. Its rows are left to delete, once each of `owners` has kept
    /// what it must.
    ///
    /// `before_commit` is called with the room locked, once nothing can conflict any more.
    pub async fn archive(
        &self,
        seen: &Head,
        attachments: &Attachments,
        owners: &[&dyn RoomData],
        before_commit: impl FnOnce() -> Result<()>,
    ) -> Result<Head> {
        let key = seen.room.key;
        let query = sql(format!(
            "UPDATE roomlog_rooms SET archived = 1, epoch = epoch + 1, owner = NULL, next_due = NULL
             WHERE part = $1 AND room = $2 AND epoch = $3 AND position = $4 AND archived = 0
             RETURNING {COLUMNS}"
        ));
        let query = query
            .bind(key.part)
            .bind(key.id)
            .bind(seen.epoch)
            .bind(seen.position);

        let mut transaction = self.db.begin(IDLE_LIMIT).await?;
        lock_for_removal(&mut transaction, key).await?;
        let marker = transaction.fetch(query).await?.pop();
        let attachments_now = Attachments {
            blobs: blobs::of_room(&mut transaction, key).await?,
            document_marks: fence(&mut transaction, key).await?,
        };
        let marker = match marker {
            Some(marker) if attachments_now == *attachments => marker,
            _ => {
                return Err(Error::Conflict {
                    room: seen.room.name.clone(),
                    expected: seen.position,
                });
            }
        };
        if !attachments.document_marks.is_empty() {
            let noting = sql("UPDATE roomlog_rooms
                 SET documents_written =
                    (SELECT max(time) FROM roomlog_documents WHERE part = $1 AND room = $2)
                 WHERE part = $1 AND room = $2");
            transaction
                .execute(noting.bind(key.part).bind(key.id))
                .await?;
        }
        for owner in owners {
            owner.keep(&mut transaction, seen).await?;
        }
        enter_feed(&mut transaction, seen).await?;
        before_commit()?;
        transaction.commit().await?;
        Ok(head(marker))
    }

    /// When a room's documents had last been written as it was archived; none if it had none.
    pub async fn documents_written(&self, room: RoomKey) -> Result<Option<Time>> {
        if !self.db.is_migrated() {
            return Ok(None);
        }
        let query =
            sql("SELECT documents_written FROM roomlog_rooms WHERE part = $1 AND room = $2");
        let query = query.bind(room.part).bind(room.id);
        let row: Option<(Option<i64>,)> = self.db.read_first(query).await?;
        Ok(row.and_then(|(micros,)| micros).map(Time::from_micros))
    }

    /// Starts putting a room back: takes its marker under a higher epoch, making one if the
    /// database never had the room. Returns `archived` with that epoch.
    ///
    /// `passed` is the archive's hash at the position where the marker's journal ends. The result
    /// is none if the marker has another hash, or if the name is a live room's. It is also none if
    /// the marker has the same history, and documents that were written after `documents_written`.
    pub async fn take(
        &self,
        archived: &Head,
        passed: Hash,
        documents_written: Option<Time>,
    ) -> Result<Option<Head>> {
        let room = &archived.room;
        let query = sql("INSERT INTO roomlog_rooms AS r
                (part, room, name, cartridge, epoch, position, branch, seq, hash, time, types,
                archived, writer)
             VALUES ($1, $2, $3, $4, 1, $5, $6, $7, $8, $9, $10, 1, 2)
             ON CONFLICT (part, room) DO UPDATE
             SET epoch = r.epoch + 1, position = $5, branch = $6, seq = $7, hash = $8, time = $9,
                types = $10
             WHERE r.archived = 1 AND r.name = $3 AND r.cartridge = $4 AND r.hash = $11
                AND (r.hash <> $8 OR r.documents_written IS NULL OR r.documents_written <= $12)
             RETURNING epoch");
        let query = query
            .bind(room.key.part)
            .bind(room.key.id)
            .bind(room.name.as_str())
            .bind(room.cartridge.as_str())
            .bind(archived.position)
            .bind(archived.at.branch)
            .bind(archived.at.seq)
            .bind(&archived.hash.0[..])
            .bind(archived.time)
            .bind(archived.types.as_stored())
            .bind(&passed.0[..])
            .bind(documents_written.map(Time::micros));

        let Some((epoch,)) = self.db.write::<(i64,)>(query).await?.pop() else {
            return Ok(None);
        };
        Ok(Some(Head {
            epoch: epoch as u64,
            ..archived.clone()
        }))
    }

    /// A transaction that commits only while the room is still this marker, so that no deletion
    /// races a restore.
    pub async fn begin(&self, marker: &Head) -> Result<Transaction> {
        let key = marker.room.key;
        let lock = sql("UPDATE roomlog_rooms SET epoch = epoch
             WHERE part = $1 AND room = $2 AND epoch = $3 AND archived = 1");
        let lock = lock.bind(key.part).bind(key.id).bind(marker.epoch);

        let mut transaction = self.db.begin(IDLE_LIMIT).await?;
        let locked = transaction.execute(lock).await?;
        if locked != 1 {
            return Err(Error::Fenced(marker.room.to_string()));
        }
        Ok(transaction)
    }

    /// Commits a transaction from [`begin`](Self::begin), and has workers look at the marker again.
    pub async fn commit_and_revisit(
        &self,
        mut transaction: Transaction,
        marker: &Head,
    ) -> Result<()> {
        enter_feed(&mut transaction, marker).await?;
        transaction.commit().await?;
        self.feed.announce();
        Ok(())
    }

    /// Puts records back under a marker. Personal text is dropped if its subject was erased after
    /// `archived_at`.
    pub async fn refill(&self, marker: &Head, records: &[Record], archived_at: Time) -> Result<()> {
        let mut transaction = self.begin(marker).await?;
        write::refill(&mut transaction, marker, records, archived_at).await?;
        transaction.commit().await
    }

    /// Makes a marker a room again, once all its records are back. It enters the feed as new.
    pub async fn restore(&self, marker: &Head) -> Result<()> {
        let key = marker.room.key;
        let next_due = marker.next_due.map(Time::micros);
        let query = sql(
            "UPDATE roomlog_rooms SET archived = 0, epoch = epoch + 1, next_due = $3
             WHERE part = $1 AND room = $2",
        );
        let query = query.bind(key.part).bind(key.id).bind(next_due);

        let mut transaction = self.begin(marker).await?;
        transaction.execute(query).await?;
        self.commit_and_revisit(transaction, marker).await
    }
}

/// Waits for the transactions that are storing something of the room, and keeps new ones out. They
/// lock its row `FOR KEY SHARE`, which an update alone would not wait for.
pub(crate) async fn lock_for_removal(transaction: &mut Transaction, room: RoomKey) -> Result<()> {
    let lock = sql("SELECT 1 FROM roomlog_rooms WHERE part = $1 AND room = $2
         {postgres: FOR UPDATE}");
    let lock = lock.bind(room.part).bind(room.id);
    transaction.execute(lock).await?;
    Ok(())
}

/// Tells workers of a change that added no record. The epoch goes into the mark, since the hash
/// alone is the same as before.
pub(crate) async fn enter_feed(transaction: &mut Transaction, head: &Head) -> Result<()> {
    let mark = head.hash.mark() ^ head.epoch as i64;
    write::enter_feed(transaction, head.room.key, mark).await
}
