//! Taking a room out of the database, and putting it back. Its row stays throughout, as the marker that reserves its name.

use crate::db::{Db, IDLE_LIMIT, Transaction, sql};
use crate::rooms::{COLUMNS, head};
use crate::work::Feed;
use crate::write::statement;
use roomlog_core::{Error, Hash, Head, Record, Result, Time};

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

    /// Turns a room into a marker, if nobody has appended to it or taken it since `seen`. Its rows are left to delete.
    pub async fn archive(&self, seen: &Head) -> Result<Head> {
        let mut transaction = self.db.begin(IDLE_LIMIT).await?;
        let query = sql(format!(
            "UPDATE roomlog_rooms SET archived = 1, epoch = epoch + 1, owner = NULL, next_due = NULL
             WHERE part = $1 AND room = $2 AND epoch = $3 AND position = $4 AND archived = 0 RETURNING {COLUMNS}"
        ));
        let query = query
            .bind(seen.room.key.part)
            .bind(seen.room.key.id)
            .bind(seen.epoch)
            .bind(seen.position);
        let marker = transaction.fetch(query).await?.pop().map(head);
        let marker = marker.ok_or_else(|| Error::Conflict {
            room: seen.room.name.clone(),
            expected: seen.position,
        })?;
        enter_feed(&mut transaction, seen).await?;
        transaction.commit().await.map(|()| marker)
    }

    /// Starts putting a room back: takes its marker under a higher epoch, making one if the database never had the
    /// room. Returns `archived` with that epoch; none if the name is a live room's, or a marker whose hash is not `passed`,
    /// which is of a record that the archive has.
    pub async fn take(&self, archived: &Head, passed: Hash) -> Result<Option<Head>> {
        let query = sql(
            "INSERT INTO roomlog_rooms AS r (part, room, name, cartridge, epoch, position, branch, seq, hash, time, types, archived)
             VALUES ($1, $2, $3, $4, 1, $5, $6, $7, $8, $9, $10, 1)
             ON CONFLICT (part, room) DO UPDATE SET epoch = r.epoch + 1, position = $5, branch = $6, seq = $7, hash = $8,
                time = $9, types = $10
             WHERE r.archived = 1 AND r.name = $3 AND r.cartridge = $4 AND r.hash = $11
             RETURNING epoch",
        );
        let Head {
            room,
            position,
            at,
            hash,
            time,
            types,
            ..
        } = archived;
        let query = query
            .bind(room.key.part)
            .bind(room.key.id)
            .bind(room.name.as_str())
            .bind(room.cartridge.as_str());
        let query = query
            .bind(*position)
            .bind(at.branch)
            .bind(at.seq)
            .bind(&hash.0[..])
            .bind(*time)
            .bind(types.as_stored())
            .bind(&passed.0[..]);
        Ok(self
            .db
            .write::<(i64,)>(query)
            .await?
            .pop()
            .map(|(epoch,)| Head {
                epoch: epoch as u64,
                ..archived.clone()
            }))
    }

    /// A transaction that commits only while the room is still this marker, so that no deletion races a restore.
    pub async fn begin(&self, marker: &Head) -> Result<Transaction> {
        let mut transaction = self.db.begin(IDLE_LIMIT).await?;
        hold(&mut transaction, marker).await.map(|()| transaction)
    }

    /// Puts records back under a marker. Personal text is dropped if its subject was erased after `archived_at`.
    pub async fn refill(&self, marker: &Head, records: &[Record], archived_at: Time) -> Result<()> {
        let mut transaction = self.begin(marker).await?;
        statement::insert(&mut transaction, marker.room.key, records, archived_at).await?;
        transaction.commit().await
    }

    /// Makes a marker a room again, once all its records are back. It enters the feed as new.
    pub async fn restore(&self, marker: &Head) -> Result<()> {
        let mut transaction = self.begin(marker).await?;
        let query = sql(
            "UPDATE roomlog_rooms SET archived = 0, epoch = epoch + 1, next_due = $3 WHERE part = $1 AND room = $2",
        );
        transaction
            .execute(
                query
                    .bind(marker.room.key.part)
                    .bind(marker.room.key.id)
                    .bind(marker.next_due.map(Time::micros)),
            )
            .await?;
        enter_feed(&mut transaction, marker).await?;
        transaction.commit().await?;
        self.feed.announce();
        Ok(())
    }
}

/// Call it with the room locked: an append too locks the room before its partition.
async fn enter_feed(transaction: &mut Transaction, head: &Head) -> Result<()> {
    let key = head.room.key;
    transaction
        .execute(
            sql("UPDATE roomlog_partitions SET feed = feed + 1 WHERE part = $1").bind(key.part),
        )
        .await?;
    let enter = sql(
        "INSERT INTO roomlog_feed (part, feed, room, mark, time) SELECT part, feed, $2, $3, {now} FROM roomlog_partitions WHERE part = $1",
    );
    transaction
        .execute(
            enter
                .bind(key.part)
                .bind(key.id)
                .bind(head.hash.mark() ^ head.epoch as i64),
        )
        .await
        .map(drop)
}

async fn hold(transaction: &mut Transaction, marker: &Head) -> Result<()> {
    let query = sql(
        "UPDATE roomlog_rooms SET epoch = epoch WHERE part = $1 AND room = $2 AND epoch = $3 AND archived = 1",
    );
    match transaction
        .execute(
            query
                .bind(marker.room.key.part)
                .bind(marker.room.key.id)
                .bind(marker.epoch),
        )
        .await?
    {
        1 => Ok(()),
        _ => Err(Error::Fenced(marker.room.to_string())),
    }
}
