use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use roomlog_event_store::{Crew, Cursor, Lease, Progress, Result, RoomKey, Step, Store, WorkerOptions};

use super::batch::Batch;
use crate::{Definition, checkpoint};

/// Appends that one pass looks at. A room is read once a pass, up to its head, however often it appears.
const PASS_APPENDS: u32 = 65_536;

/// Parked rooms that one step looks at.
const RETRIES: usize = 1024;

/// Follows the feeds for one build.
#[derive(Debug)]
pub(super) struct Follower {
    store: Store,
    definition: Definition,
    build: i64,
    pub crew: Crew,
    passes: BTreeMap<i64, Pass>,
    /// The feeds' ends when this worker started. It is not idle until every partition, whoever holds it, is past them.
    goal: Option<Vec<Cursor>>,
}

/// The rooms of one partition that stand between its cursor and the next.
#[derive(Debug)]
struct Pass {
    lease: Lease,
    rooms: VecDeque<RoomKey>,
    next: Cursor,
}

impl Follower {
    pub fn new(store: &Store, definition: &Definition, build: i64, options: WorkerOptions) -> Self {
        let crew = Crew::new(store, &format!("build {build}"), options);
        Self { store: store.clone(), definition: definition.clone(), build, crew, passes: BTreeMap::new(), goal: None }
    }

    /// Does one batch in each partition that has work. `ends` was read before this call.
    pub async fn step(&mut self, ends: &[Cursor], progress: Progress<'_>) -> Result<Step> {
        let leases = self.crew.leases().await?;
        self.passes.retain(|_, pass| leases.contains(&pass.lease));
        let cursors = checkpoint::cursors(self.store.db(), self.build).await?;
        let retries = checkpoint::retries(self.store.db(), self.build, RETRIES).await?;
        let goal = self.goal.get_or_insert_with(|| ends.to_vec());
        let held = |part: usize| leases.iter().any(|lease| lease.part == part as i64);
        let others_behind =
            (0..ends.len()).any(|part| !held(part) && cursors[part].feed < goal[part].feed.min(ends[part].feed));
        let next_retry = retries.iter().map(|(_, due_in)| *due_in).find(|due_in| !due_in.is_zero());
        let mut step = if others_behind { Step::Waiting } else { Step::Idle { due_in: next_retry } };

        for lease in leases {
            let (part, end) = (lease.part, ends[lease.part as usize]);
            let due = retries.iter().filter(|(room, due_in)| room.part == part && *due_in == Duration::ZERO);
            let pass = match self.passes.remove(&part) {
                Some(pass) => Some(pass),
                None if cursors[part as usize] == end && due.clone().next().is_none() => continue,
                None => self.begin(lease, cursors[part as usize], due.map(|(room, _)| *room)).await?,
            };
            if !self.advance(pass, end, progress).await? {
                step = Step::Worked;
            }
        }
        Ok(step)
    }

    /// None if the cursor was from another history, and has been set back.
    async fn begin(
        &mut self,
        lease: Lease,
        cursor: Cursor,
        due: impl Iterator<Item = RoomKey>,
    ) -> Result<Option<Pass>> {
        let Some(changes) = self.store.changes(lease.part, cursor, PASS_APPENDS).await? else {
            tracing::warn!(
                projection = self.definition.name,
                part = lease.part,
                "the journal was restored: checking every room"
            );
            if let Some(mut transaction) = self.crew.guarded(&lease).await? {
                checkpoint::rewind(&mut transaction, self.build, lease.part).await?;
                transaction.commit().await?;
            }
            return Ok(None);
        };
        let mut rooms: Vec<_> = changes.rooms.into_iter().chain(due).collect();
        rooms.sort_unstable();
        rooms.dedup();
        Ok(Some(Pass { lease, rooms: rooms.into(), next: changes.next }))
    }

    /// Projects and commits one batch of a pass. Returns whether the partition is now dealt with up to `end`.
    async fn advance(&mut self, pass: Option<Pass>, end: Cursor, progress: Progress<'_>) -> Result<bool> {
        let Some(mut pass) = pass else { return Ok(false) };
        // Asking also renews the leases, which a step over many partitions could outlast.
        if !self.crew.leases().await?.contains(&pass.lease) {
            return Ok(false);
        }
        let batch =
            Batch { store: &self.store, definition: &self.definition, build: self.build, part: pass.lease.part };
        let projected = batch.project(&mut pass.rooms, progress).await?;
        let Some(mut transaction) = self.crew.guarded(&pass.lease).await? else { return Ok(false) };
        batch.store(&mut transaction, &projected).await?;
        if pass.rooms.is_empty() {
            checkpoint::store_cursor(&mut transaction, self.build, pass.lease.part, pass.next).await?;
        }
        transaction.commit().await?;
        let finished = pass.rooms.is_empty() && pass.next.feed >= end.feed;
        if !pass.rooms.is_empty() {
            self.passes.insert(pass.lease.part, pass);
        }
        Ok(finished)
    }
}
