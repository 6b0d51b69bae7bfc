//! One connection to either backend, for as long as a statement or a transaction needs it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Executor, FromRow, Sqlite};

use super::failure::{Fault, describe};
use super::postgres::Loan;
use super::statement::{self, Answer, Protocol};
use super::{Db, Dialect, Pools, Query, sql};
use crate::{Error, Refusal, Result};

/// A tuple of `i64`, `String`, `Vec<u8>`, and options of them.
pub trait Row: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> + Send + Unpin {}

impl<T: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> + Send + Unpin> Row for T {}

enum Pooled {
    Postgres(Loan),
    Sqlite(PoolConnection<Sqlite>),
    #[cfg(feature = "simulation")]
    Simulated(Box<dyn super::Session>),
}

enum Answered {
    Postgres(Answer<PgRow>),
    Sqlite(Answer<SqliteRow>),
}

/// A connection that goes back to its pool only when it is known to be idle and sound.
///
/// One that is dropped mid-statement or mid-transaction is closed, which is a rollback that needs no answer from a
/// server that may never give one.
pub(super) struct Connection {
    pooled: Option<Pooled>,
    label: Arc<str>,
    timeout: Duration,
    writes: bool,
    in_transaction: bool,
    sound: bool,
}

impl Connection {
    pub async fn reader(db: &Db) -> Result<Self> {
        Box::pin(Self::acquire(db, false)).await
    }

    pub async fn writer(db: &Db) -> Result<Self> {
        if db.read_only {
            return Err(Error::invalid(format_args!(
                "{} was opened read-only",
                db.label
            )));
        }
        Box::pin(Self::acquire(db, true)).await
    }

    async fn acquire(db: &Db, writes: bool) -> Result<Self> {
        let unavailable = |error| Error::Unavailable(describe(&db.label, &error));
        let pooled = match &db.pools {
            Pools::Postgres(pool) => {
                Pooled::Postgres(pool.lend(db.timeout).await.map_err(Error::Unavailable)?)
            }
            Pools::Sqlite(pools) => {
                let pool = if writes {
                    &pools.writer
                } else {
                    &pools.readers
                };
                Pooled::Sqlite(pool.acquire().await.map_err(unavailable)?)
            }
            #[cfg(feature = "simulation")]
            Pools::Simulated(medium) => {
                Pooled::Simulated(medium.connect(writes).await.map_err(unavailable)?)
            }
        };
        Ok(Self {
            pooled: Some(pooled),
            label: db.label.clone(),
            timeout: db.timeout,
            writes,
            in_transaction: false,
            sound: true,
        })
    }

    pub async fn fetch<T: Row>(&mut self, query: Query<'_>) -> Result<Vec<T>> {
        let decoded: sqlx::Result<_> = match self.statement(query).await? {
            Answered::Postgres(answer) => answer
                .rows
                .into_iter()
                .map(|row| T::from_row(&row))
                .collect(),
            Answered::Sqlite(answer) => answer
                .rows
                .into_iter()
                .map(|row| T::from_row(&row))
                .collect(),
        };
        self.settle(decoded.map_err(Fault::from), self.commits_each_statement())
    }

    pub async fn execute(&mut self, query: Query<'_>) -> Result<u64> {
        match self.statement(query).await? {
            Answered::Postgres(answer) => Ok(answer.changed),
            Answered::Sqlite(answer) => Ok(answer.changed),
        }
    }

    /// Runs any number of statements that have no parameters, in one round trip. It opens no transaction for them, so
    /// behind a pooler they have our settings only if they are in one.
    pub async fn script(&mut self, query: Query<'_>) -> Result<()> {
        self.send(query, Protocol::Script, self.commits_each_statement())
            .await
            .map(drop)
    }

    /// Opens a transaction. If this process freezes inside it for `idle_limit`, PostgreSQL ends it.
    pub async fn begin(&mut self, idle_limit: Duration) -> Result<()> {
        self.in_transaction = true;
        let Some(Pooled::Postgres(loan)) = &mut self.pooled else {
            return self.script(sql("BEGIN IMMEDIATE")).await;
        };
        let begun = Box::pin(loan.begin(idle_limit)).await;
        self.settle(begun, false)
    }

    /// Commits, unless a statement failed or was dropped halfway.
    pub async fn commit(&mut self) -> Result<()> {
        self.send(sql("COMMIT"), Protocol::Script, self.writes)
            .await?;
        self.in_transaction = false;
        Ok(())
    }

    /// Rolls back, and keeps the connection if it is sound.
    pub async fn rollback(&mut self) -> Result<()> {
        if self.sound {
            self.script(sql("ROLLBACK")).await?;
            self.in_transaction = false;
        }
        Ok(())
    }

