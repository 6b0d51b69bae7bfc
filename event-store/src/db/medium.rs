//! The seam at which a simulation puts its own clock and faults between a store and SQLite.

use futures_util::future::BoxFuture;
use roomlog_core::Time;
use sqlx::sqlite::{SqliteArguments, SqliteRow};

use super::protocol::Response;
use super::statement::Statement;

/// Stands in for the connection pools.
pub trait Medium: std::fmt::Debug + Send + Sync {
    /// A connection. Only one that `writes` may be out at a time.
    fn connect(&self, writes: bool) -> BoxFuture<'_, sqlx::Result<Box<dyn Session>>>;

    /// The database's clock, as well as this process can tell it.
    fn now(&self) -> Time;
}

/// Stands in for a connection. Dropping it rolls back.
pub trait Session: Send {
    /// Runs statements, and returns their rows and how many rows they changed.
    fn run(
        &mut self,
        text: String,
        arguments: SqliteArguments,
    ) -> BoxFuture<'_, sqlx::Result<(Vec<SqliteRow>, u64)>>;
}

pub(super) async fn run(
    session: &mut dyn Session,
    query: Statement<'_>,
) -> sqlx::Result<Response<SqliteRow>> {
    let (text, arguments) = query.for_sqlite()?;
    let (rows, rows_changed) = session.run(text.0, arguments).await?;
    Ok(Response { rows, rows_changed })
}
