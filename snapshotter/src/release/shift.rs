//! One worker's work on one release.

use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::time::Duration;

use roomlog_core::text::storable;
use roomlog_core::{Error, Result, RoomKey, Time};
use roomlog_event_store::{Cursor, Lease, LeaseSet, Progress, WorkerOptions, by_partition};
use tokio::time::Instant;

use super::backlog::{self, Outcome};
use super::{Release, meter};
use crate::hydrate::Sources;
use crate::{Flaw, Snapshots, table};

/// Rooms of one partition that are queued at once.
const QUEUE: usize = 8192;

/// Rooms whose sources are fetched together.
const BATCH: usize = 256;

/// Snapshots wait to be committed together until there are this many bytes of them, or this much time has passed.
const UNSAVED_BYTES: usize = 8 << 20;
const UNSAVED_TIME: Duration = Duration::from_millis(500);

/// A long room gets a snapshot on the way after this many events or this much time, so a kill loses little.
const WAYPOINT_EVENTS: u64 = 250_000;
const WAYPOINT_TIME: Duration = Duration::from_secs(2);

/// But only after one event for this many bytes of its last snapshot: a slow rate must not mean more writing.
const WAYPOINT_BYTES_AN_EVENT: u64 = 256;

/// A batch ends after the room in which this much time has passed, so that other releases get their turn.
const BATCH_TIME: Duration = Duration::from_secs(1);

/// Why work on a room stopped short.
enum Halt {
    /// The release is no longer running.
    Stopped,
    /// Another worker has the room's partition now.
    Moved,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

#[derive(Debug)]
pub(super) struct Shift {
    snapshots: Snapshots,
    options: WorkerOptions,
    pub release: Release,
    pub lease_set: LeaseSet,
    /// The leases that the queue was filled under.
    leases: BTreeMap<i64, Lease>,
    /// Most recently active first.
    queue: BinaryHeap<(Time, RoomKey)>,
    /// For each lease with nothing pending, the end of its feed at the time.
    settled: BTreeMap<i64, Cursor>,
    /// How many times the queue has been filled.
    pub rounds: u32,
    /// Events that are paid for and not yet folded.
    credit: u64,
    folded: u64,
    unsaved: Vec<Outcome>,
    saved_at: Instant,
    pub written: u64,
}

impl Shift {
    pub fn new(snapshots: &Snapshots, release: Release, options: WorkerOptions) -> Self {
        Self {
            lease_set: LeaseSet::new(
                snapshots.store.leases(),
                &backlog::job(&release.name),
                options,
            ),
            snapshots: snapshots.uncached(),
            options,
            release,
            leases: BTreeMap::new(),
            queue: BinaryHeap::new(),
            settled: BTreeMap::new(),
            rounds: 0,
            credit: 0,
            folded: 0,
            unsaved: Vec::new(),
            saved_at: Instant::now(),
            written: 0,
        }
    }

    /// Does a batch of rooms, and returns whether there was any. With `refill` off, only rooms already queued count.
    pub async fn step(&mut self, refill: bool, progress: Progress<'_>) -> Result<bool> {
        let leases: BTreeMap<_, _> = self
            .lease_set
            .share()
            .await?
            .into_iter()
            .map(|lease| (lease.part, lease))
            .collect();
        if leases != self.leases {
            (self.leases, self.queue, self.settled) = (leases, BinaryHeap::new(), BTreeMap::new());
            self.refill().await?;
        } else if refill && self.queue.is_empty() {
            self.refill().await?;
        }
        let keys: Vec<_> = std::iter::from_fn(|| self.queue.pop())
            .take(BATCH)
            .map(|(_, key)| key)
            .collect();
        let worked = self.batch(&keys, progress).await;
        let saved = self.save().await;
        worked.and(saved).map(|()| !keys.is_empty())
    }

    async fn refill(&mut self) -> Result<()> {
        let store = &self.snapshots.store;
        let ends = store.feed().ends().await?;
        for &part in self.leases.keys() {
            if self.settled.get(&part) != ends.get(part as usize) {
                let pending = backlog::pending(store.db(), &self.release, part, QUEUE).await?;
                if pending.is_empty() {
                    self.settled.insert(part, ends[part as usize]);
                }
                self.queue.extend(pending);
            }
        }
        self.rounds += 1;
        Ok(())
    }

    async fn batch(&mut self, keys: &[RoomKey], progress: Progress<'_>) -> Result<()> {
        let mut rooms = HashMap::new();
        for heads in by_partition(
            self.snapshots.store.rooms().heads(keys.to_vec()).await?,
            |head| head.room.key,
        )
        .into_values()
        {
            let sources = self.snapshots.sources(&heads).await?;
            rooms.extend(
                heads
                    .into_iter()
                    .zip(sources)
                    .map(|(head, sources)| (head.room.key, (head, sources))),
            );
        }
        let started = Instant::now();
        for (head, sources) in keys.iter().filter_map(|key| rooms.remove(key)) {
            if started.elapsed() >= BATCH_TIME {
                self.queue.push((head.time, head.room.key));
                continue;
            }
            let folded_before = self.folded;
            let snapshot = match sources {
                Ok(sources) => self.room(sources, progress).await,
                Err(error) => Err(error.into()),
            };
            let folded = self.folded - folded_before;
            self.unsaved.push(match snapshot {
                Ok(snapshot) => Outcome {
                    head,
                    snapshot,
                    folded,
                    failure: None,
                },
                Err(Halt::Failed(Error::Unreadable { room, place, cause })) => {
                    tracing::warn!(%room, %place, %cause, "a room cannot be pre-generated");
                    Outcome {
                        head,
                        snapshot: None,
                        folded,
                        failure: Some((place, storable(&cause))),
                    }
                }
                Err(Halt::Failed(error)) => return Err(error),
                Err(Halt::Moved) => continue,
                Err(Halt::Stopped) => break,
            });
        }
        Ok(())
    }

