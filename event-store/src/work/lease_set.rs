//! Sharing a job's partitions evenly among the workers that are running.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use roomlog_core::{Error, Result};
use tokio::time::Instant;

use super::lease::{Lease, Leases};
use super::members;
use crate::db::Transaction;

/// The pace of a worker.
#[derive(Clone, Copy, Debug)]
pub struct WorkerOptions {
    /// How long a partition stays with a worker that has gone silent.
    pub lease: Duration,
    /// How often an idle worker looks for work.
    pub poll: Duration,
}

impl Default for WorkerOptions {
    fn default() -> Self {
        Self {
            lease: Duration::from_secs(15),
            poll: Duration::from_secs(1),
        }
    }
}

impl WorkerOptions {
    /// Leaves time for another try before the lease expires.
    pub(crate) fn renewal_interval(self) -> Duration {
        self.lease / 3
    }
}

/// One worker's membership of those who share a job. Each takes an even share of the partitions.
#[derive(Debug)]
pub struct LeaseSet {
    leases: Leases,
    job: Arc<str>,
    owner: Arc<str>,
    options: WorkerOptions,
    held: BTreeMap<i64, Lease>,
    /// None until the worker has joined.
    next_review: Option<Instant>,
}

impl LeaseSet {
    /// A member that has not yet joined.
    pub fn new(leases: &Leases, job: &str, options: WorkerOptions) -> Self {
        let owner = format!("{}-{:08x}", std::process::id(), rand::random::<u32>()).into();
        Self {
            leases: leases.clone(),
            job: job.into(),
            owner,
            options,
            held: BTreeMap::new(),
            next_review: None,
        }
    }

    /// This worker's share. Call it at least a few times in a lease's term: it joins, renews and
    /// rebalances.
    pub async fn share(&mut self) -> Result<Vec<Lease>> {
        if self.next_review.is_none() {
            self.remove_dead_members().await?;
        }
        if self.next_review.is_none_or(|due| Instant::now() >= due) {
            let has_whole_share = self.review().await?;
            let mut wait = self.options.renewal_interval();
            if !has_whole_share {
                wait = wait.min(self.options.poll);
            }
            self.next_review = Some(Instant::now() + wait);
        }
        Ok(self.held.values().cloned().collect())
    }

    /// Opens a transaction under one of the leases; none if it turns out to be lost.
    pub async fn guarded(&mut self, lease: &Lease) -> Result<Option<Transaction>> {
        match self.leases.guarded(lease).await {
            Ok(transaction) => Ok(Some(transaction)),
            Err(Error::Fenced(_)) => {
                self.lost(lease);
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Forgets a lease that a guarded write found to be lost.
    pub fn lost(&mut self, lease: &Lease) {
        self.held.remove(&lease.part);
        self.next_review = Some(Instant::now());
    }

    /// Awaits work that may outlast a lease, renewing the leases meanwhile.
    pub async fn renewing<T>(&mut self, work: impl Future<Output = T>) -> T {
        let renew = async {
            loop {
                tokio::time::sleep(self.options.renewal_interval()).await;
                // If this fails, the work's own guarded write finds out.
                let _ = self.renew().await;
            }
        };
        tokio::select! {
            done = work => done,
            never = renew => never,
        }
    }

    /// Gives up every lease and the membership. [`share`](Self::share) joins again.
    pub async fn leave(&mut self) -> Result<()> {
        self.held.clear();
        self.next_review = None;
        self.leases.release_all(&self.job, &self.owner).await?;
        members::leave(&self.leases.db, &self.job, &self.owner).await
    }

    async fn remove_dead_members(&self) -> Result<()> {
        let db = &self.leases.db;
        for owner in members::outlived_by(db, &self.job, &self.leases.process()).await? {
            self.leases.release_all(&self.job, &owner).await?;
            members::leave(db, &self.job, &owner).await?;
        }
        Ok(())
    }

    /// Returns whether the worker now has its whole share.
    async fn review(&mut self) -> Result<bool> {
        let share = self.renew().await?;
        while self.held.len() > share
            && let Some((_, extra)) = self.held.pop_last()
        {
            self.leases.release(extra).await?;
        }
        if self.held.len() < share {
            self.acquire_up_to(share).await?;
        }
        Ok(self.held.len() == share)
    }

    async fn acquire_up_to(&mut self, share: usize) -> Result<()> {
        let holders = self.leases.holders(&self.job).await?;
        let term = self.options.lease;
        for part in 0..i64::from(self.leases.partitions) {
            if self.held.len() >= share {
                break;
            }
            if holders.contains_key(&part) {
                continue;
            }
            let acquired = self
                .leases
                .acquire(&self.job, part, &self.owner, term)
                .await?;
            if let Some(lease) = acquired {
                self.held.insert(part, lease);
            }
        }
        Ok(())
    }

    /// Renews the membership and every lease still held, and returns how many partitions are this
    /// worker's share.
    async fn renew(&mut self) -> Result<usize> {
        let db = &self.leases.db;
        let term = self.options.lease;
        members::renew(db, &self.job, &self.owner, &self.leases.process(), term).await?;
        self.held = self.leases.renew_all(&self.job, &self.owner, term).await?;

        let others = members::others(db, &self.job, &self.owner).await?;
        Ok(even_share(self.leases.partitions, &self.owner, &others))
    }
}

/// The partitions that are left over go to the workers whose names sort first.
fn even_share(partitions: u16, owner: &str, others: &[String]) -> usize {
    let partitions = usize::from(partitions);
    let workers = others.len() + 1;
    let rank = others.iter().filter(|other| other.as_str() < owner).count();
    let gets_extra = rank < partitions % workers;
    partitions / workers + usize::from(gets_extra)
}
