use std::time::Duration;

use roomlog_core::Code;
use roomlog_core::{At, Error, Refusal, Result, RoomKey};
use roomlog_event_store::db::sql;

use crate::{Projections, builds, checkpoint};

/// How soon a waiting read looks again, in case another process is doing the work. It doubles up to the longest.
const FIRST_LOOK: Duration = Duration::from_millis(10);
const LONGEST_LOOK: Duration = Duration::from_millis(200);

/// What a waiting read needs of a room's checkpoint.
#[derive(sqlx::FromRow)]
struct CheckpointRow {
    position: i64,
    hash: Vec<u8>,
    branch: i64,
    seq: i64,
    behind: i64,
    attempts: i64,
    place: String,
    cause: String,
}

impl CheckpointRow {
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
}

impl Projections {
    /// Read-your-writes: waits until a room's rows reflect `at`, as a command returned it, or something later.
    ///
    /// Refuses at once with `RoomParked` if the room is parked short of it, and with `NotCaughtUp` after `timeout`.
    pub async fn wait_for(&self, name: &str, room: &str, at: At, timeout: Duration) -> Result<()> {
        self.check_reach(Some(room))?;
        let (definition, head) = (self.read_model(name)?, self.store.head(room).await?);
        self.store.journal().tree(&head).await?.check(at)?;
        let (mut committed, mut pause) = (
            self.committed[head.room.key.part as usize].subscribe(),
            FIRST_LOOK,
        );
        let deadline = tokio::time::Instant::now() + timeout;
        while at != At::START && definition.reads(&head.room) {
            let build = builds::readable(&builds::all(self.store.db()).await?, definition)
                .map(|build| build.id);
            match self
                .checkpoint_in_this_history(build, head.room.key)
                .await?
            {
                Some(row) if row.reflects(at) => break,
                // A checkout since may have undone the cause, and the worker tries at once after one.
                Some(CheckpointRow {
                    branch,
                    attempts: 1..,
                    place,
                    cause,
                    ..
                }) if branch >= at.branch.into() => {
                    return Err(Refusal::new(
                        Code::RoomParked,
                        format_args!("{name} has parked {} at {place}: {cause}", head.room),
                    )
                    .into());
                }
                _ if tokio::time::Instant::now() >= deadline => {
                    let message = format_args!(
                        "{name} has not reached {at} of {}: is a worker running?",
                        head.room
                    );
                    return Err(Error::Refused(Refusal::new(Code::NotCaughtUp, message)));
                }
                _ => _ = tokio::time::timeout(pause, committed.changed()).await,
            }
            pause = (pause * 2).min(LONGEST_LOOK);
        }
        Ok(())
    }

    async fn checkpoint_in_this_history(
        &self,
        build: Option<i64>,
        room: RoomKey,
    ) -> Result<Option<CheckpointRow>> {
        let query = sql(
            "SELECT position, hash, branch, seq, behind, attempts, place, cause
             FROM roomlog_checkpoints WHERE part = $1 AND build = $2 AND room = $3",
        );
        let query = query.bind(room.part).bind(build).bind(room.id);
        let Some(row) = self.store.db().read_first::<CheckpointRow>(query).await? else {
            return Ok(None);
        };

        let position = (room, row.position as u64);
        let record = self.store.journal().marks(&[position]).await?.remove(0);
        Ok(checkpoint::is_hash_of(&row.hash, record).then_some(row))
    }
}
