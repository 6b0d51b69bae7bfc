//! The one real database that all the processes use.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use futures_executor::block_on;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, SqliteConnection};
use tempfile::TempDir;

#[derive(Debug)]
pub struct Database {
    pub writer: Arc<tokio::sync::Mutex<SqliteConnection>>,
    pub reader: Mutex<SqliteConnection>,
    /// Archives and receipts go here too.
    pub folder: TempDir,
}

impl Database {
    pub fn new() -> Result<Self> {
        // A temporary name comes from the seed, so two runs of one seed would else choose the same.
        let prefix = format!("simulation-{}-", std::process::id());
        let folder = tempfile::Builder::new().prefix(&prefix).tempdir()?;

        let options = SqliteConnectOptions::new()
            .filename(folder.path().join("db"))
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Off)
            .pragma("temp_store", "memory")
            .pragma("wal_autocheckpoint", "0")
            .statement_cache_capacity(1000)
            .disable_statement_logging();
        let writer = block_on(options.connect())?;
        let reader = block_on(options.connect())?;
        Ok(Self {
            writer: Arc::new(writer.into()),
            reader: reader.into(),
            folder,
        })
    }

    /// The file and its log, as they are on the disk.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let folder = self.folder.path();
        let file = std::fs::read(folder.join("db"))?;
        let log = std::fs::read(folder.join("db-wal"))?;
        Ok([file, log].concat())
    }
}
