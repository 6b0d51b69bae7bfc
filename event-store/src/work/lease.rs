//! Taking, renewing and releasing single leases, and writing under one.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use roomlog_core::{Error, Result};

use super::process::Process;
use crate::db::{Db, Statement, Transaction, sql};

/// The right to do one job for one partition, until the database's clock says that it has expired.
///
/// Safety never rests on that clock: each write checks the lease's token in its own transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    /// The partition.
    pub part: i64,
    job: Arc<str>,
    owner: Arc<str>,
    token: i64,
    term: Duration,
}

impl Lease {
    /// Gives the first four parameters: the partition, the job, the owner and the token.
    fn bind<'a>(&'a self, query: Statement<'a>) -> Statement<'a> {
        query
            .bind(self.part)
            .bind(&*self.job)
            .bind(&*self.owner)
            .bind(self.token)
    }
}

/// The table of leases.
#[derive(Clone, Debug)]
pub struct Leases {
    pub(super) db: Db,
    pub(super) partitions: u16,
    address: Arc<OnceLock<String>>,
}

impl Leases {
    pub(crate) fn new(db: &Db, partitions: u16) -> Self {
        Self {
            db: db.clone(),
            partitions,
            address: Arc::default(),
        }
    }

    /// Says that this process is now the host at an address, which no other host can have. Its
    /// workers then take over from those of any host that was there before.
    pub fn set_address(&self, address: &str) {
        self.address.get_or_init(|| address.into());
    }

    pub(super) fn process(&self) -> Process {
        Process::this(self.address.get().cloned())
    }

    /// Takes a lease that nobody holds, or that has expired.
    pub async fn acquire(
        &self,
        job: &str,
        part: i64,
        owner: &str,
        term: Duration,
    ) -> Result<Option<Lease>> {
        // Citus allows no clock in the conflict clause, so the time is taken back out of the new
        // expiry.
        let query = sql(
            "INSERT INTO roomlog_leases AS l (part, job, owner, token, expires, writer)
             VALUES ($1, $2, $3, 1, {now} + $4, 2)
             ON CONFLICT (part, job) DO UPDATE
             SET owner = $3, token = l.token + 1, expires = excluded.expires
             WHERE l.expires <= excluded.expires - $4
             RETURNING token",
        );
        let query = query.bind(part).bind(job).bind(owner).bind(term);

        let Some((token,)) = self.db.write(query).await?.pop() else {
            return Ok(None);
        };
        Ok(Some(Lease {
            part,
            job: job.into(),
            owner: owner.into(),
            token,
            term,
        }))
    }

    /// Who holds each of a job's leases now, by partition.
    pub async fn holders(&self, job: &str) -> Result<BTreeMap<i64, String>> {
        let query = sql("SELECT part, owner
             FROM roomlog_leases
             WHERE job = $1 AND expires > {now}");
        let holders = self.db.read(query.bind(job)).await?;
        Ok(holders.into_iter().collect())
    }

    /// Renews the leases of a job that `owner` still holds, and returns them by partition.
    pub(super) async fn renew_all(
        &self,
        job: &Arc<str>,
        owner: &Arc<str>,
        term: Duration,
    ) -> Result<BTreeMap<i64, Lease>> {
        let query = sql("UPDATE roomlog_leases SET expires = {now} + $3
             WHERE job = $1 AND owner = $2
             RETURNING part, token");
        let query = query.bind(&**job).bind(&**owner).bind(term);

        let mut held = BTreeMap::new();
        for (part, token) in self.db.write(query).await? {
            let lease = Lease {
                part,
                job: job.clone(),
                owner: owner.clone(),
                token,
                term,
            };
            held.insert(part, lease);
        }
        Ok(held)
    }

    /// Gives a lease up, so that another worker need not wait for it to expire.
    pub async fn release(&self, lease: Lease) -> Result<()> {
        let query = sql("UPDATE roomlog_leases SET owner = '', expires = 0
             WHERE part = $1 AND job = $2 AND owner = $3 AND token = $4");
        self.db.execute(lease.bind(query)).await?;
        Ok(())
    }

    pub(super) async fn release_all(&self, job: &str, owner: &str) -> Result<()> {
        let query = sql("UPDATE roomlog_leases SET owner = '', expires = 0
             WHERE job = $1 AND owner = $2");
        self.db.execute(query.bind(job).bind(owner)).await?;
        Ok(())
    }

    /// Opens a transaction that can commit only while the lease is held, and renews the lease.
    ///
    /// It locks the lease's row, so nobody can take over halfway. A holder that freezes inside it
    /// is cut off by the server after one term.
    pub async fn guarded(&self, lease: &Lease) -> Result<Transaction> {
        let renew = sql("UPDATE roomlog_leases SET expires = {now} + $5
             WHERE part = $1 AND job = $2 AND owner = $3 AND token = $4");
        let renew = lease.bind(renew).bind(lease.term);

        let mut transaction = self.db.begin(lease.term).await?;
        let renewed = transaction.execute(renew).await?;
        if renewed == 1 {
            return Ok(transaction);
        }

        transaction.rollback().await?;
        Err(Error::Fenced(format!(
            "partition {} of {}",
            lease.part, lease.job
        )))
    }
}

impl Transaction {
    /// Fences everyone who is at work on a job, so that what they read before this transaction is
    /// not written after it. They keep their partitions, and start over.
    pub async fn interrupt(&mut self, job: &str) -> Result<()> {
        let query = sql("UPDATE roomlog_leases SET token = token + 1 WHERE job = $1");
        self.execute(query.bind(job)).await?;
        Ok(())
    }

    /// The same for one partition. Nobody can take its lease until this transaction ends.
    pub async fn interrupt_in(&mut self, job: &str, part: i64) -> Result<()> {
        let query = sql(
            "INSERT INTO roomlog_leases AS l (part, job, owner, token, expires, writer)
             VALUES ($1, $2, '', 0, 0, 2)
             ON CONFLICT (part, job) DO UPDATE SET token = l.token + 1",
        );
        self.execute(query.bind(part).bind(job)).await?;
        Ok(())
    }
}
