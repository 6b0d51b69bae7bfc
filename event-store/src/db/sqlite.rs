//! Connections to a SQLite file.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use libsqlite3_sys::SQLITE_BUSY;
use sqlx::pool::PoolConnection;
use sqlx::sqlite::{
    SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteQueryResult, SqliteRow,
    SqliteSynchronous,
};
use sqlx::{ConnectOptions, Executor, Sqlite, SqliteConnection, SqlitePool};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::failure::sqlite_code;
use super::pacing::Pacing;
use super::protocol::{Protocol, Response, read_response};
use super::statement::Statement;
use crate::StoreOptions;

/// SQLite has one writer at a time. Queueing for one connection is fairer than retrying on its
/// lock.
#[derive(Clone, Debug)]
pub(super) struct SqlitePools {
    writer: SqlitePool,
    readers: SqlitePool,
    /// Transactions queue for this first, so that an append finds at most one ahead of it.
    pub transaction_queue: Arc<Semaphore>,
    pub pacing: Arc<Pacing>,
}

impl SqlitePools {
    pub async fn open(path: &Path, options: &StoreOptions) -> sqlx::Result<Self> {
        let connect = SqliteConnectOptions::new()
            .filename(path)
            .busy_timeout(options.timeout)
            .disable_statement_logging();

        let reading = connect
            .clone()
            .read_only(true)
            .immutable(options.read_only && is_immutable(path));
        let readers = pool_options(options.connections, options).connect_lazy_with(reading);
        let writer = if options.read_only {
            readers.clone()
        } else {
            open_writer(connect, options).await?
        };

        Ok(Self {
            writer,
            readers,
            transaction_queue: Arc::new(Semaphore::new(1)),
            pacing: Arc::default(),
        })
    }

    pub async fn acquire(&self, writes: bool) -> sqlx::Result<PoolConnection<Sqlite>> {
        let pool = if writes { &self.writer } else { &self.readers };
        pool.acquire().await
    }

    pub async fn close(&self) {
        // The writer goes last: only it can fold the write-ahead log into the file.
        self.readers.close().await;
        self.writer.close().await;
    }
}

fn pool_options(connections: u32, options: &StoreOptions) -> SqlitePoolOptions {
    SqlitePoolOptions::new()
        .max_connections(connections.max(1))
        .acquire_timeout(options.timeout)
        .test_before_acquire(false)
}

async fn open_writer(
    connect: SqliteConnectOptions,
    options: &StoreOptions,
) -> sqlx::Result<SqlitePool> {
    let connect = connect
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        // On macOS a plain fsync stops at the drive's cache. Other systems ignore this.
        .pragma("fullfsync", "on")
        // 32 MiB: a negative size is in KiB.
        .pragma("cache_size", "-32768")
        // Each statement keeps the pages that it changes, in case it fails. By default that is a
        // second file to write.
        .pragma("temp_store", "memory")
        // A busy room's last pages are then copied to the file once for many commits.
        .pragma("wal_autocheckpoint", "4000")
        // After a burst of writes, the write-ahead log shrinks back to 64 MiB.
        .pragma("journal_size_limit", "67108864");

    let started = Instant::now();
    loop {
        let error = match pool_options(1, options).connect_with(connect.clone()).await {
            Ok(pool) => return Ok(pool),
            Err(error) => error,
        };
        // Switching a new file to WAL ignores the busy timeout when several processes try at once.
        let is_busy = sqlite_code(&error) == Some(SQLITE_BUSY);
        if !is_busy || started.elapsed() >= options.timeout {
            return Err(error);
        }
        // The pause is random, so that they do not collide again.
        let pause = Duration::from_millis(rand::random_range(1..20));
        tokio::time::sleep(pause).await;
    }
}

/// Whether nobody can be writing the file, so that it can be read with no shared-memory file beside
/// it.
fn is_immutable(path: &Path) -> bool {
    let mut wal_path = path.as_os_str().to_owned();
    wal_path.push("-wal");
    let is_read_only = path
        .metadata()
        .is_ok_and(|metadata| metadata.permissions().readonly());
    is_read_only && !Path::new(&wal_path).exists()
}

pub(super) async fn run(
    connection: &mut SqliteConnection,
    query: Statement<'_>,
    protocol: Protocol,
) -> sqlx::Result<Response<SqliteRow>> {
    let (text, arguments) = query.for_sqlite()?;
    tracing::trace!(statement = text.0, "to SQLite");
    let results = match protocol {
        Protocol::Prepared => connection.fetch_many(sqlx::query_with(text, arguments)),
        Protocol::Script => connection.fetch_many(text),
    };
    read_response::<Sqlite>(results, SqliteQueryResult::rows_affected).await
}

/// Closes a connection, and keeps its slot in the pool until then. Its thread may still be running
/// a statement, and such threads would else pile up.
pub(super) fn discard(mut connection: PoolConnection<Sqlite>) {
    let Ok(runtime) = tokio::runtime::Handle::try_current() else {
        drop(connection.detach());
        return;
    };
    // In case the task never runs. By itself this would give up the slot after a few seconds.
    connection.close_on_drop();
    runtime.spawn(connection.close());
}
