//! How far each room has been projected.

use std::collections::HashMap;
use std::time::Duration;

use roomlog_core::{Hash, Head, Result, RoomKey};
use roomlog_event_store::db::{Db, TableParameter, Transaction, sql};
use roomlog_event_store::{RecordMark, Store};

/// A parked room is tried again after this long, and then twice as long each time, up to the
/// longest.
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);

/// A room's checkpoint, as it was stored.
#[derive(Clone, Debug)]
pub(crate) struct Checkpoint {
    /// The position, hash and branch of the head that the rows were made towards.
    pub position: u64,
    pub hash: Hash,
    pub branch: u32,
    /// The records that the rows hold.
    pub done: u64,
    /// The records between those and that head.
    pub behind: u64,
    /// Failures in a row; 0 unless the room is parked.
    pub attempts: u32,
    /// Whether the journal still has that hash at that position. After a restore it may not.
    pub same_history: bool,
    /// Whether the room is parked and its back-off has not run out.
    pub backing_off: bool,
}

/// A checkpoint to store.
#[derive(Debug)]
pub(crate) struct NewCheckpoint {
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
        let factor = 2_u32.saturating_pow(self.attempts - 1);
        FIRST_BACK_OFF.saturating_mul(factor).min(LONGEST_BACK_OFF)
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
    let wanted = TableParameter::default().integer("room", rooms.iter().map(|room| room.id));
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
    checkpoints: &[&NewCheckpoint],
) -> Result<()> {
    let query = sql("INSERT INTO roomlog_checkpoints
            (part, build, room, position, hash, branch, seq, done, behind,
             attempts, retry_at, place, cause)
         SELECT $1, $2, room, position, hash, branch, seq, done, behind,
            attempts, {now} + back_off, place, cause
         FROM {rows} AS reached WHERE true
         ON CONFLICT (part, build, room) DO UPDATE
         SET position = excluded.position, hash = excluded.hash,
            branch = excluded.branch, seq = excluded.seq,
            done = excluded.done, behind = excluded.behind,
            attempts = excluded.attempts, retry_at = excluded.retry_at,
            place = excluded.place, cause = excluded.cause")
    .bind(part)
    .bind(build)
    .rows(columns(checkpoints));
    transaction.execute(query).await?;
    Ok(())
}

fn columns<'a>(checkpoints: &[&'a NewCheckpoint]) -> TableParameter<'a> {
    let mut attempts = Vec::new();
    let mut back_offs = Vec::new();
    let mut places = Vec::new();
    let mut causes = Vec::new();
    for checkpoint in checkpoints {
        if let Some(parked) = &checkpoint.parked {
            attempts.push(parked.attempts);
            back_offs.push(Some(parked.back_off().as_micros() as i64));
            places.push(parked.place.as_str());
            causes.push(parked.cause.as_str());
        } else {
            attempts.push(0);
            back_offs.push(None);
            places.push("");
            causes.push("");
        }
    }

    let heads = || checkpoints.iter().map(|checkpoint| &checkpoint.head);
    TableParameter::default()
        .integer("room", heads().map(|head| head.room.key.id))
        .integer("position", heads().map(|head| head.position))
        .blob("hash", heads().map(|head| &head.hash.0[..]))
        .integer("branch", heads().map(|head| head.at.branch))
        .integer("seq", heads().map(|head| head.at.seq))
        .integer("done", checkpoints.iter().map(|new| new.done))
        .integer("behind", checkpoints.iter().map(|new| new.behind))
        .integer("attempts", attempts)
        .integer("back_off", back_offs)
        .text("place", places)
        .text("cause", causes)
}

/// A room that a worker is to look at again, whatever the feed says.
#[derive(Debug)]
pub(crate) struct PendingRetry {
    pub room: RoomKey,
    /// Zero once it is due.
    pub due_in: Duration,
}

#[derive(sqlx::FromRow)]
struct RetryRow {
    part: i64,
    room: i64,
    retry_in: i64,
}

/// The parked rooms that come up for a retry soonest.
pub(crate) async fn retries(db: &Db, build: i64, limit: usize) -> Result<Vec<PendingRetry>> {
    let query = sql("SELECT part, room, retry_at - {now} AS retry_in
         FROM roomlog_checkpoints WHERE build = $1 AND retry_at IS NOT NULL
         ORDER BY retry_at LIMIT $2");
    let rows: Vec<RetryRow> = db.read(query.bind(build).bind(limit)).await?;

    let retries = rows.into_iter().map(|row| PendingRetry {
        room: RoomKey {
            part: row.part,
            id: row.room,
        },
        due_in: Duration::from_micros(row.retry_in.max(0) as u64),
    });
    Ok(retries.collect())
}
