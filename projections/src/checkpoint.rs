//! How far each room has been projected.

use std::collections::HashMap;
use std::time::Duration;

use roomlog_core::text::storable;
use roomlog_core::{Hash, Head, Result, RoomKey};
use roomlog_event_store::db::{Db, Statement, TableParameter, Transaction, sql};
use roomlog_event_store::{FoundMark, Store};

use crate::undo;

/// A parked room is tried again after this long, and then twice as long each time, up to the
/// longest.
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);

/// A count of failures at which the back-off, doubling from one second, has reached the longest.
const ATTEMPTS_AT_LONGEST: u32 = LONGEST_BACK_OFF.as_secs().ilog2() + 2;

/// A checkpoint with this hash is from no history, which makes a worker start the room over.
pub(crate) const NO_HASH: &[u8] = &[];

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
    /// How long until the room is to be looked at again, if it is. Zero once that is due.
    pub retry_in: Option<Duration>,
    /// The count from which its [stretches](crate::undo) are whole; none if it has none to go by.
    pub undo_from: Option<u64>,
}

/// A checkpoint to store.
#[derive(Debug)]
pub(crate) struct NewCheckpoint {
    pub head: Head,
    pub done: u64,
    pub behind: u64,
    pub parked: Option<Parked>,
    pub undo_from: u64,
}

impl NewCheckpoint {
    /// For rows that were not made here, and so have no stretches.
    pub fn without_undo(head: Head, done: u64, behind: u64) -> Self {
        Self {
            head,
            done,
            behind,
            parked: None,
            undo_from: done.next_multiple_of(undo::STRETCH),
        }
    }

    /// For an archived room whose kept rows cannot be taken. Only new code can mend that, so it
    /// backs off for as long as any room does.
    pub fn parked_at_start(self, cause: &str) -> Self {
        let parked = Parked {
            attempts: ATTEMPTS_AT_LONGEST,
            place: "its kept rows".into(),
            cause: storable(cause),
        };
        Self {
            parked: Some(parked),
            ..Self::without_undo(self.head, 0, self.done + self.behind)
        }
    }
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
pub(crate) fn is_hash_of(hash: &[u8], record: FoundMark) -> bool {
    // A damaged record counts as a match, or its room would be delivered again from the start.
    // Reading on from it parks the room.
    let Ok(record) = record else { return true };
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
    undo_from: i64,
    undo_mark: i64,
}

pub(crate) async fn load(
    store: &Store,
    set: i64,
    part: i64,
    rooms: &[RoomKey],
) -> Result<HashMap<i64, Checkpoint>> {
    let query = sql(
        "SELECT c.room, c.position, c.hash, c.branch, c.done, c.behind, c.attempts,
            c.retry_at - {now} AS retry_in, c.undo_from, c.undo_mark
         FROM {rows} AS wanted
         {each roomlog_checkpoints c ON c.part = $1 AND c.build = $2 AND c.room = wanted.room}",
    );
    let wanted = TableParameter::default().integer("room", rooms.iter().map(|room| room.id));
    let query = query.bind(part).bind(set).rows(wanted);
    let rows: Vec<CheckpointRow> = store.db().read(query).await?;

    // A record is stored before any checkpoint names it, so this later read misses none.
    let positions: Vec<_> = rows
        .iter()
        .map(|row| (RoomKey { part, id: row.room }, row.position as u64))
        .collect();
    let records = store.journal().marks(&positions).await?;

    let mut checkpoints = HashMap::new();
    for (row, record) in rows.into_iter().zip(records) {
        let hash = Hash::from_stored(&row.hash);
        let has_undo = row.undo_mark == undo::mark(hash, row.done as u64);
        let checkpoint = Checkpoint {
            position: row.position as u64,
            hash,
            undo_from: has_undo.then_some(row.undo_from as u64),
            branch: row.branch as u32,
            done: row.done as u64,
            behind: row.behind as u64,
            attempts: row.attempts as u32,
            same_history: row.position == 0 || is_hash_of(&row.hash, record),
            retry_in: row.retry_in.map(time_left),
        };
        checkpoints.insert(row.room, checkpoint);
    }
    Ok(checkpoints)
}

/// Enough of a room's checkpoint to tell that it has moved.
#[derive(PartialEq, Eq, sqlx::FromRow)]
pub(crate) struct Identity {
    hash: Vec<u8>,
    done: i64,
    attempts: i64,
}

pub(crate) fn select_identity(set: i64, room: RoomKey) -> Statement<'static> {
    sql("SELECT hash, done, attempts FROM roomlog_checkpoints
         WHERE part = $1 AND build = $2 AND room = $3")
    .bind(room.part)
    .bind(set)
    .bind(room.id)
}

pub(crate) async fn store(
    transaction: &mut Transaction,
    set: i64,
    part: i64,
    checkpoints: &[&NewCheckpoint],
) -> Result<()> {
    if checkpoints.is_empty() {
        return Ok(());
    }
    let query = sql("INSERT INTO roomlog_checkpoints
            (part, build, room, position, hash, branch, seq, done, behind,
             attempts, retry_at, place, cause, undo_from, undo_mark)
         SELECT $1, $2, room, position, hash, branch, seq, done, behind,
            attempts, {now} + back_off, place, cause, undo_from, undo_mark
         FROM {rows} AS reached WHERE true
         ON CONFLICT (part, build, room) DO UPDATE
         SET position = excluded.position, hash = excluded.hash,
            branch = excluded.branch, seq = excluded.seq,
            done = excluded.done, behind = excluded.behind,
            attempts = excluded.attempts, retry_at = excluded.retry_at,
            place = excluded.place, cause = excluded.cause,
            undo_from = excluded.undo_from, undo_mark = excluded.undo_mark")
    .bind(part)
    .bind(set)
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

    let undo_marks = checkpoints
        .iter()
        .map(|new| undo::mark(new.head.hash, new.done));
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
        .integer("undo_from", checkpoints.iter().map(|new| new.undo_from))
        .integer("undo_mark", undo_marks)
}

/// A room that a worker is to look at again, whatever the feed says.
#[derive(Debug)]
pub(crate) struct PendingRetry {
    pub room: RoomKey,
    /// Zero once it is due.
    pub due_in: Duration,
}

fn time_left(micros: i64) -> Duration {
    Duration::from_micros(micros.max(0) as u64)
}

#[derive(sqlx::FromRow)]
struct RetryRow {
    part: i64,
    room: i64,
    retry_in: i64,
}

/// The parked rooms that come up for a retry soonest.
pub(crate) async fn retries(db: &Db, set: i64, limit: usize) -> Result<Vec<PendingRetry>> {
    let query = sql("SELECT part, room, retry_at - {now} AS retry_in
         FROM roomlog_checkpoints WHERE build = $1 AND retry_at IS NOT NULL
         ORDER BY retry_at LIMIT $2");
    let rows: Vec<RetryRow> = db.read(query.bind(set).bind(limit)).await?;

    let retries = rows.into_iter().map(|row| PendingRetry {
        room: RoomKey {
            part: row.part,
            id: row.room,
        },
        due_in: time_left(row.retry_in),
    });
    Ok(retries.collect())
}
