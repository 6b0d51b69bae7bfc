//! What goes to either backend, and what comes back.

use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use sqlx::{Database, Either};

/// How a statement is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protocol {
    /// One statement with its parameters. Its plan is kept.
    Prepared,
    /// Any number of statements that have no parameters, in one round trip.
    Script,
}

pub(super) struct Answer<R> {
    pub rows: Vec<R>,
    /// How many rows were inserted, updated or deleted.
    pub changed: u64,
}

pub(super) type Results<'a, D> =
    BoxStream<'a, sqlx::Result<Either<<D as Database>::QueryResult, <D as Database>::Row>>>;

pub(super) async fn collect<D: Database>(
    mut results: Results<'_, D>,
    changed: fn(&D::QueryResult) -> u64,
) -> sqlx::Result<Answer<D::Row>> {
    let mut answer = Answer {
        rows: Vec::new(),
        changed: 0,
    };
    while let Some(result) = results.try_next().await? {
        match result {
            Either::Left(done) => answer.changed += changed(&done),
            Either::Right(row) => answer.rows.push(row),
        }
    }
    Ok(answer)
}
