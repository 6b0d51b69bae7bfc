//! Sealing in the background.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::num::NonZeroU32;
use std::time::Duration;

use roomlog_core::{Error, Head, Result, RoomKey, Time};
use tokio::time::Instant;

use super::sealer::ROOMS_AT_ONCE;
use crate::read::{Progress, UnsealedRoom};
use crate::segment::SEGMENT_RECORDS;
use crate::store::Store;
use crate::work::{LeaseSet, Step, Worker, WorkerOptions};

/// The name of its leases.
const JOB: &str = "sealing";

/// Between two passes over a partition, at most.
const PASS_INTERVAL: Duration = Duration::from_secs(60);

/// A transaction costs about as much as this many records do, so it counts for no fewer.
const LEAST_CHARGE: u64 = 100;

/// Damaged rooms that are remembered, so that each is read and logged only once.
const MOST_DAMAGED: usize = 10_000;

/// When records are sealed, and how fast.
#[derive(Clone, Copy, Debug)]
pub struct SealingOptions {
    /// How long a record stays a row, at least. In a room that is still played, it also waits until
    /// a whole segment is that old.
    pub after: Duration,
    /// Records that one process seals in a second, at most.
    pub rate: NonZeroU32,
}

impl Default for SealingOptions {
    fn default() -> Self {
        Self {
            after: Duration::from_secs(3600),
            rate: NonZeroU32::new(5000).expect("it is not zero"),
        }
    }
}

/// Seals the records that are old enough, in its share of the partitions.
///
/// The leases only share out the work: two workers in one room do no harm.
#[derive(Debug)]
pub struct SealingWorker {
    store: Store,
    options: SealingOptions,
    pace: WorkerOptions,
    leases: LeaseSet,
    has_joined: bool,
    upgrade: Upgrade,
    has_told_of_upgrade: bool,
    passes: BTreeMap<i64, Pass>,
    due: VecDeque<RoomKey>,
    damaged: BTreeSet<RoomKey>,
    /// When what has been sealed so far is paid for, at the rate.
    paid_until: Instant,
}

#[derive(Debug)]
enum Upgrade {
    Finished,
    LookAgainAt(Instant),
}

/// Where the pass over a partition is.
#[derive(Clone, Copy, Debug)]
enum Pass {
    From { room: i64 },
    Over { next_at: Instant },
}

impl SealingWorker {
    /// A worker that has not yet joined.
    pub fn new(store: &Store, options: SealingOptions, pace: WorkerOptions) -> Self {
        Self {
            store: store.clone(),
            options,
            pace,
            leases: LeaseSet::new(store.leases(), JOB, pace),
            has_joined: false,
            upgrade: Upgrade::LookAgainAt(Instant::now()),
            has_told_of_upgrade: false,
            passes: BTreeMap::new(),
            due: VecDeque::new(),
            damaged: BTreeSet::new(),
            paid_until: Instant::now(),
        }
    }

    fn next_pass_at(&self) -> Instant {
        Instant::now() + self.options.after.min(PASS_INTERVAL)
    }

    /// Sealing waits until the upgrade is finished, because an older binary would take a sealed
    /// record for a missing one.
    async fn may_seal(&mut self) -> Result<bool> {
        if let Upgrade::LookAgainAt(time) = self.upgrade
            && Instant::now() >= time
        {
            self.upgrade = self.look_at_upgrade().await?;
        }
        Ok(matches!(self.upgrade, Upgrade::Finished))
    }

    async fn look_at_upgrade(&mut self) -> Result<Upgrade> {
        if self.store.db().is_upgrade_finished().await? {
            return Ok(Upgrade::Finished);
        }
        if !self.has_told_of_upgrade {
            self.has_told_of_upgrade = true;
            tracing::info!("nothing is sealed until `upgrade --finish`");
        }
        Ok(Upgrade::LookAgainAt(self.next_pass_at()))
    }

    /// An import may have given a record a time that is far ahead, and it should not wait for that.
    fn is_old(&self, time: Time) -> bool {
        let now = self.store.now();
        now.since(time).max(time.since(now)) >= self.options.after
    }

