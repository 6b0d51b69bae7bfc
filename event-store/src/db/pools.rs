//! Where connections come from, on each backend.

use std::sync::Arc;
use std::time::Duration;

use roomlog_migrations::Dialect;

use super::clock::local_time;
use super::driver::DriverConnection;
use super::failure::unavailable;
use super::postgres;
use super::sqlite::SqlitePools;
use roomlog_core::{Error, Result, Time};

#[derive(Clone, Debug)]
pub(super) enum Pools {
    Postgres(Arc<postgres::Pool>),
    Sqlite(SqlitePools),
    #[cfg(feature = "simulation")]
    Simulated(Arc<dyn super::medium::Medium>),
}

impl Pools {
    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Postgres(_) => Dialect::Postgres,
            _ => Dialect::Sqlite,
        }
    }

    pub fn now(&self) -> Time {
        match self {
            Self::Postgres(pool) => pool.now(),
            Self::Sqlite(_) => local_time(),
            #[cfg(feature = "simulation")]
            Self::Simulated(medium) => medium.now(),
        }
    }

    pub async fn acquire(
        &self,
        label: &str,
        writes: bool,
        timeout: Duration,
    ) -> Result<DriverConnection> {
        match self {
            Self::Postgres(pool) => match postgres::acquire(pool, timeout).await {
                Ok(session) => Ok(DriverConnection::Postgres(session)),
                Err(message) => Err(Error::Unavailable(message)),
            },
            Self::Sqlite(pools) => match pools.acquire(writes).await {
                Ok(connection) => Ok(DriverConnection::Sqlite(connection)),
                Err(error) => Err(unavailable(label, &error)),
            },
            #[cfg(feature = "simulation")]
            Self::Simulated(medium) => match medium.connect(writes).await {
                Ok(session) => Ok(DriverConnection::Simulated(session)),
                Err(error) => Err(unavailable(label, &error)),
            },
        }
    }

    pub async fn close(&self) {
        match self {
            Self::Postgres(pool) => pool.close().await,
            Self::Sqlite(pools) => pools.close().await,
            #[cfg(feature = "simulation")]
            Self::Simulated(_) => {}
        }
    }
}
