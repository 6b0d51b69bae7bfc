//! The handle through which statements and transactions reach a database.

use std::sync::Arc;
use std::time::Duration;

use roomlog_migrations::Dialect;
use tokio::sync::OwnedSemaphorePermit;

use super::connection::Connection;
use super::driver::Row;
use super::failure::unavailable;
use super::pools::Pools;
use super::statement::{Statement, sql};
use super::transaction::Transaction;
use roomlog_core::{Error, Result, Time};

/// What to give [`Db::begin`] for work that holds no lease: the most that a frozen process then
/// blocks others for.
pub const IDLE_LIMIT: Duration = Duration::from_secs(15);

/// For statements that rewrite whole tables.
const MAINTENANCE_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// Connections to one database. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Db {
    pub(super) pools: Pools,
    /// Names the database in messages. Never holds a password.
    pub(super) label: Arc<str>,
    pub(super) timeout: Duration,
    pub(super) read_only: bool,
    pub(super) distributed: bool,
    pub(super) schema_version: i64,
}

impl Db {
    /// The backend.
    pub fn dialect(&self) -> Dialect {
        self.pools.dialect()
    }

    /// The database's clock. It sends no statement.
    pub fn now(&self) -> Time {
        self.pools.now()
    }

    /// Asks the database for its time. [`now`](Self::now) is only an estimate, which is too rough
    /// to order what two processes did.
    pub async fn ask_time(&self) -> Result<Time> {
        let rows: Vec<(i64,)> = self.read(sql("SELECT {now}")).await?;
        Ok(Time::from_micros(rows[0].0))
    }

    /// How long a statement may take before it is given up.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// The version of the schema when this was opened. Only a database that was opened read-only
    /// can be behind.
    pub fn schema_version(&self) -> i64 {
        self.schema_version
    }

    /// Runs a query that changes nothing.
    pub async fn read<T: Row>(&self, query: Statement<'_>) -> Result<Vec<T>> {
        self.reader().await?.fetch(query).await
    }

    /// Runs a query that changes nothing, for its first row.
    pub async fn read_first<T: Row>(&self, query: Statement<'_>) -> Result<Option<T>> {
        let rows = self.read(query).await?;
        Ok(rows.into_iter().next())
    }

    /// Runs one statement as its own transaction, and returns its rows.
    pub async fn write<T: Row>(&self, query: Statement<'_>) -> Result<Vec<T>> {
        self.writer().await?.fetch(query).await
    }

    /// Runs one statement as its own transaction, and returns how many rows it changed.
    pub async fn execute(&self, query: Statement<'_>) -> Result<u64> {
        self.writer().await?.execute(query).await
    }

    /// Opens a transaction that writes. If this process freezes inside it for `idle_limit`,
    /// PostgreSQL ends it.
    pub async fn begin(&self, idle_limit: Duration) -> Result<Transaction> {
        let queue_permit = self.queue_for_transaction().await?;
        let connection = self.writer().await?;
        Transaction::begin(connection, idle_limit, queue_permit).await
    }

    /// From now on, this process rests between its transactions on SQLite, so that a host in
    /// another process can write too.
    pub async fn give_way_to_play(&self) {
        if let Pools::Sqlite(pools) = &self.pools {
            pools.pacing.start().await;
        }
    }

    /// Opens a transaction that players are waiting for, ahead of those that are queued.
    pub(crate) async fn begin_first(&self) -> Result<Transaction> {
        let connection = self.writer().await?;
        Transaction::begin(connection, self.timeout, None).await
    }

    pub(crate) async fn close(&self) {
        self.pools.close().await;
    }

    /// Only SQLite has such a queue.
    async fn queue_for_transaction(&self) -> Result<Option<OwnedSemaphorePermit>> {
        let Pools::Sqlite(pools) = &self.pools else {
            return Ok(None);
        };
        pools.pacing.rest_if_due().await;
        let queue = pools.transaction_queue.clone();
        match tokio::time::timeout(self.timeout, queue.acquire_owned()).await {
            Ok(permit) => Ok(permit.ok()),
            Err(_) => Err(unavailable(&self.label, &sqlx::Error::PoolTimedOut)),
        }
    }

    pub(super) async fn reader(&self) -> Result<Connection> {
        let writes = false;
        self.connect(writes, self.timeout).await
    }

    async fn writer(&self) -> Result<Connection> {
        let writes = true;
        self.connect(writes, self.timeout).await
    }

    /// A writer whose statements may take as long as rewriting a whole table does.
    pub(super) async fn maintenance_writer(&self) -> Result<Connection> {
        let writes = true;
        self.connect(writes, MAINTENANCE_TIMEOUT).await
    }

    async fn connect(&self, writes: bool, timeout: Duration) -> Result<Connection> {
        let label = &self.label;
        if writes && self.read_only {
            return Err(Error::invalid(format_args!("{label} was opened read-only")));
        }
        let driver = Box::pin(self.pools.acquire(label, writes, timeout)).await?;
        Ok(Connection::new(driver, label.clone(), writes, timeout))
    }
}
