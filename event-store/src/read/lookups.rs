//! Finding single records by an index: checkouts, commands and positions.

use std::collections::HashMap;

use roomlog_core::{At, Checkout, Hash, Head, Receipt, RequestDigest, Result, RoomKey, Time};
use smol_str::SmolStr;

use super::joined_mark::JoinedMark;
use crate::db::{Db, Dialect, TableParameter, sql};
use crate::rooms::by_partition;

/// What tells one record from any other that could stand at its position, as after a restore.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordMark {
    /// Its address.
    pub at: At,
    /// Its hash.
    pub hash: Hash,
    /// The major version of the rules that wrote it.
    pub major: Option<u32>,
}

#[derive(sqlx::FromRow)]
struct MarkRow {
    nth: i64,
    #[sqlx(flatten)]
    mark: JoinedMark,
}

pub(super) async fn marks(
    db: &Db,
    positions: &[(RoomKey, u64)],
) -> Result<Vec<Option<RecordMark>>> {
    let mut marks = vec![None; positions.len()];
    let Some((first_room, _)) = positions.first() else {
        return Ok(marks);
    };
    let part = first_room.part;

    let query = sql(format!(
        "SELECT wanted.nth, {}
         FROM {{rows}} AS wanted
         {{each roomlog_records mark ON mark.part = $1
            AND mark.room = wanted.room AND mark.position = wanted.position}}",
        JoinedMark::COLUMNS
    ));
    let wanted = TableParameter::default()
        .integer("nth", 0..positions.len())
        .integer("room", positions.iter().map(|(room, _)| room.id))
        .integer("position", positions.iter().map(|(_, position)| *position));

    for row in db.read::<MarkRow>(query.bind(part).rows(wanted)).await? {
        marks[row.nth as usize] = row.mark.get();
    }
    Ok(marks)
}

/// For each of these rooms of one partition that has any, by id: its checkouts' positions and
/// targets, in order.
pub(super) async fn checkouts(db: &Db, heads: &[Head]) -> Result<HashMap<i64, Vec<(u64, At)>>> {
    let branched: Vec<_> = heads.iter().filter(|head| head.at.branch > 1).collect();
    let Some(first) = branched.first() else {
        return Ok(HashMap::new());
    };

    let query = sql("SELECT wanted.room, (
            SELECT string_agg(concat_ws(' ', position, data), '\n')
            FROM (
                SELECT position, data
                FROM roomlog_records {sqlite: INDEXED BY roomlog_checkouts}
                WHERE part = $1 AND room = wanted.room AND type = 'roomlog.Checkout'
                    AND branch <= wanted.branch
                ORDER BY branch
            ) AS checkouts
         )
         FROM {rows} AS wanted");
    let wanted = TableParameter::default()
        .integer("room", branched.iter().map(|head| head.room.key.id))
        .integer("branch", branched.iter().map(|head| head.at.branch));
    let rows: Vec<(i64, Option<String>)> = db
        .read(query.bind(first.room.key.part).rows(wanted))
        .await?;

    let mut by_room = HashMap::new();
    for (room, lines) in rows {
        // A line that does not parse leaves a branch out, which `Tree::new` notices.
        let mut checkouts: Vec<_> = lines
            .unwrap_or_default()
            .lines()
            .filter_map(parse_checkout)
            .collect();
        checkouts.sort_unstable();
        by_room.insert(room, checkouts);
    }
    Ok(by_room)
}

fn parse_checkout(line: &str) -> Option<(u64, At)> {
    let (position, data) = line.split_once(' ')?;
    let checkout: Checkout = serde_json::from_str(data).ok()?;
    Some((position.parse().ok()?, checkout.to))
}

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
    commands: Vec<(RoomKey, &str)>,
) -> Result<Vec<StoredCommand>> {
    let mut receipts = Vec::new();
    for (part, commands) in by_partition(commands, |(room, _)| *room) {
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
        if !rows.is_empty() {
            await_standbys(db, part).await?;
        }
        for row in rows {
            receipts.push(StoredCommand {
                room: RoomKey { part, id: row.room },
                id: SmolStr::new(&row.command),
                receipt: row.receipt(),
            });
        }
    }
    Ok(receipts)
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
