//! Deleting rooms for good. A deleted room's row stays as the record of that, and reserves its
//! name.

use roomlog_core::{Hash, Head, Result, RoomKey, Time};
use serde::{Deserialize, Serialize};

use crate::db::{Db, IDLE_LIMIT, Statement, Transaction, sql};
use crate::markers::{enter_feed, lock_for_removal};
use crate::work::Feed;

const COLUMNS: &str =
    "part, room, name, cartridge, position, hash, deleted_at, deleted_by, deletion_id, purged";

/// That a room was deleted. Kept outside the database, it is the receipt.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Deletion {
    /// The room's name.
    pub room: String,
    /// Its cartridge.
    pub cartridge: String,
    /// The number of its records.
    pub position: u64,
    /// The last one's hash.
    pub hash: Hash,
    /// Who deleted it.
    pub actor: String,
    /// When.
    pub time: Time,
    /// Random, so that no record can be forged to match the receipt of a deletion that never began.
    pub id: String,
}

impl Deletion {
    /// A new receipt for the room as it is at `head`.
    pub fn of(head: &Head, actor: &str, time: Time) -> Self {
        Self {
            room: head.room.name.to_string(),
            cartridge: head.room.cartridge.to_string(),
            position: head.position,
            hash: head.hash,
            actor: actor.into(),
            time,
            id: format!("{:032x}", rand::random::<u128>()),
        }
    }
}

/// A deletion as the database has it.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct RecordedDeletion {
    /// What its receipt says.
    #[serde(flatten)]
    pub deletion: Deletion,
    /// False while it runs, and if it was cut short.
    pub finished: bool,
    /// Where the room's rows were.
    #[serde(skip)]
    pub key: RoomKey,
}

#[derive(sqlx::FromRow)]
struct DeletionRow {
    part: i64,
    room: i64,
    name: String,
    cartridge: String,
    position: i64,
    hash: Vec<u8>,
    deleted_at: Option<i64>,
    deleted_by: Option<String>,
    deletion_id: Option<String>,
    purged: Option<i64>,
}

impl From<DeletionRow> for RecordedDeletion {
    fn from(row: DeletionRow) -> Self {
        Self {
            deletion: Deletion {
                room: row.name,
                cartridge: row.cartridge,
                position: row.position.cast_unsigned(),
                hash: Hash::from_stored(&row.hash),
                actor: row.deleted_by.unwrap_or_default(),
                time: Time::from_micros(row.deleted_at.unwrap_or(0)),
                id: row.deletion_id.unwrap_or_default(),
            },
            finished: row.purged.is_some(),
            key: RoomKey {
                part: row.part,
                id: row.room,
            },
        }
    }
}

/// Records deletions, and finds them.
#[derive(Clone, Debug)]
pub struct Deletions {
    db: Db,
    feed: Feed,
}

impl Deletions {
    pub(crate) fn new(db: &Db, feed: &Feed) -> Self {
        Self {
            db: db.clone(),
            feed: feed.clone(),
        }
    }

    /// Records the deletion of those rooms or markers that nobody has appended to or taken since
    /// they were seen. They are of one partition, and sorted by id, and each has its receipt. Their
    /// rows are left to [purge](crate::purge_rooms).
    pub async fn record(
        &self,
        seen: &[Head],
        receipts: &[Deletion],
    ) -> Result<Vec<RecordedDeletion>> {
        let mut transaction = self.db.begin(IDLE_LIMIT).await?;
        let mut deleted = Vec::new();
        let mut recorded = Vec::new();
        for (head, receipt) in seen.iter().zip(receipts) {
            let key = head.room.key;
            lock_for_removal(&mut transaction, key).await?;

            let query = sql(format!(
                "UPDATE roomlog_rooms
                 SET archived = 2, epoch = epoch + 1, owner = NULL, next_due = NULL, types = '',
                    deleted_at = $5, deleted_by = $6, deletion_id = $7
                 WHERE part = $1 AND room = $2 AND epoch = $3 AND position = $4 AND archived < 2
                 RETURNING {COLUMNS}"
            ));
            let query = query
                .bind(key.part)
                .bind(key.id)
                .bind(head.epoch)
                .bind(head.position)
                .bind(receipt.time)
                .bind(receipt.actor.as_str())
                .bind(receipt.id.as_str());
            let row: Option<DeletionRow> = transaction.fetch(query).await?.pop();
            if let Some(row) = row {
                deleted.push(head);
                recorded.push(RecordedDeletion::from(row));
            }
        }

        // Appends too lock all their rooms before the partition.
        for head in deleted {
            enter_feed(&mut transaction, head).await?;
        }
        transaction.commit().await?;
        self.feed.announce();
        Ok(recorded)
    }

    /// Makes a deletion of the room wait for the transaction, and so find what that stores. Appends
    /// do not wait. Returns false if the room is deleted already.
    pub async fn hold_off(&self, transaction: &mut Transaction, room: RoomKey) -> Result<bool> {
        let lock = sql(
            "SELECT room FROM roomlog_rooms WHERE part = $1 AND room = $2 AND archived < 2
             {postgres: FOR KEY SHARE}",
        );
        let lock = lock.bind(room.part).bind(room.id);
        let held: Vec<(i64,)> = transaction.fetch(lock).await?;
        Ok(!held.is_empty())
    }

    /// Notes that nothing is left of these rooms, which are of one partition.
    pub async fn finish(&self, rooms: &[RoomKey]) -> Result<()> {
        let mut transaction = self.db.begin(IDLE_LIMIT).await?;
        for room in rooms {
            let query = sql("UPDATE roomlog_rooms SET purged = 1
                 WHERE part = $1 AND room = $2 AND archived = 2");
            transaction
                .execute(query.bind(room.part).bind(room.id))
                .await?;
        }
        transaction.commit().await
    }

    /// A room's deletion; none if it was not deleted.
    pub async fn of(&self, room: RoomKey) -> Result<Option<RecordedDeletion>> {
        let query = sql(format!(
            "SELECT {COLUMNS} FROM roomlog_rooms WHERE part = $1 AND room = $2 AND archived = 2"
        ));
        Ok(self.read(query.bind(room.part).bind(room.id)).await?.pop())
    }

    /// Up to `limit` deletions in one partition whose rooms' ids are above `after`, by id.
    pub async fn in_partition(
        &self,
        part: i64,
        after: i64,
        limit: usize,
    ) -> Result<Vec<RecordedDeletion>> {
        let query = sql(format!(
            "SELECT {COLUMNS} FROM roomlog_rooms
             WHERE part = $1 AND room > $2 AND archived = 2 ORDER BY room LIMIT $3"
        ));
        self.read(query.bind(part).bind(after).bind(limit)).await
    }

    /// Up to `limit` deletions whose rooms' names sort after `after`, by name.
    pub async fn by_name(&self, after: &str, limit: usize) -> Result<Vec<RecordedDeletion>> {
        let query = sql(format!(
            "SELECT {COLUMNS} FROM roomlog_rooms
             WHERE name > $1 AND archived = 2 ORDER BY name LIMIT $2"
        ));
        self.read(query.bind(after).bind(limit)).await
    }

    async fn read(&self, query: Statement<'_>) -> Result<Vec<RecordedDeletion>> {
        if !self.db.has_segments().await? {
            return Ok(Vec::new());
        }
        let rows: Vec<DeletionRow> = self.db.read(query).await?;
        Ok(rows.into_iter().map(Into::into).collect())
    }
}
