//! How far each room, and each partition's feed, has been projected.

use std::collections::HashMap;
use std::time::Duration;

use roomlog_core::{Hash, Head, Result, RoomKey};
use roomlog_event_store::db::{Db, Rows, Transaction, sql};
use roomlog_event_store::joins::partitions;
use roomlog_event_store::{Cursor, RecordMark, Store};

/// A parked room is tried again after this long, and then twice as long each time, up to the longest.
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);

/// Checkpoints that are compared with the journal at once, after a restore.
const COMPARED_AT_ONCE: usize = 4096;

/// A room's checkpoint, as it was stored.
#[derive(Clone, Debug)]
pub(crate) struct Checkpoint {
    /// The position, hash and branch of the head that the rows were made towards.
    pub position: u64,
    pub hash: Hash,
    pub branch: u32,
    pub done: u64,
    pub behind: u64,
    pub attempts: u32,
    /// Whether the journal still has that hash at that position. After a restore it may not.
    pub same_history: bool,
    /// Whether the room is parked and its back-off has not run out.
    pub backing_off: bool,
}

/// A checkpoint to store.
#[derive(Debug)]
pub(crate) struct Reached {
    pub head: Head,
    pub done: u64,
    pub behind: u64,
    pub parked: Option<Parked>,
}

#[derive(Clone, Debug)]
pub(crate) struct Parked {
    pub attempts: u32,
    pub place: String,
    pub cause: String,
}

impl Parked {
    fn back_off(&self) -> Duration {
        FIRST_BACK_OFF
            .saturating_mul(2_u32.saturating_pow(self.attempts - 1))
            .min(LONGEST_BACK_OFF)
    }
}

/// Whether a checkpoint's stored hash is that of the record which the journal has at its position.
pub(crate) fn is_hash_of(hash: &[u8], record: Option<RecordMark>) -> bool {
    record.is_some_and(|record| record.hash.0 == hash)
}

#[derive(sqlx::FromRow)]
struct CheckpointRow {
    room: i64,
    position: i64,
    hash: Vec<u8>,
    branch: i64,
    done: i64,
    behind: i64,
    attempts: i64,
    retry_in: Option<i64>,
}

pub(crate) async fn load(
    store: &Store,
    build: i64,
    part: i64,
    rooms: &[RoomKey],
) -> Result<HashMap<i64, Checkpoint>> {
    let query = sql(
        "SELECT c.room, c.position, c.hash, c.branch, c.done, c.behind, c.attempts,
            c.retry_at - {now} AS retry_in
         FROM {rows} AS wanted
         {each roomlog_checkpoints c ON c.part = $1 AND c.build = $2 AND c.room = wanted.room}",
    );
    let wanted = Rows::default().integer("room", rooms.iter().map(|room| room.id));
    let query = query.bind(part).bind(build).rows(wanted);
    let rows: Vec<CheckpointRow> = store.db().read(query).await?;

    // A record is stored before any checkpoint names it, so this later read misses none.
    let positions: Vec<_> = rows
        .iter()
        .map(|row| (RoomKey { part, id: row.room }, row.position as u64))
        .collect();
    let records = store.journal().marks(&positions).await?;

    let mut checkpoints = HashMap::new();
    for (row, record) in rows.into_iter().zip(records) {
        let checkpoint = Checkpoint {
            position: row.position as u64,
            hash: Hash::from_stored(&row.hash),
            branch: row.branch as u32,
            done: row.done as u64,
            behind: row.behind as u64,
            attempts: row.attempts as u32,
            same_history: row.position == 0 || is_hash_of(&row.hash, record),
            backing_off: row.retry_in.is_some_and(|micros| micros > 0),
        };
        checkpoints.insert(row.room, checkpoint);
    }
    Ok(checkpoints)
}

