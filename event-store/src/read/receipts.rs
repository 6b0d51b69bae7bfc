//! Finding the receipts of stored commands, by their ids.

use std::collections::HashSet;

use roomlog_core::{At, Hash, Receipt, RequestDigest, Result, RoomKey, Time};
use smol_str::SmolStr;

use super::scattered;
use super::sealed::{BucketRow, buckets_of};
use crate::db::{Db, Dialect, TableParameter, sql};
use crate::rooms::{Rooms, by_partition};
use crate::segment::Fingerprint;

#[derive(sqlx::FromRow)]
struct ReceiptRow {
    room: i64,
    command: String,
    branch: i64,
    seq: i64,
    position: i64,
    hash: Vec<u8>,
    time: i64,
    records: i64,
    request: Vec<u8>,
}

impl ReceiptRow {
    fn receipt(&self) -> Receipt {
        Receipt {
            at: At {
                branch: self.branch as u32,
                seq: self.seq as u64,
            },
            position: self.position as u64,
            hash: Hash::from_stored(&self.hash),
            time: Time::from_micros(self.time),
            records: self.records as u32,
            request: RequestDigest::from_stored(&self.request),
        }
    }
}

/// A command that has been stored.
#[derive(Debug)]
pub struct StoredCommand {
    /// Its room.
    pub room: RoomKey,
    /// The id that its sender gave it.
    pub id: SmolStr,
    /// What it was answered.
    pub receipt: Receipt,
}

pub(super) async fn receipts(
    db: &Db,
    rooms: &Rooms,
    commands: Vec<(RoomKey, &str)>,
) -> Result<Vec<StoredCommand>> {
    let mut receipts = Vec::new();
    for (part, mut commands) in by_partition(commands, |(room, _)| *room) {
        // Rows come first, since a commit may be sealed between the two looks.
        let mut found = among_rows(db, part, &commands).await?;
        let in_rows: HashSet<_> = found.iter().map(|one| (one.room, &*one.id)).collect();
        commands.retain(|command| !in_rows.contains(command));
        if !commands.is_empty() && db.has_segments().await? {
            found.extend(among_segments(db, rooms, part, &commands).await?);
        }

        if !found.is_empty() {
            await_standbys(db, part).await?;
        }
        receipts.extend(found);
    }
    Ok(receipts)
}

async fn among_rows(
    db: &Db,
    part: i64,
    commands: &[(RoomKey, &str)],
) -> Result<Vec<StoredCommand>> {
    let query = sql(
        "SELECT last.room, last.command, last.branch, last.seq, last.position, last.hash,
            last.time, CAST(last.commit_size AS BIGINT) AS records, last.request
         FROM {rows} AS wanted
         {each roomlog_records first BY roomlog_commands ON first.part = $1
            AND first.room = wanted.room
            AND first.command BETWEEN wanted.command AND wanted.command
            AND first.commit_index = 0
            ORDER BY first.command}
         {each roomlog_records last ON last.part = $1 AND last.room = first.room
            AND last.position = first.position + first.commit_size - 1}",
    );
    let wanted = TableParameter::default()
        .integer("room", commands.iter().map(|(room, _)| room.id))
        .text("command", commands.iter().map(|(_, command)| *command));
    let rows: Vec<ReceiptRow> = db.read(query.bind(part).rows(wanted)).await?;

    let stored = rows.iter().map(|row| StoredCommand {
        room: RoomKey { part, id: row.room },
        id: SmolStr::new(&row.command),
        receipt: row.receipt(),
    });
    Ok(stored.collect())
}

async fn among_segments(
    db: &Db,
    rooms: &Rooms,
    part: i64,
    commands: &[(RoomKey, &str)],
) -> Result<Vec<StoredCommand>> {
    let fingerprints: Vec<_> = commands
        .iter()
        .map(|(room, command)| (*room, Fingerprint::of(*room, command)))
        .collect();
    let buckets: Vec<BucketRow> = db.read(buckets_of(part, &fingerprints)).await?;

    let mut candidates = Vec::new();
    for row in buckets {
        let (room, fingerprint) = fingerprints[row.nth as usize];
        let equal = row
            .bucket
            .iter()
            .filter(|entry| entry.fingerprint == fingerprint);
        candidates.extend(equal.map(|entry| (room, entry.position)));
    }

    let mut picked = scattered::pick(db, rooms, &candidates, |record| {
        let receipt = Receipt::of(&record);
        (record.command, receipt)
    })
    .await?;
    // A command that cannot be read must not pass for a new one.
    if let Some(error) = picked.errors.into_values().next() {
        return Err(error);
    }

    let wanted: HashSet<_> = commands.iter().copied().collect();
    let mut stored = Vec::new();
    for (room, position) in candidates {
        // Another command may have the same fingerprint.
        if let Some((id, receipt)) = picked.found.remove(&(room, position))
            && wanted.contains(&(room, &*id))
        {
            stored.push(StoredCommand { room, id, receipt });
        }
    }
    Ok(stored)
}

/// Waits until the synchronous standbys, if there are any, have all that can be read now.
///
/// A commit whose wait for them was cut short can be read though they lack it. A receipt for it
/// would be an acknowledgement that a failover could lose. They get commits in order, so it is
/// enough to make another.
async fn await_standbys(db: &Db, part: i64) -> Result<()> {
    if db.dialect() == Dialect::Postgres && !db.is_read_only() {
        let touch = sql("UPDATE roomlog_partitions SET feed = feed
             WHERE part = $1 AND current_setting('synchronous_standby_names') <> ''");
        db.execute(touch.bind(part)).await?;
    }
    Ok(())
}
