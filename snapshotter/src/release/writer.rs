//! Storing one worker's results for one release, under its leases.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use roomlog_core::Result;
use roomlog_event_store::{Lease, LeaseSet, Store, WorkerOptions, by_partition};
use tokio::time::Instant;

use super::backlog::{self, RoomOutcome};
use crate::storage::{self, EncodedSnapshot};

/// Snapshots wait to be committed together until there are this many bytes of them, or this much
/// time has passed.
const UNSAVED_BYTES: usize = 8 << 20;
const UNSAVED_TIME: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(super) struct OutcomeWriter {
    release: String,
    lease_set: LeaseSet,
    /// The leases that the work in hand was begun under, by partition.
    leases: BTreeMap<i64, Lease>,
    unsaved: Vec<RoomOutcome>,
    saved_at: Instant,
    written: u64,
}

impl OutcomeWriter {
    pub fn new(store: &Store, release: &str, options: WorkerOptions) -> Self {
        Self {
            release: release.to_owned(),
            lease_set: LeaseSet::new(store.leases(), &backlog::job_name(release), options),
            leases: BTreeMap::new(),
            unsaved: Vec::new(),
            saved_at: Instant::now(),
            written: 0,
        }
    }

    /// Takes up this worker's share of the partitions, and returns whether its leases changed.
    pub async fn update_leases(&mut self) -> Result<bool> {
        let share = self.lease_set.share().await?;
        let leases: BTreeMap<_, _> = share.into_iter().map(|lease| (lease.part, lease)).collect();
        let changed = leases != self.leases;
        self.leases = leases;
        Ok(changed)
    }

    pub fn partitions(&self) -> Vec<i64> {
        self.leases.keys().copied().collect()
    }

    /// Renews the leases, and returns whether the one on this partition still holds.
    pub async fn renew(&mut self, part: i64) -> Result<bool> {
        let share = self.lease_set.share().await?;
        Ok(share.contains(&self.leases[&part]))
    }

    pub async fn leave(&mut self) -> Result<()> {
        self.lease_set.leave().await
    }

    /// The number of snapshots stored since the last call.
    pub fn take_written(&mut self) -> u64 {
        mem::take(&mut self.written)
    }

    pub fn push(&mut self, outcome: RoomOutcome) {
        self.unsaved.push(outcome);
    }

    pub async fn flush_if_due(&mut self) -> Result<()> {
        let bytes: usize = self
            .unsaved
            .iter()
            .filter_map(|outcome| outcome.snapshot.as_ref())
            .map(|snapshot| snapshot.bytes.len())
            .sum();
        if bytes >= UNSAVED_BYTES || self.saved_at.elapsed() >= UNSAVED_TIME {
            self.flush().await?;
        }
        Ok(())
    }

    /// The outcomes of a partition whose lease is lost are dropped.
    pub async fn flush(&mut self) -> Result<()> {
        let unsaved = mem::take(&mut self.unsaved);
        for (part, outcomes) in by_partition(unsaved, |outcome| outcome.head.room.key) {
            let Some(mut transaction) = self.lease_set.guarded(&self.leases[&part]).await? else {
                continue;
            };

            let mut written = 0;
            for outcome in &outcomes {
                if let Some(snapshot) = &outcome.snapshot {
                    storage::put(&mut transaction, snapshot).await?;
                    written += 1;
                }
            }
            backlog::record(&mut transaction, &self.release, part, &outcomes).await?;
            transaction.commit().await?;
            self.written += written;
        }
        self.saved_at = Instant::now();
        Ok(())
    }

    /// Stores a snapshot of a room that is not done yet. Returns false if its lease is lost.
    pub async fn save_intermediate(&mut self, snapshot: &EncodedSnapshot) -> Result<bool> {
        let lease = &self.leases[&snapshot.key.branch.room.part];
        let Some(mut transaction) = self.lease_set.guarded(lease).await? else {
            return Ok(false);
        };

        storage::put(&mut transaction, snapshot).await?;
        transaction.commit().await?;
        self.written += 1;
        Ok(true)
    }
}
