//! Waiting until a room's rows reflect a write.

use std::time::Duration;

use roomlog_core::{At, Code, Refusal, Result, RoomKey};
use roomlog_event_store::Store;
use roomlog_event_store::db::sql;
use tokio::time::Instant;

use crate::builds::catalog;
use crate::checkpoint;
use crate::commit_signals::CommitSignals;
use crate::definition::Definition;

/// How soon a waiting read looks again, in case another process is doing the work. It doubles up to
/// the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// What a waiting read needs of a room's checkpoint.
#[derive(sqlx::FromRow)]
struct AwaitedCheckpoint {
    position: i64,
    hash: Vec<u8>,
    branch: i64,
    seq: i64,
    behind: i64,
    attempts: i64,
    place: String,
    cause: String,
}

impl AwaitedCheckpoint {
    fn reflects(&self, at: At) -> bool {
        let head = At {
            branch: self.branch as u32,
            seq: self.seq as u64,
        };
        if self.behind == 0 && self.attempts == 0 && head >= at {
            return true;
        }
        // The rows may be short of their head, and yet past `at`.
        self.branch == i64::from(at.branch) && self.seq - self.behind >= at.seq.max(1) as i64
    }

    /// A checkout since may have undone the cause, and the worker tries at once after one.
    fn is_parked_for(&self, at: At) -> bool {
        self.attempts > 0 && self.branch >= i64::from(at.branch)
    }
}

pub(crate) async fn until_reflected(
    store: &Store,
    commits: &CommitSignals,
    definition: &Definition,
    room: &str,
    at: At,
    timeout: Duration,
) -> Result<()> {
    let head = store.head(room).await?;
    store.journal().tree(&head).await?.check(at)?;
    if at == At::START || !definition.reads(&head.room) {
        return Ok(());
    }

    let name = definition.name;
    let room = &head.room;
    let deadline = Instant::now() + timeout;
    let mut committed = commits.subscribe(room.key.part);
    let mut pause = FIRST_PAUSE;
    loop {
        if let Some(checkpoint) = checkpoint_in_this_history(store, definition, room.key).await? {
            if checkpoint.reflects(at) {
                return Ok(());
            }
            if checkpoint.is_parked_for(at) {
                let AwaitedCheckpoint { place, cause, .. } = checkpoint;
                let message = format!("{name} has parked {room} at {place}: {cause}");
                return Err(Refusal::new(Code::RoomParked, message).into());
            }
        }
        if Instant::now() >= deadline {
            let message = format!("{name} has not reached {at} of {room}: is a worker running?");
            return Err(Refusal::new(Code::NotCaughtUp, message).into());
        }

        let _ = tokio::time::timeout(pause, committed.changed()).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

async fn checkpoint_in_this_history(
    store: &Store,
    definition: &Definition,
    room: RoomKey,
) -> Result<Option<AwaitedCheckpoint>> {
    let build = catalog::readable(store.db(), definition).await?;
    let query = sql(
        "SELECT position, hash, branch, seq, behind, attempts, place, cause
         FROM roomlog_checkpoints WHERE part = $1 AND build = $2 AND room = $3",
    )
    .bind(room.part)
    .bind(build.map(|build| build.id))
    .bind(room.id);
    let Some(row) = store.db().read_first::<AwaitedCheckpoint>(query).await? else {
        return Ok(None);
    };

    let position = (room, row.position as u64);
    let record = store.journal().marks(&[position]).await?.remove(0);
    Ok(checkpoint::is_hash_of(&row.hash, record).then_some(row))
}
