use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use futures_util::future::join_all;
use roomlog_core::{Error, Result, RoomKey};
use roomlog_event_store::{Cursor, Lease, LeaseSet, Progress, Step, WorkerOptions};
use tokio::time::Instant;

use super::batch::Batch;
use crate::builds::Build;
use crate::projection::Upcasting;
use crate::{Definition, Projections, checkpoint};

/// Appends that one pass looks at. A room is read once a pass, up to its head, however often it appears.
const PASS_APPENDS: u32 = 65_536;

/// Parked rooms that one step looks at.
const RETRIES: usize = 1024;

/// Partitions that are worked on at once, so that the database and this process both have work.
const LANES: usize = 4;

/// A step ends after about this long, so that a rebuild does not hold up the builds that are being read.
const STEP_TIME: Duration = Duration::from_millis(100);

/// Follows the feeds for one build.
#[derive(Debug)]
pub(super) struct Follower {
    projections: Projections,
    definition: Definition,
    upcasting: Upcasting,
    options: WorkerOptions,
    pub lease_set: LeaseSet,
    passes: BTreeMap<i64, Pass>,
    /// The partition that had the last turn.
    turn: i64,
    /// The feeds' ends when this worker started. It is not idle until every partition, whoever holds it, is past them.
    goal: Option<Vec<Cursor>>,
    /// The feeds' ends at some moment since. A build that gets past them within a lease's term has caught up.
    chase: Option<(Vec<Cursor>, Instant)>,
}

/// The rooms of one partition that stand between its cursor and the next.
#[derive(Debug)]
struct Pass {
    lease: Lease,
    rooms: VecDeque<RoomKey>,
    next: Cursor,
}

/// What a partition needs.
enum Need {
    Resume(Pass, Vec<RoomKey>),
    Begin(Lease, Cursor, Vec<RoomKey>),
}

/// What a partition's turn came to.
enum Turn {
    /// Its feed is dealt with up to here.
    Reached(i64, Cursor),
    Unfinished(Pass),
    /// It must be looked at afresh.
    Reset,
    Lost(Lease),
}

impl Follower {
    pub fn new(
        projections: &Projections,
        definition: &Definition,
        upcasting: Upcasting,
        build: &Build,
        options: WorkerOptions,
    ) -> Self {
        let (lease_set, passes) = (
            LeaseSet::new(projections.store.leases(), &build.job(), options),
            BTreeMap::new(),
        );
        Self {
            projections: projections.clone(),
            definition: definition.clone(),
            upcasting,
            options,
            lease_set,
            passes,
            turn: -1,
            goal: None,
            chase: None,
        }
    }

    /// Does a batch in each partition that has work, as far as time allows. `ends` was read before this call.
    pub async fn step(
        &mut self,
        build: &Build,
        ends: &[Cursor],
        progress: Progress<'_>,
    ) -> Result<Step> {
        let (mut leases, db, started) = (
            self.lease_set.share().await?,
            self.projections.store.db().clone(),
            Instant::now(),
        );
        self.passes.retain(|_, pass| leases.contains(&pass.lease));
        let mut cursors = checkpoint::cursors(&db, build.id).await?;
        let retries = checkpoint::retries(&db, build.id, RETRIES).await?;
        let due = |part: i64| {
            retries
                .iter()
                .filter(move |(room, due_in)| room.part == part && due_in.is_zero())
                .map(|(room, _)| *room)
        };

        let goal = self.goal.get_or_insert_with(|| ends.to_vec());
        let behind = |part: usize| {
            cursors[part].feed < goal[part].feed.min(ends[part].feed)
                || due(part as i64).next().is_some()
        };
        let others_behind = (0..ends.len())
            .any(|part| leases.iter().all(|lease| lease.part != part as i64) && behind(part));
        let next_retry = retries
            .iter()
            .map(|(_, due_in)| *due_in)
            .find(|due_in| !due_in.is_zero());
        let mut step = if others_behind {
            Step::Waiting
        } else {
            Step::Idle { due_in: next_retry }
        };

        leases.retain(|lease| {
            cursors[lease.part as usize] != ends[lease.part as usize]
                || due(lease.part).next().is_some()
                || self.passes.contains_key(&lease.part)
        });
        leases.sort_by_key(|lease| (lease.part <= self.turn, lease.part));
        for lanes in leases.chunks(LANES) {
            if started.elapsed() >= STEP_TIME && lanes[0] != leases[0] {
                step = Step::Worked;
                break;
            }
            let needs = lanes
                .iter()
                .map(|lease| match self.passes.remove(&lease.part) {
                    Some(pass) => Need::Resume(pass, due(lease.part).collect()),
                    None => Need::Begin(
                        lease.clone(),
                        cursors[lease.part as usize],
                        due(lease.part).collect(),
                    ),
                });
            let (needs, projections, definition) = (
                needs.collect::<Vec<_>>(),
                &self.projections,
                &self.definition,
            );
            let turns = join_all(needs.into_iter().map(|need| {
                take_turn(
                    projections,
                    definition,
                    &self.upcasting,
                    build.id,
                    need,
                    progress,
                )
            }));
            for turn in self.lease_set.renewing(turns).await {
                match turn? {
                    Turn::Reached(part, cursor) if cursor.feed >= ends[part as usize].feed => {
                        cursors[part as usize] = cursor;
                        continue;
                    }
                    Turn::Unfinished(pass) => _ = self.passes.insert(pass.lease.part, pass),
                    Turn::Lost(lease) => self.lease_set.lost(&lease),
                    Turn::Reached(..) | Turn::Reset => {}
                }
                step = Step::Worked;
            }
            self.turn = lanes[lanes.len() - 1].part;
        }
        if build.is_waiting() && !self.try_to_complete(build, &cursors, ends).await? {
            step = step.and(Step::Waiting);
        }
        Ok(step)
    }

