//! How a statement goes to either backend, and what comes back.

use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use sqlx::{Database, Either, FromRow};

/// How a statement is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protocol {
    /// One statement with its parameters. Its plan is kept.
    Prepared,
    /// Any number of statements that have no parameters, in one round trip.
    Script,
}

pub(super) struct Response<R> {
    pub rows: Vec<R>,
    /// How many rows were inserted, updated or deleted.
    pub rows_changed: u64,
}

impl<R: sqlx::Row> Response<R> {
    pub fn decode<T: for<'r> FromRow<'r, R>>(self) -> sqlx::Result<Vec<T>> {
        self.rows.into_iter().map(|row| T::from_row(&row)).collect()
    }
}

/// Each statement's rows, and then its summary.
pub(super) type ResultStream<'a, D> =
    BoxStream<'a, sqlx::Result<Either<<D as Database>::QueryResult, <D as Database>::Row>>>;

pub(super) async fn read_response<D: Database>(
    mut results: ResultStream<'_, D>,
    rows_changed: fn(&D::QueryResult) -> u64,
) -> sqlx::Result<Response<D::Row>> {
    let mut response = Response {
        rows: Vec::new(),
        rows_changed: 0,
    };
    while let Some(result) = results.try_next().await? {
        match result {
            Either::Left(summary) => response.rows_changed += rows_changed(&summary),
            Either::Right(row) => response.rows.push(row),
        }
    }
    Ok(response)
}
