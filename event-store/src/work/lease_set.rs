use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::db::{Transaction, sql};
use crate::{Lease, Leases};
use roomlog_core::{Error, Result};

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

    /// This worker's share. Call it at least a few times in a lease's term: it joins, renews and rebalances.
    pub async fn share(&mut self) -> Result<Vec<Lease>> {
        if self.next_review.is_none_or(|due| Instant::now() >= due) {
            let settled = self.review().await?;
            let third = self.options.lease / 3;
            self.next_review = Some(
                Instant::now()
                    + if settled {
                        third
                    } else {
                        third.min(self.options.poll)
                    },
            );
        }
        Ok(self.held.values().cloned().collect())
    }

    /// Opens a transaction under one of the leases; none if it turns out to be lost.
    pub async fn guarded(&mut self, lease: &Lease) -> Result<Option<Transaction>> {
        match self.leases.guarded(lease).await {
            Err(Error::Fenced(_)) => {
                self.lost(lease);
                Ok(None)
            }
            opened => opened.map(Some),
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
                tokio::time::sleep(self.options.lease / 3).await;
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
        for statement in [
            "UPDATE roomlog_leases SET owner = '', expires = 0 WHERE job = $1 AND owner = $2",
            "DELETE FROM roomlog_workers WHERE job = $1 AND (owner = $2 OR expires <= {now})",
        ] {
            self.leases
                .db
                .execute(sql(statement).bind(&*self.job).bind(&*self.owner))
                .await?;
        }
        Ok(())
    }

    /// Returns whether the worker now has its whole share.
    async fn review(&mut self) -> Result<bool> {
        let share = self.renew().await?;
        while self.held.len() > share {
            let (_, extra) = self.held.pop_last().expect("there are more than none");
            self.leases.release(extra).await?;
        }
        if self.held.len() < share {
            let taken = self.leases.holders(&self.job).await?;
            for part in (0..self.leases.partitions.into()).filter(|part| !taken.contains_key(part))
            {
                if self.held.len() < share {
                    let lease = self
                        .leases
                        .acquire(&self.job, part, &self.owner, self.options.lease)
                        .await?;
                    self.held.extend(lease.map(|lease| (part, lease)));
                }
            }
        }
        Ok(self.held.len() == share)
    }

    /// Renews the membership and every lease still held, and returns how many partitions are this worker's share.
    async fn renew(&mut self) -> Result<usize> {
        let (db, term) = (&self.leases.db, self.options.lease);
        let mine = |text| sql(text).bind(&*self.job).bind(&*self.owner).bind(term);
        db.execute(mine(
            "INSERT INTO roomlog_workers (job, owner, expires) VALUES ($1, $2, {now} + $3)
             ON CONFLICT (job, owner) DO UPDATE SET expires = excluded.expires",
        ))
        .await?;
        let renew = "UPDATE roomlog_leases SET expires = {now} + $3 WHERE job = $1 AND owner = $2 RETURNING part, token";
        let lease = |(part, token)| {
            (
                part,
                Lease {
                    part,
                    job: self.job.clone(),
                    owner: self.owner.clone(),
                    token,
                    term,
                },
            )
        };
        self.held = db
            .write(mine(renew))
            .await?
            .into_iter()
            .map(lease)
            .collect();

        let others = sql(
            "SELECT owner FROM roomlog_workers WHERE job = $1 AND owner <> $2 AND expires > {now}",
        );
        let others: Vec<(String,)> = db.read(others.bind(&*self.job).bind(&*self.owner)).await?;
        let rank = others
            .iter()
            .filter(|(other,)| other.as_str() < &*self.owner)
            .count();
        let (partitions, workers) = (usize::from(self.leases.partitions), others.len() + 1);
        Ok(partitions / workers + usize::from(rank < partitions % workers))
    }
}
