//! Sending a statement over whichever kind of connection a pool gave, and decoding its rows.

use std::time::Duration;

use roomlog_migrations::Dialect;
use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{FromRow, Sqlite};

use super::failure::StatementError;
use super::postgres::PooledSession;
use super::protocol::{Protocol, Response};
use super::sqlite;
use super::statement::Statement;

/// A struct that derives `sqlx::FromRow`, or a tuple. Its fields are `i64`, `String`, `Vec<u8>`,
/// and options of them.
pub trait Row: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> + Send + Unpin {}

impl<T: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> + Send + Unpin> Row for T {}

pub(super) enum DriverConnection {
    Postgres(PooledSession),
    Sqlite(PoolConnection<Sqlite>),
    #[cfg(feature = "simulation")]
    Simulated(Box<dyn super::medium::Session>),
}

impl DriverConnection {
    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Postgres(_) => Dialect::Postgres,
            _ => Dialect::Sqlite,
        }
    }

    pub fn is_behind_pooler(&self) -> bool {
        matches!(self, Self::Postgres(session) if session.is_behind_pooler())
    }

    /// A PostgreSQL session keeps to the `timeout` that it was acquired with.
    pub async fn run(
        &mut self,
        query: Statement<'_>,
        protocol: Protocol,
        timeout: Duration,
    ) -> Result<DriverResponse, StatementError> {
        match self {
            Self::Postgres(session) => {
                let response = session.run(query, protocol).await?;
                Ok(DriverResponse::Postgres(response))
            }
            Self::Sqlite(connection) => {
                let response = within(timeout, sqlite::run(connection, query, protocol)).await?;
                Ok(DriverResponse::Sqlite(response))
            }
            #[cfg(feature = "simulation")]
            Self::Simulated(session) => {
                let response = within(timeout, super::medium::run(session.as_mut(), query)).await?;
                Ok(DriverResponse::Sqlite(response))
            }
        }
    }

    /// Returns it to its pool.
    pub fn release(self) {
        match self {
            Self::Postgres(session) => session.release(),
            other => drop(other),
        }
    }

    /// Closes it, which rolls back.
    pub fn discard(self) {
        match self {
            Self::Sqlite(connection) => sqlite::discard(connection),
            other => drop(other),
        }
    }
}

async fn within<T>(
    timeout: Duration,
    response: impl Future<Output = sqlx::Result<T>>,
) -> Result<T, StatementError> {
    match tokio::time::timeout(timeout, response).await {
        Ok(response) => Ok(response?),
        Err(_) => Err(StatementError::TimedOut(timeout)),
    }
}

pub(super) enum DriverResponse {
    Postgres(Response<PgRow>),
    Sqlite(Response<SqliteRow>),
}

impl DriverResponse {
    pub fn decode<T: Row>(self) -> sqlx::Result<Vec<T>> {
        match self {
            Self::Postgres(response) => response.decode(),
            Self::Sqlite(response) => response.decode(),
        }
    }

    pub fn rows_changed(&self) -> u64 {
        match self {
            Self::Postgres(response) => response.rows_changed,
            Self::Sqlite(response) => response.rows_changed,
        }
    }
}