    fn is_due(&self, head: &Head, rows: &UnsealedRoom) -> bool {
        let has_old_segment = rows.filled_at.is_some_and(|time| self.is_old(time));
        (has_old_segment || self.is_old(head.time)) && !self.damaged.contains(&rows.key)
    }

    /// The partition to look at next, and the room to go on from.
    fn next_look(&self, parts: &[i64]) -> Option<(i64, i64)> {
        let now = Instant::now();
        // The one that has waited longest goes first, so that none is starved.
        let mut longest_due: Option<(Instant, i64)> = None;
        for &part in parts {
            match self.passes.get(&part).copied() {
                None => return Some((part, 0)),
                Some(Pass::From { room }) => return Some((part, room)),
                Some(Pass::Over { next_at }) => {
                    if next_at <= longest_due.map_or(now, |(due, _)| due) {
                        longest_due = Some((next_at, part));
                    }
                }
            }
        }
        longest_due.map(|(_, part)| (part, 0))
    }

    /// Looks at some more rooms. Returns false if no pass is under way, and none is due.
    async fn look_for_rooms(&mut self, parts: &[i64]) -> Result<bool> {
        let Some((part, from)) = self.next_look(parts) else {
            return Ok(false);
        };
        let page = self
            .store
            .sealer()
            .unsealed(part, from, ROOMS_AT_ONCE)
            .await?;
        for (head, rows) in &page.rooms {
            if self.is_due(head, rows) {
                self.due.push_back(rows.key);
            }
        }
        let pass = match page.next {
            Some(room) => Pass::From { room },
            None => Pass::Over {
                next_at: self.next_pass_at().max(Instant::now() + self.pace.poll),
            },
        };
        self.passes.insert(part, pass);
        Ok(true)
    }

    /// Seals one segment of the room, if that is still due. Returns the number of its records.
    async fn seal_some(&mut self, room: RoomKey) -> Result<u64> {
        let sealer = self.store.sealer();
        let page = sealer.unsealed(room.part, room.id, 1).await?;
        let Some((head, rows)) = page.rooms.first() else {
            return Ok(0);
        };
        if rows.key != room || !self.is_due(head, rows) {
            return Ok(0);
        }

        match sealer.seal(head, SEGMENT_RECORDS).await {
            Err(damage @ Error::Unreadable { .. }) => {
                tracing::warn!("{damage}; its records stay rows");
                if self.damaged.len() < MOST_DAMAGED {
                    self.damaged.insert(room);
                }
                Ok(0)
            }
            outcome => outcome,
        }
    }

    fn charge(&mut self, started: Instant, records: u64) {
        let charged = records.max(LEAST_CHARGE) as f64;
        let seconds = charged / f64::from(self.options.rate.get());
        self.paid_until = started + Duration::from_secs_f64(seconds);
    }
}

impl Worker for SealingWorker {
    async fn step(&mut self, progress: Progress<'_>) -> Result<Step> {
        // It names no time to wake at, so that sealing alone never keeps a database awake.
        let idle = Step::Idle { due_in: None };
        if !self.may_seal().await? {
            return Ok(idle);
        }
        self.has_joined = true;
        let share = self.leases.share().await?;
        let parts: Vec<_> = share.iter().map(|lease| lease.part).collect();
        self.due.retain(|room| parts.contains(&room.part));

        let Some(room) = self.due.front().copied() else {
            let has_looked = self.look_for_rooms(&parts).await?;
            return Ok(if has_looked { Step::Worked } else { idle });
        };

        let started = Instant::now();
        if started < self.paid_until {
            let renew_at = started + self.pace.poll.min(self.pace.renewal_interval());
            tokio::time::sleep_until(self.paid_until.min(renew_at)).await;
            return Ok(Step::Worked);
        }

        // A room that fails for now waits for the next pass, and holds up no other.
        self.due.pop_front();
        let records = self.seal_some(room).await?;
        if records > 0 {
            self.due.push_front(room);
            self.charge(started, records);
            progress(records);
        }
        Ok(Step::Worked)
    }

    async fn leave(&mut self) -> Result<()> {
        if self.has_joined {
            self.leases.leave().await?;
            self.has_joined = false;
        }
        Ok(())
    }
}
