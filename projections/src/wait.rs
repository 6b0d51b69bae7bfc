use std::time::Duration;

use roomlog_core::Code;
use roomlog_core::{At, Error, Refusal, Result};
use roomlog_event_store::db::sql;

use crate::{Projections, builds};

/// How soon a waiting read looks again, in case another process is doing the work. It doubles up to the longest.
const FIRST_LOOK: Duration = Duration::from_millis(10);
const LONGEST_LOOK: Duration = Duration::from_millis(200);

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
            let query = sql(
                "SELECT branch, seq, behind, attempts, place, cause FROM roomlog_checkpoints c
                 WHERE part = $1 AND build = $2 AND room = $3
                    AND hash = (SELECT hash FROM roomlog_records r WHERE r.part = $1 AND r.room = $3 AND r.position = c.position)",
            );
            let query = query
                .bind(head.room.key.part)
                .bind(build)
                .bind(head.room.key.id);
            match self
                .store
                .db()
                .read_first::<(i64, i64, i64, i64, String, String)>(query)
                .await?
            {
                Some((branch, seq, 0, 0, ..))
                    if (At {
                        branch: branch as u32,
                        seq: seq as u64,
                    }) >= at =>
                {
                    break;
                }
                // The rows may be short of their head, and yet past `at`.
                Some((branch, seq, behind, ..))
                    if branch == i64::from(at.branch) && seq - behind >= at.seq.max(1) as i64 =>
                {
                    break;
                }
                // A checkout since may have undone the cause, and the worker tries at once after one.
                Some((branch, _, _, 1.., place, cause)) if branch >= at.branch.into() => {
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
}
