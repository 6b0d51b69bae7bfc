//! The one narrow way to either backend. Crates that own tables write their SQL against this.

mod citus;
mod clock;
mod connection;
mod failure;
mod listen;
mod location;
#[cfg(feature = "simulation")]
mod medium;
mod open;
mod postgres;
mod query;
mod scrub;
mod sqlite;
mod statement;
mod transaction;

use std::sync::Arc;
use std::time::Duration;

pub use connection::Row;
pub use location::identify;
#[cfg(feature = "simulation")]
pub use medium::{Medium, Session};
pub use query::{Query, Rows, Value, sql};
pub use roomlog_migrations::{CREATE_BESIDE_THE_TABLES, Dialect};
pub use scrub::Scrubbed;
pub use transaction::Transaction;

use self::connection::Connection;
use crate::Result;

/// What to give [`Db::begin`] for work that holds no lease: the most that a frozen process then blocks others for.
pub const IDLE_LIMIT: Duration = Duration::from_secs(15);

/// Connections to one database. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Db {
    pools: Pools,
    /// Names the database in messages. Never holds a password.
    label: Arc<str>,
    timeout: Duration,
    read_only: bool,
    distributed: bool,
    schema_version: i64,
}

#[derive(Clone, Debug)]
enum Pools {
    Postgres(Arc<postgres::Pool>),
    Sqlite(sqlite::SqlitePools),
    #[cfg(feature = "simulation")]
    Simulated(Arc<dyn Medium>),
}

impl Db {
    /// The backend.
    pub fn dialect(&self) -> Dialect {
        match self.pools {
            Pools::Postgres(_) => Dialect::Postgres,
            _ => Dialect::Sqlite,
        }
    }

    /// The database's clock. It sends no statement.
    pub(crate) fn now(&self) -> crate::Time {
        match &self.pools {
            Pools::Postgres(pool) => pool.now(),
            _ => clock::local_time(),
        }
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// The version of the schema when this was opened. Only a database that was opened read-only can be behind.
    pub fn schema_version(&self) -> i64 {
        self.schema_version
    }

    /// Runs a query that changes nothing.
    pub async fn read<T: Row>(&self, query: Query<'_>) -> Result<Vec<T>> {
        Connection::reader(self).await?.fetch(query).await
    }

    /// Runs a query that changes nothing, for its first row.
    pub async fn read_first<T: Row>(&self, query: Query<'_>) -> Result<Option<T>> {
        Ok(self.read(query).await?.into_iter().next())
    }

    /// Runs one statement as its own transaction, and returns its rows.
    pub async fn write<T: Row>(&self, query: Query<'_>) -> Result<Vec<T>> {
        Connection::writer(self).await?.fetch(query).await
    }

    /// Runs one statement as its own transaction, and returns how many rows it changed.
    pub async fn execute(&self, query: Query<'_>) -> Result<u64> {
        Connection::writer(self).await?.execute(query).await
    }

    /// Opens a transaction that writes. If this process freezes inside it for `idle_limit`, PostgreSQL ends it.
    pub async fn begin(&self, idle_limit: Duration) -> Result<Transaction> {
        let turn = match &self.pools {
            Pools::Sqlite(pools) => {
                let turn =
                    tokio::time::timeout(self.timeout, pools.turn.clone().acquire_owned()).await;
                turn.map_err(|_| {
                    crate::Error::Unavailable(failure::describe(
                        &self.label,
                        &sqlx::Error::PoolTimedOut,
                    ))
                })?
                .ok()
            }
            _ => None,
        };
        Transaction::begin(Connection::writer(self).await?, idle_limit, turn).await
    }

    /// Opens a transaction that players are waiting for.
    pub(crate) async fn begin_first(&self) -> Result<Transaction> {
        Transaction::begin(Connection::writer(self).await?, self.timeout, None).await
    }

    /// For statements that rewrite whole tables.
    fn patient(&self) -> Self {
        Self {
            timeout: Duration::from_secs(24 * 3600),
            ..self.clone()
        }
    }

    pub(crate) async fn close(&self) {
        match &self.pools {
            Pools::Postgres(pool) => pool.close().await,
            #[cfg(feature = "simulation")]
            Pools::Simulated(_) => {}
            Pools::Sqlite(pools) => pools.close().await,
        }
    }
}
