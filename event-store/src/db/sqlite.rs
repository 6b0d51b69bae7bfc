//! Connections to a SQLite file.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Sqlite, SqlitePool};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::failure::sqlite_code;
use crate::StoreOptions;

/// SQLite has one writer at a time. Queueing for one connection is fairer than retrying on its lock.
#[derive(Clone, Debug)]
pub(super) struct SqlitePools {
    pub writer: SqlitePool,
    pub readers: SqlitePool,
    /// Transactions queue for this first, so that an append finds at most one ahead of it.
    pub turn: Arc<Semaphore>,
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
            .immutable(options.read_only && is_frozen(path));
        let readers = pool_options(options.connections, options).connect_lazy_with(reading);
        let writer = if options.read_only {
            readers.clone()
        } else {
            open_writer(connect, options).await?
        };
        Ok(Self {
            writer,
            readers,
            turn: Arc::new(Semaphore::new(1)),
        })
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
        .pragma("cache_size", "-32768")
        // Each statement keeps the pages that it changes, in case it fails. By default that is a second file to write.
        .pragma("temp_store", "memory")
        // A busy room's last pages are then copied to the file once for many commits.
        .pragma("wal_autocheckpoint", "4000")
        .pragma("journal_size_limit", "67108864");
    let started = Instant::now();
    loop {
        match pool_options(1, options).connect_with(connect.clone()).await {
            // Switching a new file to WAL ignores the busy timeout when several processes try at once.
            Err(error)
                if sqlite_code(&error) == Some(libsqlite3_sys::SQLITE_BUSY)
                    && started.elapsed() < options.timeout =>
            {
                tokio::time::sleep(Duration::from_millis(rand::random_range(1..20))).await;
            }
            outcome => return outcome,
        }
    }
}

/// Whether nobody can be writing the file, so that it can be read with no shared-memory file beside it.
fn is_frozen(path: &Path) -> bool {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    path.metadata()
        .is_ok_and(|about| about.permissions().readonly())
        && !Path::new(&log).exists()
}

/// Closes a connection, and keeps its place until then. Its thread may still be running a statement, and such threads
/// would else pile up.
pub(super) fn discard(mut connection: PoolConnection<Sqlite>) {
    let Ok(runtime) = tokio::runtime::Handle::try_current() else {
        return drop(connection.detach());
    };
    // In case the task never runs. By itself this would give up the place after a few seconds.
    connection.close_on_drop();
    runtime.spawn(connection.close());
}