    pub fn dialect(&self) -> Dialect {
        if matches!(self.pooled, Some(Pooled::Postgres(_))) {
            Dialect::Postgres
        } else {
            Dialect::Sqlite
        }
    }

    /// It is boxed, since sqlx's futures are large enough to slow down every caller's, and their compiling.
    fn statement<'a>(&'a mut self, query: Query<'a>) -> BoxFuture<'a, Result<Answered>> {
        Box::pin(async move {
            let is_pooled =
                matches!(&self.pooled, Some(Pooled::Postgres(loan)) if loan.is_pooled());
            if self.in_transaction || !is_pooled {
                return self
                    .send(query, Protocol::Prepared, self.commits_each_statement())
                    .await;
            }
            self.begin(self.timeout).await?;
            let answer = self.send(query, Protocol::Prepared, false).await?;
            self.commit().await?;
            Ok(answer)
        })
    }

    /// `commits` says whether something is stored for good if the statement succeeds.
    fn send<'a>(
        &'a mut self,
        query: Query<'a>,
        protocol: Protocol,
        commits: bool,
    ) -> BoxFuture<'a, Result<Answered>> {
        Box::pin(async move {
            // After a failure PostgreSQL answers a commit by rolling back, with no error, and SQLite commits the rest.
            if !std::mem::replace(&mut self.sound, false) {
                return Err(Error::Unavailable(format!(
                    "{}: an earlier statement did not succeed",
                    self.label
                )));
            }
            let outcome = match self.pooled.as_mut().expect("taken only on drop") {
                Pooled::Postgres(loan) => loan.run(query, protocol).await.map(Answered::Postgres),
                Pooled::Sqlite(connection) => {
                    within(self.timeout, on_sqlite(connection, query, protocol)).await
                }
                #[cfg(feature = "simulation")]
                Pooled::Simulated(session) => {
                    within(self.timeout, in_simulation(session.as_mut(), query)).await
                }
            };
            self.settle(outcome, commits)
        })
    }

    fn commits_each_statement(&self) -> bool {
        self.writes && !self.in_transaction
    }

    fn settle<T>(&mut self, outcome: Result<T, Fault>, commits: bool) -> Result<T> {
        self.sound = outcome.is_ok();
        outcome.map_err(|fault| {
            let message = fault.describe(&self.label);
            if fault.is_forbidden() {
                Refusal::new("NotPermitted", message).into()
            } else if commits && !fault.rules_out_commit() {
                Error::OutcomeUnknown(message)
            } else {
                Error::Unavailable(message)
            }
        })
    }
}

async fn within(
    limit: Duration,
    answer: impl Future<Output = sqlx::Result<Answer<SqliteRow>>>,
) -> Result<Answered, Fault> {
    let answer = tokio::time::timeout(limit, answer)
        .await
        .map_err(|_| Fault::Slow(limit))?;
    Ok(Answered::Sqlite(answer?))
}

async fn on_sqlite(
    connection: &mut sqlx::SqliteConnection,
    query: Query<'_>,
    protocol: Protocol,
) -> sqlx::Result<Answer<SqliteRow>> {
    let (text, arguments) = query.for_sqlite()?;
    tracing::trace!(statement = text.0, "to SQLite");
    let results = match protocol {
        Protocol::Prepared => connection.fetch_many(sqlx::query_with(text, arguments)),
        Protocol::Script => connection.fetch_many(text),
    };
    statement::collect::<Sqlite>(results, |done| done.rows_affected()).await
}

#[cfg(feature = "simulation")]
async fn in_simulation(
    session: &mut dyn super::Session,
    query: Query<'_>,
) -> sqlx::Result<Answer<SqliteRow>> {
    let (text, arguments) = query.for_sqlite()?;
    let (rows, changed) = session.run(text.0, arguments).await?;
    Ok(Answer { rows, changed })
}

impl Drop for Connection {
    fn drop(&mut self) {
        let is_reusable = self.sound && !self.in_transaction;
        match self.pooled.take() {
            Some(Pooled::Postgres(loan)) if is_reusable => loan.give_back(),
            Some(Pooled::Sqlite(connection)) if !is_reusable => super::sqlite::discard(connection),
            _ => {}
        }
    }
}

/// A connection as the migration runner sees it.
pub(super) struct Migrating<'a>(pub &'a mut Connection);

impl roomlog_migrations::Connection for Migrating<'_> {
    type Error = Error;

    fn dialect(&self) -> Dialect {
        self.0.dialect()
    }

    async fn run(&mut self, script: &str) -> Result<()> {
        self.0.script(sql(script.to_owned())).await
    }

    async fn integer(&mut self, query: &'static str) -> Result<i64> {
        Ok(self
            .0
            .fetch::<(Option<i64>,)>(sql(query))
            .await?
            .pop()
            .and_then(|(integer,)| integer)
            .unwrap_or(0))
    }
}
