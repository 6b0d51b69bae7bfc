//! Storing segments, with their entries in the indexes of commands and actors.

use std::collections::BTreeSet;

use roomlog_core::{Append, Hash, Record, Result, Room, RoomKey, Time};
use smol_str::SmolStr;

use super::command_index;
use super::feed::enter_feed;
use super::insert::insert_texts;
use super::parameters::NewTexts;
use crate::db::{Db, IDLE_LIMIT, TableParameter, Transaction, sql};
use crate::read::SealedEnd;
use crate::segment::{self, CommandEntry, FORMAT, PackedSegment};

/// An import or a restore stores fewer records of a room as rows. Those go many rooms to a
/// statement, and the sealer makes fuller segments of them.
pub(crate) const WORTH_SEALING: u64 = 256;

pub(super) async fn sealed_end(transaction: &mut Transaction, room: RoomKey) -> Result<SealedEnd> {
    let mut ends = transaction.fetch(SealedEnd::query(room)).await?;
    Ok(ends.pop().unwrap_or_default())
}

/// The records that follow a room's segments, packed.
#[derive(Debug)]
pub(crate) struct SealedRecords {
    room: RoomKey,
    after: SealedEnd,
    last_position: u64,
    last_hash: Hash,
    segments: Vec<PackedSegment>,
    /// In order.
    commands: Vec<CommandEntry>,
    actors: BTreeSet<SmolStr>,
}

impl SealedRecords {
    /// There is at least one record, and their hashes are one chain from that of `after`.
    pub fn new(room: &Room, after: SealedEnd, records: &[Record], most: u64) -> Result<Self> {
        let last = records.last().expect("there is a record");
        let mut commands: Vec<_> = records
            .iter()
            .filter_map(|record| CommandEntry::of(room.key, record))
            .collect();
        commands.sort_unstable();

        let mut actors = BTreeSet::new();
        for record in records {
            actors.insert(record.actor.clone());
        }
        Ok(Self {
            room: room.key,
            segments: segment::pack(room, after.hash(), records, most)?,
            after,
            last_position: last.position,
            last_hash: last.hash,
            commands,
            actors,
        })
    }

    pub fn count(&self) -> u64 {
        self.last_position - self.after.position()
    }

    /// Stores them in place of their rows. Returns false, with nothing changed, if the rows are not
    /// as they were read.
    ///
    /// The locks on those rows keep out other sealers and archiving. Appends never wait for it.
    pub async fn replace_rows(&self, db: &Db) -> Result<bool> {
        let delete = sql("DELETE FROM roomlog_records WHERE part = $1 AND room = $2
                AND position BETWEEN $3 AND $4
                AND (SELECT r.hash FROM roomlog_records r
                    WHERE r.part = $1 AND r.room = $2 AND r.position = $4) = $5")
        .bind(self.room.part)
        .bind(self.room.id)
        .bind(self.after.position() + 1)
        .bind(self.last_position)
        .bind(&self.last_hash.0[..]);

        let mut transaction = db.begin(IDLE_LIMIT).await?;
        let has_rows = transaction.execute(delete).await? == self.count();
        if !has_rows || !self.insert(&mut transaction).await? {
            transaction.rollback().await?;
            return Ok(false);
        }
        transaction.commit().await?;
        Ok(true)
    }

    /// Stores the append that they are the records of, whose commands are known to be new. Returns
    /// false, with nothing changed, if its room is not where it expects, or has rows.
    pub async fn append(&self, db: &Db, append: &Append) -> Result<bool> {
        let mut transaction = db.begin(IDLE_LIMIT).await?;
        let has_moved = move_head(&mut transaction, append).await?;
        if !has_moved || !self.insert(&mut transaction).await? {
            transaction.rollback().await?;
            return Ok(false);
        }

        // Texts come after the partition is locked: an erasure waits for that lock to know that it
        // has been seen.
        enter_feed(&mut transaction, self.room, self.last_hash.mark()).await?;
        insert_texts(&mut transaction, &NewTexts::of_appends(&[append])).await?;
        transaction.commit().await?;
        Ok(true)
    }

    /// Returns false if the room's segments no longer end where these begin. `transaction` has a
    /// lock that any other writer of the same segments needs.
    pub(super) async fn insert(&self, transaction: &mut Transaction) -> Result<bool> {
        if sealed_end(transaction, self.room).await? != self.after {
            return Ok(false);
        }
        transaction.insert("roomlog_segments", &self.rows()).await?;
        command_index::add(
            transaction,
            self.room,
            self.after.position(),
            &self.commands,
        )
        .await?;

        let actors = self.actors.iter().map(SmolStr::as_str);
        let insert = sql("INSERT INTO roomlog_sealed_actors (part, room, actor)
             SELECT $1, $2, actor FROM {rows} AS new WHERE true
             ON CONFLICT DO NOTHING")
        .bind(self.room.part)
        .bind(self.room.id)
        .rows(TableParameter::default().text("actor", actors));
        transaction.execute(insert).await?;
        Ok(true)
    }

    fn rows(&self) -> TableParameter<'_> {
        let each = || self.segments.iter();
        let described = || each().map(|segment| &segment.description);
        let versions = described().map(|one| &*one.cartridge_version);
        TableParameter::default()
            .integer("part", each().map(|_| self.room.part))
            .integer("room", each().map(|_| self.room.id))
            .integer("first", each().map(|segment| segment.extent.first))
            .integer("last", each().map(|segment| segment.extent.last))
            .integer("format", each().map(|_| FORMAT))
            .integer("branch", described().map(|one| one.branch))
            .integer("seq", described().map(|one| one.seq))
            .blob("hash", described().map(|one| &one.hash[..]))
            .text("cartridge_version", versions)
            .text("checkouts", described().map(|one| &*one.checkouts))
            .text("summary", described().map(|one| &*one.summary))
            .blob("payloads", each().map(|segment| &segment.payloads[..]))
            .blob("envelopes", each().map(|segment| &segment.envelopes[..]))
    }
}

/// Returns whether the room was where the append expects.
async fn move_head(transaction: &mut Transaction, append: &Append) -> Result<bool> {
    let head = append.head();
    let update = sql("UPDATE roomlog_rooms {by_key roomlog_rooms}
         SET position = $6, branch = $7, seq = $8, hash = $9, time = $10, next_due = $11,
            types = $12
         WHERE part = $1 AND room = $2 AND epoch = $3 AND position = $4 AND hash = $5")
    .bind(head.room.key.part)
    .bind(head.room.key.id)
    .bind(head.epoch)
    .bind(append.previous_position())
    .bind(&append.previous_hash().0[..])
    .bind(head.position)
    .bind(head.at.branch)
    .bind(head.at.seq)
    .bind(&head.hash.0[..])
    .bind(head.time)
    .bind(head.next_due.map(Time::micros))
    .bind(head.types.as_stored());
    Ok(transaction.execute(update).await? == 1)
}