pub(crate) async fn store(
    transaction: &mut Transaction,
    build: i64,
    part: i64,
    reached: &[&Reached],
) -> Result<()> {
    let (heads, parked) = (
        || reached.iter().map(|room| &room.head),
        || reached.iter().map(|room| room.parked.as_ref()),
    );
    let rows = Rows::default()
        .integer("room", heads().map(|head| head.room.key.id))
        .integer("position", heads().map(|head| head.position))
        .blob("hash", heads().map(|head| &head.hash.0[..]))
        .integer("branch", heads().map(|head| head.at.branch))
        .integer("seq", heads().map(|head| head.at.seq))
        .integer("done", reached.iter().map(|room| room.done))
        .integer("behind", reached.iter().map(|room| room.behind))
        .integer(
            "attempts",
            parked().map(|parked| parked.map_or(0, |parked| parked.attempts)),
        )
        .integer(
            "back_off",
            parked().map(|parked| parked.map(|parked| parked.back_off().as_micros() as i64)),
        )
        .text(
            "place",
            parked().map(|parked| parked.map_or("", |parked| &parked.place)),
        )
        .text(
            "cause",
            parked().map(|parked| parked.map_or("", |parked| &parked.cause)),
        );
    let query = sql("INSERT INTO roomlog_checkpoints
            (part, build, room, position, hash, branch, seq, done, behind, attempts, retry_at, place, cause)
         SELECT $1, $2, room, position, hash, branch, seq, done, behind, attempts, {now} + back_off, place, cause
         FROM {rows} AS reached WHERE true
         ON CONFLICT (part, build, room) DO UPDATE SET position = excluded.position, hash = excluded.hash,
            branch = excluded.branch, seq = excluded.seq, done = excluded.done, behind = excluded.behind,
            attempts = excluded.attempts,
            retry_at = excluded.retry_at, place = excluded.place, cause = excluded.cause");
    transaction
        .execute(query.bind(part).bind(build).rows(rows))
        .await
        .map(drop)
}

/// The parked rooms that come up for a retry soonest, each with how long until then.
pub(crate) async fn retries(db: &Db, build: i64, limit: usize) -> Result<Vec<(RoomKey, Duration)>> {
    let query = sql(
        "SELECT part, room, retry_at - {now} FROM roomlog_checkpoints
         WHERE build = $1 AND retry_at IS NOT NULL ORDER BY retry_at LIMIT $2",
    );
    let rows = db
        .read::<(i64, i64, i64)>(query.bind(build).bind(limit))
        .await?;
    Ok(rows
        .into_iter()
        .map(|(part, id, due)| {
            (
                RoomKey { part, id },
                Duration::from_micros(due.max(0) as u64),
            )
        })
        .collect())
}

/// Each partition's cursor, by partition.
pub(crate) async fn cursors(db: &Db, build: i64) -> Result<Vec<Cursor>> {
    let query = sql(format!(
        "SELECT coalesce(c.feed, 0), coalesce(c.mark, 0)
         FROM {all_partitions}
         LEFT JOIN roomlog_cursors c ON c.part = {part} AND c.build = $1
         ORDER BY {part}",
        all_partitions = partitions::all(),
        part = partitions::PART,
    ));
    Ok(db
        .read(query.bind(build))
        .await?
        .into_iter()
        .map(|(feed, mark)| Cursor { feed, mark })
        .collect())
}

pub(crate) async fn store_cursor(
    transaction: &mut Transaction,
    build: i64,
    part: i64,
    cursor: Cursor,
) -> Result<()> {
    let query = sql(
        "INSERT INTO roomlog_cursors (part, build, feed, mark) VALUES ($1, $2, $3, $4)
         ON CONFLICT (part, build) DO UPDATE SET feed = $3, mark = $4",
    );
    transaction
        .execute(
            query
                .bind(part)
                .bind(build)
                .bind(cursor.feed)
                .bind(cursor.mark),
        )
        .await
        .map(drop)
}

/// The head that a room's checkpoint was made towards.
#[derive(sqlx::FromRow)]
struct CheckpointHead {
    room: i64,
    position: i64,
    hash: Vec<u8>,
}

/// The rooms of a partition whose checkpoint is from another history.
pub(crate) async fn from_another_history(store: &Store, build: i64, part: i64) -> Result<Vec<i64>> {
    let mut rooms = Vec::new();
    let mut after = i64::MIN;
    loop {
        let query = sql("SELECT room, position, hash
             FROM roomlog_checkpoints WHERE part = $1 AND build = $2 AND room > $3
             ORDER BY room LIMIT $4")
        .bind(part)
        .bind(build)
        .bind(after)
        .bind(COMPARED_AT_ONCE);
        let page: Vec<CheckpointHead> = store.db().read(query).await?;
        let Some(last) = page.last() else {
            return Ok(rooms);
        };
        after = last.room;

        let positions: Vec<_> = page
            .iter()
            .map(|row| (RoomKey { part, id: row.room }, row.position as u64))
            .collect();
        let records = store.journal().marks(&positions).await?;
        for (row, record) in page.iter().zip(records) {
            if !is_hash_of(&row.hash, record) {
                rooms.push(row.room);
            }
        }
    }
}