    /// Returns whether the build has caught up. Under load no moment has every partition at its end, so it is
    /// enough to be past where they all were a short while ago.
    async fn try_to_complete(
        &mut self,
        build: &Build,
        cursors: &[Cursor],
        ends: &[Cursor],
    ) -> Result<bool> {
        let is_past = |mark: &[Cursor]| {
            cursors
                .iter()
                .zip(mark)
                .all(|(cursor, mark)| cursor.feed >= mark.feed)
        };
        let recent = self
            .chase
            .take()
            .filter(|(_, since)| since.elapsed() < self.options.lease);
        if is_past(ends) || recent.as_ref().is_some_and(|(mark, _)| is_past(mark)) {
            self.projections.complete(build).await?;
            return Ok(true);
        }
        self.chase = recent.or_else(|| Some((ends.to_vec(), Instant::now())));
        Ok(false)
    }
}

/// Projects and commits one batch of a partition.
async fn take_turn(
    projections: &Projections,
    definition: &Definition,
    upcasting: &Upcasting,
    build: i64,
    need: Need,
    progress: Progress<'_>,
) -> Result<Turn> {
    let store = &projections.store;
    let mut pass = match need {
        // A room may outrun a slow subscription for ever, and the others must get their turns meanwhile.
        Need::Resume(mut pass, mut rooms) if definition.consumer().is_some() => {
            if let Some(changes) = store
                .feed()
                .changes(pass.lease.part, pass.next, PASS_APPENDS)
                .await?
            {
                rooms.extend(changes.rooms);
                pass.next = changes.next;
            }
            let mut queued: BTreeSet<_> = pass.rooms.iter().copied().collect();
            pass.rooms
                .extend(rooms.into_iter().filter(|room| queued.insert(*room)));
            pass
        }
        Need::Resume(pass, _) => pass,
        Need::Begin(lease, cursor, mut rooms) => {
            match store
                .feed()
                .changes(lease.part, cursor, PASS_APPENDS)
                .await?
            {
                Some(changes) => {
                    rooms.extend(changes.rooms);
                    rooms.sort_unstable();
                    rooms.dedup();
                    Pass {
                        lease,
                        rooms: rooms.into(),
                        next: changes.next,
                    }
                }
                None => {
                    tracing::warn!(
                        projection = definition.name,
                        part = lease.part,
                        "the journal was restored: checking every room"
                    );
                    // Read first, so as not to wait for a second connection while holding one. If
                    // another worker writes checkpoints meanwhile, it has the lease, and the guard
                    // fails.
                    let stale = checkpoint::from_another_history(store, build, lease.part).await?;
                    let mut transaction = match store.leases().guarded(&lease).await {
                        Err(Error::Fenced(_)) => return Ok(Turn::Lost(lease)),
                        opened => opened?,
                    };
                    super::store::rewind(&mut transaction, build, lease.part, &stale).await?;
                    return transaction.commit().await.map(|()| Turn::Reset);
                }
            }
        }
    };
    let batch = Batch {
        store,
        definition,
        upcasting,
        build,
        part: pass.lease.part,
    };
    let (projected, gone) = batch.project(&mut pass.rooms, progress).await?;
    let mut transaction = match store.leases().guarded(&pass.lease).await {
        Err(Error::Fenced(_)) => return Ok(Turn::Lost(pass.lease)),
        opened => opened?,
    };
    super::store::rows_and_checkpoints(&mut transaction, build, batch.part, &projected).await?;
    super::store::forget(&mut transaction, build, batch.part, &gone).await?;
    if pass.rooms.is_empty() {
        checkpoint::store_cursor(&mut transaction, build, batch.part, pass.next).await?;
    }
    transaction.commit().await?;
    projections.committed[batch.part as usize].send_replace(());
    Ok(if pass.rooms.is_empty() {
        Turn::Reached(batch.part, pass.next)
    } else {
        Turn::Unfinished(pass)
    })
}
