//! Storing segments, with their entries in the indexes of commands and actors.

use std::collections::BTreeSet;
use std::sync::Arc;

use roomlog_core::{Append, Hash, Record, Result, Room, RoomKey};
use smol_str::SmolStr;

use super::command_index;
use super::feed::enter_feed;
use super::head::{MOVE_HEAD, bind_head};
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
    room: Arc<Room>,
    after: SealedEnd,
    last_position: u64,
    last_hash: Hash,
    segments: Vec<PackedSegment>,
    /// In order.
    commands: Vec<CommandEntry>,
    actors: BTreeSet<SmolStr>,
}

impl SealedRecords {
    /// At least one of the records is after `after`. They may begin with those of the last segment,
    /// which is then replaced. Their hashes are one chain from `previous`.
    pub fn new(
        room: &Arc<Room>,
        after: SealedEnd,
        previous: Hash,
        records: &[Record],
        most: u64,
    ) -> Result<Self> {
        let last = records.last().expect("there is a record");
        let mut commands: Vec<_> = records
            .iter()
            .filter(|record| record.position > after.position())
            .filter_map(|record| CommandEntry::of(room.key, record))
            .collect();
        commands.sort_unstable();

        let mut actors = BTreeSet::new();
        for record in records {
            actors.insert(record.actor.clone());
        }
        Ok(Self {
            room: room.clone(),
            segments: segment::pack(room, previous, records, most)?,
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
    /// The locks on those rows keep out other sealers and archiving. An append waits for it only if
    /// it repeats one of their commands.
    pub async fn replace_rows(&self, db: &Db) -> Result<bool> {
        let delete = sql("DELETE FROM roomlog_records WHERE part = $1 AND room = $2
                AND position BETWEEN $3 AND $4
                AND (SELECT r.hash FROM roomlog_records r
                    WHERE r.part = $1 AND r.room = $2 AND r.position = $4) = $5")
        .bind(self.room.key.part)
        .bind(self.room.key.id)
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
        let update = bind_head(sql(MOVE_HEAD), append);
        let has_moved = transaction.execute(update).await? == 1;
        if !has_moved || !self.insert(&mut transaction).await? {
            transaction.rollback().await?;
            return Ok(false);
        }

        // Texts come after the partition is locked: an erasure waits for that lock to know that it
        // has been seen.
        enter_feed(&mut transaction, self.room.key, self.last_hash.mark()).await?;
        insert_texts(&mut transaction, &NewTexts::of_appends(&[append])).await?;
        transaction.commit().await?;
        Ok(true)
    }

    /// Returns false if the room's segments no longer end where these begin. `transaction` has a
    /// lock that any other writer of the same segments needs.
    pub(super) async fn insert(&self, transaction: &mut Transaction) -> Result<bool> {
        if sealed_end(transaction, self.room.key).await? != self.after {
            return Ok(false);
        }
        if self.segments[0].extent.first <= self.after.position() {
            let replaced = TableParameter::default()
                .integer("room", [self.room.key.id])
                .integer("last", [self.after.position()]);
            let part = self.room.key.part;
            transaction
                .delete("roomlog_segments", part, &replaced)
                .await?;
        }
        transaction.insert("roomlog_segments", &self.rows()).await?;
        command_index::add(
            transaction,
            &self.room,
            self.after.position(),
            &self.commands,
        )
        .await?;

        let actors = self.actors.iter().map(SmolStr::as_str);
        let insert = sql("INSERT INTO roomlog_sealed_actors (part, room, actor)
             SELECT $1, $2, actor FROM {rows} AS new WHERE true
             ON CONFLICT DO NOTHING")
        .bind(self.room.key.part)
        .bind(self.room.key.id)
        .rows(TableParameter::default().text("actor", actors));
        transaction.execute(insert).await?;
        Ok(true)
    }

    fn rows(&self) -> TableParameter<'_> {
        let each = || self.segments.iter();
        let described = || each().map(|segment| &segment.description);
        let versions = described().map(|one| &*one.cartridge_version);
        TableParameter::default()
            .integer("part", each().map(|_| self.room.key.part))
            .integer("room", each().map(|_| self.room.key.id))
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
