//! A transaction on either backend, with its inserts and deletes of many rows.

use std::time::Duration;

use roomlog_migrations::Dialect;
use tokio::sync::OwnedSemaphorePermit;

use super::bulk;
use super::connection::Connection;
use super::driver::Row;
use super::statement::Statement;
use super::table_parameter::TableParameter;
use roomlog_core::Result;

/// A transaction that writes. Dropping it rolls it back, at the price of its connection.
pub struct Transaction {
    connection: Connection,
    /// Its place in SQLite's queue of transactions.
    _queue_permit: Option<OwnedSemaphorePermit>,
}

impl Transaction {
    pub(super) async fn begin(
        mut connection: Connection,
        idle_limit: Duration,
        queue_permit: Option<OwnedSemaphorePermit>,
    ) -> Result<Self> {
        connection.begin(idle_limit).await?;
        Ok(Self {
            connection,
            _queue_permit: queue_permit,
        })
    }

    /// Runs a statement and returns its rows.
    pub async fn fetch<T: Row>(&mut self, query: Statement<'_>) -> Result<Vec<T>> {
        self.connection.fetch(query).await
    }

    /// Runs a statement and returns how many rows it changed.
    pub async fn execute(&mut self, query: Statement<'_>) -> Result<u64> {
        self.connection.execute(query).await
    }

    /// Inserts many rows into `table`'s columns of the same names.
    pub(crate) async fn insert(&mut self, table: &str, rows: &TableParameter<'_>) -> Result<()> {
        self.upsert(table, rows, "").await
    }

    /// The same, with an `ON CONFLICT` clause.
    pub(crate) async fn upsert(
        &mut self,
        table: &str,
        rows: &TableParameter<'_>,
        on_conflict: &str,
    ) -> Result<()> {
        for query in bulk::inserts(self.connection.dialect(), table, rows, on_conflict) {
            self.execute(query).await?;
        }
        Ok(())
    }

    /// Deletes the rows of one partition that have these keys. The columns of `keys` are those that
    /// follow `part` in the primary key of `table`, or the first few. A row that another
    /// transaction is changing may be left.
    pub async fn delete(
        &mut self,
        table: &str,
        part: i64,
        keys: &TableParameter<'_>,
    ) -> Result<()> {
        if keys.row_count() == 0 {
            return Ok(());
        }
        let deletes = match self.connection.dialect() {
            Dialect::Postgres => vec![bulk::postgres_delete(table, part, keys)],
            Dialect::Sqlite => {
                let found: Vec<(i64,)> = self.fetch(bulk::sqlite_find(table, part, keys)).await?;
                let indexes = found.into_iter().map(|(index,)| index as usize);
                bulk::sqlite_deletes(table, part, keys, indexes)
            }
        };
        for query in deletes {
            self.execute(query).await?;
        }
        Ok(())
    }

    /// Commits, unless a statement failed or was dropped halfway.
    pub async fn commit(mut self) -> Result<()> {
        self.connection.commit().await
    }

    /// Rolls back, and keeps the connection if it is healthy.
    pub async fn rollback(mut self) -> Result<()> {
        self.connection.rollback().await
    }

    pub(super) fn connection(&mut self) -> &mut Connection {
        &mut self.connection
    }
}
