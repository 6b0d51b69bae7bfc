//! One connection to either backend, for as long as a statement or a transaction needs it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use roomlog_migrations::Dialect;

use super::driver::{DriverConnection, DriverResponse, Row};
use super::failure::{StatementError, not_permitted};
use super::protocol::Protocol;
use super::statement::{Statement, sql};
use roomlog_core::{Error, Result};

/// A connection that goes back to its pool only when it is known to be idle and healthy.
///
/// One that is dropped mid-statement or mid-transaction is closed, which is a rollback that needs
/// no answer from a server that may never give one.
pub(super) struct Connection {
    /// Taken only on drop.
    driver: Option<DriverConnection>,
    label: Arc<str>,
    timeout: Duration,
    writes: bool,
    in_transaction: bool,
    /// Whether every statement so far has run to its end, and succeeded.
    is_healthy: bool,
}

/// Whether something is stored for good if a statement succeeds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Commits {
    Yes,
    No,
}

impl Connection {
    pub fn new(driver: DriverConnection, label: Arc<str>, writes: bool, timeout: Duration) -> Self {
        Self {
            driver: Some(driver),
            label,
            timeout,
            writes,
            in_transaction: false,
            is_healthy: true,
        }
    }

    pub fn dialect(&self) -> Dialect {
        self.driver().dialect()
    }

    pub async fn fetch<T: Row>(&mut self, query: Statement<'_>) -> Result<Vec<T>> {
        let response = self.run_statement(query).await?;
        let decoded = response.decode().map_err(StatementError::from);
        self.record_outcome(decoded, self.statement_commits())
    }

    pub async fn execute(&mut self, query: Statement<'_>) -> Result<u64> {
        let response = self.run_statement(query).await?;
        Ok(response.rows_changed())
    }

    /// Runs any number of statements that have no parameters, in one round trip. It opens no
    /// transaction for them, so behind a pooler they have our settings only if they are in one.
    pub async fn run_script(&mut self, script: Statement<'_>) -> Result<()> {
        let commits = self.statement_commits();
        self.send(script, Protocol::Script, commits).await?;
        Ok(())
    }

    /// Opens a transaction. If this process freezes inside it for `idle_limit`, PostgreSQL ends it.
    pub async fn begin(&mut self, idle_limit: Duration) -> Result<()> {
        self.in_transaction = true;
        if let DriverConnection::Postgres(session) = self.driver_mut() {
            let outcome = Box::pin(session.begin(idle_limit)).await;
            self.record_outcome(outcome, Commits::No)
        } else {
            self.run_script(sql("BEGIN IMMEDIATE")).await
        }
    }

    /// Commits, unless a statement failed or was dropped halfway.
    pub async fn commit(&mut self) -> Result<()> {
        let commits = if self.writes {
            Commits::Yes
        } else {
            Commits::No
        };
        self.send(sql("COMMIT"), Protocol::Script, commits).await?;
        self.in_transaction = false;
        Ok(())
    }

    /// Rolls back, and keeps the connection if it is healthy.
    pub async fn rollback(&mut self) -> Result<()> {
        if self.is_healthy {
            self.run_script(sql("ROLLBACK")).await?;
            self.in_transaction = false;
        }
        Ok(())
    }

    /// The future is boxed. sqlx's are so large that they would make every caller slower to run and
    /// to compile.
    fn run_statement<'a>(
        &'a mut self,
        query: Statement<'a>,
    ) -> BoxFuture<'a, Result<DriverResponse>> {
        Box::pin(async move {
            // Behind a pooler, only a transaction has our settings.
            let needs_transaction = !self.in_transaction && self.driver().is_behind_pooler();
            if !needs_transaction {
                let commits = self.statement_commits();
                return self.send(query, Protocol::Prepared, commits).await;
            }

            self.begin(self.timeout).await?;
            let response = self.send(query, Protocol::Prepared, Commits::No).await?;
            self.commit().await?;
            Ok(response)
        })
    }

    fn send<'a>(
        &'a mut self,
        query: Statement<'a>,
        protocol: Protocol,
        commits: Commits,
    ) -> BoxFuture<'a, Result<DriverResponse>> {
        Box::pin(async move {
            // After a failure PostgreSQL answers a commit by rolling back, with no error, and
            // SQLite commits the rest.
            if !self.is_healthy {
                return Err(Error::Unavailable(format!(
                    "{}: an earlier statement did not succeed",
                    self.label
                )));
            }

            // If this future is dropped halfway, the connection stays unhealthy and is not reused.
            self.is_healthy = false;
            let timeout = self.timeout;
            let outcome = self.driver_mut().run(query, protocol, timeout).await;
            self.record_outcome(outcome, commits)
        })
    }

    fn statement_commits(&self) -> Commits {
        if self.writes && !self.in_transaction {
            Commits::Yes
        } else {
            Commits::No
        }
    }

    fn record_outcome<T>(
        &mut self,
        outcome: Result<T, StatementError>,
        commits: Commits,
    ) -> Result<T> {
        self.is_healthy = outcome.is_ok();
        outcome.map_err(|error| {
            let message = error.describe(&self.label);
            if error.is_forbidden() {
                not_permitted(message)
            } else if commits == Commits::Yes && !error.rules_out_commit() {
                Error::OutcomeUnknown(message)
            } else {
                Error::Unavailable(message)
            }
        })
    }

    fn driver(&self) -> &DriverConnection {
        self.driver.as_ref().expect("taken only on drop")
    }

    fn driver_mut(&mut self) -> &mut DriverConnection {
        self.driver.as_mut().expect("taken only on drop")
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some(driver) = self.driver.take() else {
            return;
        };
        if self.is_healthy && !self.in_transaction {
            driver.release();
        } else {
            driver.discard();
        }
    }
}

impl roomlog_migrations::Connection for Connection {
    type Error = Error;

    fn dialect(&self) -> Dialect {
        self.driver().dialect()
    }

    async fn run(&mut self, script: &str) -> Result<()> {
        self.run_script(sql(script.to_owned())).await
    }

    async fn integer(&mut self, query: &'static str) -> Result<i64> {
        let mut rows: Vec<(Option<i64>,)> = self.fetch(sql(query)).await?;
        match rows.pop() {
            Some((Some(integer),)) => Ok(integer),
            _ => Ok(0),
        }
    }
}