    /// Folds a room up to its head at the release's rate. Returns its snapshot, unless it has one there already.
    async fn room(
        &mut self,
        mut sources: Sources,
        progress: Progress<'_>,
    ) -> Result<Option<table::Taken>, Halt> {
        let (snapshots, end, part) = (
            self.snapshots.clone(),
            sources.head.at,
            sources.head.room.key.part,
        );
        self.keep_up(part).await?;
        let mut start = snapshots.restore(&mut sources, end).await?;
        // Writing here would replace the snapshots that the binary in production loads from.
        if let Some(other) = start
            .ignored
            .iter()
            .find(|ignored| ignored.flaw == Flaw::OtherShape)
        {
            let cause =
                "its snapshot has another shape under this schema version: raise SCHEMA_VERSION";
            return Err(sources.head.room.unreadable(other.at, cause).into());
        }
        let mut size = sources.usable(end).next().map_or(0, |listed| listed.size);
        let (Sources { head, tree, .. }, state) = (&sources, &mut start.state);
        let (mut last_waypoint, mut waypoint) = ((state.seq(), Instant::now()), None);
        while state.seq() < end.seq {
            let events = self
                .afford(waypoint.unwrap_or(end.seq) - state.seq(), part)
                .await?;
            snapshots
                .store
                .journal()
                .replay(tree, state, end.with_seq(state.seq() + events), progress)
                .await?;
            let folded = state.seq() - last_waypoint.0;
            if (folded >= WAYPOINT_EVENTS || last_waypoint.1.elapsed() >= WAYPOINT_TIME)
                && folded >= size / WAYPOINT_BYTES_AN_EVENT
            {
                waypoint = Some(
                    snapshots
                        .store
                        .journal()
                        .commit_end(tree, end.with_seq(state.seq()))
                        .await?
                        .at
                        .seq,
                );
            }
            if waypoint
                .take_if(|waypoint| *waypoint == state.seq() && *waypoint < end.seq)
                .is_some()
            {
                size = self
                    .save_waypoint(part, snapshots.take(head, tree, state).await?)
                    .await?;
                last_waypoint = (state.seq(), Instant::now());
            }
        }
        Ok(if start.replayed > 0 {
            snapshots.take(head, tree, &start.state).await?
        } else {
            None
        })
    }

    /// Waits until some of `wanted` events may be folded, and returns how many.
    async fn afford(&mut self, wanted: u64, part: i64) -> Result<u64, Halt> {
        if self.credit == 0 {
            let claim = meter::claim(self.snapshots.store.db(), &self.release.name)
                .await?
                .ok_or(Halt::Stopped)?;
            let due = Instant::now() + claim.wait;
            loop {
                self.keep_up(part).await?;
                if Instant::now() >= due {
                    break;
                }
                tokio::time::sleep_until(due.min(Instant::now() + self.options.lease / 4)).await;
            }
            self.credit = claim.events;
        }
        let events = wanted.min(self.credit);
        (self.credit, self.folded) = (self.credit - events, self.folded + events);
        Ok(events)
    }

    /// Commits what is due and renews the leases, as slow work must from time to time.
    async fn keep_up(&mut self, part: i64) -> Result<(), Halt> {
        let bytes: usize = self
            .unsaved
            .iter()
            .flat_map(|outcome| &outcome.snapshot)
            .map(|taken| taken.bytes.len())
            .sum();
        if bytes >= UNSAVED_BYTES || self.saved_at.elapsed() >= UNSAVED_TIME {
            self.save().await?;
        }
        match self.lease_set.share().await?.contains(&self.leases[&part]) {
            true => Ok(()),
            false => Err(Halt::Moved),
        }
    }

    /// Returns its size.
    async fn save_waypoint(&mut self, part: i64, taken: Option<table::Taken>) -> Result<u64, Halt> {
        let Some(taken) = taken else { return Ok(0) };
        let mut transaction = self
            .lease_set
            .guarded(&self.leases[&part])
            .await?
            .ok_or(Halt::Moved)?;
        table::put(&mut transaction, &taken).await?;
        transaction.commit().await?;
        self.written += 1;
        Ok(taken.bytes.len() as u64)
    }

    async fn save(&mut self) -> Result<()> {
        for (part, outcomes) in by_partition(std::mem::take(&mut self.unsaved), |outcome| {
            outcome.head.room.key
        }) {
            if let Some(mut transaction) = self.lease_set.guarded(&self.leases[&part]).await? {
                backlog::record(&mut transaction, &self.release.name, part, &outcomes).await?;
                transaction.commit().await?;
                self.written += outcomes
                    .iter()
                    .filter(|outcome| outcome.snapshot.is_some())
                    .count() as u64;
            }
        }
        self.saved_at = Instant::now();
        Ok(())
    }
}
