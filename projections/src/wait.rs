//! Waiting until a room's rows reflect a write.

use std::time::Duration;

use roomlog_core::{At, Code, Refusal, Result, Room, RoomKey};
use roomlog_event_store::Store;
use roomlog_event_store::db::{Db, sql};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::across::queue;
use crate::across::state::{self, FoldFailure, Phase};
use crate::builds::catalog::{self, Build};
use crate::checkpoint;
use crate::commit_signals::CommitSignals;
use crate::definition::Definition;

/// How soon a waiting read looks again, in case another process is doing the work. It doubles up to
/// the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// A year. A caller may give `Duration::MAX`, which no instant can hold.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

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

    let mut wait = Wait {
        db: store.db(),
        name: definition.name,
        room: &head.room,
        at,
        deadline: Instant::now() + timeout.min(LONGEST_WAIT),
        committed: commits.subscribe(head.room.key.part),
        pause: FIRST_PAUSE,
    };
    let build = wait.for_rows(store, definition).await?;
    if build.is_across_rooms() {
        wait.for_combiner(&build).await?;
    }
    Ok(())
}

struct Wait<'a> {
    db: &'a Db,
    name: &'a str,
    room: &'a Room,
    at: At,
    deadline: Instant,
    committed: watch::Receiver<()>,
    pause: Duration,
}

impl Wait<'_> {
    /// Waits for the room's own rows. Returns the build that has them.
    async fn for_rows(&mut self, store: &Store, definition: &Definition) -> Result<Build> {
        loop {
            if let Some(build) = catalog::readable(self.db, definition).await?
                && let Some(checkpoint) =
                    checkpoint_in_this_history(store, &build, self.room.key).await?
            {
                if checkpoint.reflects(self.at) {
                    return Ok(build);
                }
                if checkpoint.is_parked_for(self.at) {
                    let AwaitedCheckpoint { place, cause, .. } = checkpoint;
                    let message =
                        format!("{} has parked {} at {place}: {cause}", self.name, self.room);
                    return Err(Refusal::new(Code::RoomParked, message).into());
                }
            }
            self.pause().await?;
        }
    }

    /// The room's parts were queued with its rows. Others may keep coming, so it waits only for what
    /// is queued now, and then for the fold that follows that.
    async fn for_combiner(&mut self, build: &Build) -> Result<()> {
        let part = self.room.key.part;
        if let Some(serial) = queue::last(self.db, build.id, part).await? {
            self.pause = FIRST_PAUSE;
            while queue::holds(self.db, build.id, part, serial).await? {
                self.pause().await?;
            }
        }

        let mut state = state::read(self.db, build.id).await?;
        let folds = state.folds;
        while state.phase != Phase::Settled && state.folds == folds {
            if let Phase::Failed(FoldFailure { room, key, cause }) = state.phase {
                let message = format!(
                    "{} has stopped at the row {key:?} of {room:?}: {cause}",
                    self.name
                );
                return Err(Refusal::new(Code::RoomParked, message).into());
            }
            self.pause().await?;
            state = state::read(self.db, build.id).await?;
        }
        Ok(())
    }

    async fn pause(&mut self) -> Result<()> {
        let Self { name, at, room, .. } = self;
        if Instant::now() >= self.deadline {
            let message = format!("{name} has not reached {at} of {room}: is a worker running?");
            return Err(Refusal::new(Code::NotCaughtUp, message).into());
        }
        let _ = tokio::time::timeout(self.pause, self.committed.changed()).await;
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
        Ok(())
    }
}

async fn checkpoint_in_this_history(
    store: &Store,
    build: &Build,
    room: RoomKey,
) -> Result<Option<AwaitedCheckpoint>> {
    let query = sql(
        "SELECT position, hash, branch, seq, behind, attempts, place, cause
         FROM roomlog_checkpoints WHERE part = $1 AND build = $2 AND room = $3",
    )
    .bind(room.part)
    .bind(build.room_rows())
    .bind(room.id);
    let Some(row) = store.db().read_first::<AwaitedCheckpoint>(query).await? else {
        return Ok(None);
    };

    let position = (room, row.position as u64);
    let record = store.journal().marks(&[position]).await?.remove(0);
    Ok(checkpoint::is_hash_of(&row.hash, record).then_some(row))
}
