use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use roomlog_migrations::{LATEST, Schema};
use sqlx::pool::PoolOptions;
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection as _, Database};
use tokio::sync::Semaphore;

use super::connection::Connection;
use super::failure::{describe, sqlite_code};
use super::location::Location;
use super::{Db, Pools, sql};
use crate::{Error, Result, StoreOptions};

/// How long the first connection may take. Long enough for a suspended serverless database to resume.
const FIRST_CONNECTION: Duration = Duration::from_secs(15);

/// A connection that has sat idle this long is pinged before use, in case the server has gone since.
const PING_AFTER: Duration = Duration::from_secs(1);

impl Db {
    /// Connects, and unless `options` say read-only, creates and migrates the database.
    pub(crate) async fn open(location: &str, options: &StoreOptions) -> Result<Self> {
        let location = Location::parse(location)?;
        let label = location.label();
        let pools = match location {
            Location::Postgres(connect) => postgres(*connect, options).await,
            Location::File(path) if options.read_only && !path.exists() => {
                return Err(Error::NotFound(format!("{label} does not exist")));
            }
            Location::File(path) => sqlite(&path, options).await,
        };
        let pools = pools.map_err(|error| Error::Unavailable(describe(&label, &error)))?;
        Self::with_pools(pools, &label, options).await
    }

    #[cfg(feature = "simulation")]
    pub(crate) async fn over(medium: Arc<dyn super::Medium>, options: &StoreOptions) -> Result<Self> {
        Self::with_pools(Pools::Simulated(medium), "the simulated database", options).await
    }

    async fn with_pools(pools: Pools, label: &str, options: &StoreOptions) -> Result<Self> {
        let StoreOptions { timeout, read_only, .. } = *options;
        let clock = Arc::new(super::clock::ServerClock::guessed());
        let mut db =
            Self { pools, label: label.into(), timeout, read_only, distributed: false, schema_version: 0, clock };
        db.check_encoding().await?;
        db.schema_version = db.prepare_schema(options).await?;
        let asked = tokio::time::Instant::now();
        if let Some((micros,)) = db.read_first(sql("SELECT {now}")).await? {
            db.clock.correct(crate::Time::from_micros(micros), asked);
        }
        db.distributed = roomlog_migrations::is_distributed(&mut Connection::reader(&db).await?.migrating()).await?;
        Ok(db)
    }

    async fn check_encoding(&self) -> Result<()> {
        let query = "SELECT {postgres: current_setting('server_encoding')}{sqlite: encoding FROM pragma_encoding}";
        match self.read_first::<(String,)>(sql(query)).await? {
            // SQL_ASCII stores whatever bytes it is given.
            Some((encoding,)) if !["UTF8", "UTF-8", "SQL_ASCII"].contains(&encoding.as_str()) => {
                Err(Error::invalid(format_args!("{} is encoded in {encoding}; roomlog needs UTF-8", self.label)))
            }
            _ => Ok(()),
        }
    }

    /// Returns its version, or [`LATEST`] for a later one.
    async fn prepare_schema(&self, options: &StoreOptions) -> Result<i64> {
        let label = &self.label;
        let schema = roomlog_migrations::inspect(&mut Connection::reader(self).await?.migrating()).await?;
        match schema {
            Schema::Usable => Ok(LATEST),
            Schema::Ahead(version) => Err(Error::invalid(format_args!(
                "{label} has schema version {version}, and this binary only knows {LATEST}: upgrade it"
            ))),
            Schema::Behind(0) if options.read_only => Err(Error::NotFound(format!("{label} has no roomlog tables"))),
            Schema::Behind(version) if options.read_only => Ok(version),
            Schema::Behind(_) => {
                let mut transaction = self.begin(self.timeout).await?;
                roomlog_migrations::migrate(&mut transaction.migrating(), options.partitions).await?;
                transaction.commit().await?;
                Ok(LATEST)
            }
        }
    }
}

fn pool_options<D: Database>(connections: u32, options: &StoreOptions) -> PoolOptions<D> {
    PoolOptions::new().max_connections(connections.max(1)).acquire_timeout(options.timeout).test_before_acquire(false)
}

async fn postgres(connect: PgConnectOptions, options: &StoreOptions) -> sqlx::Result<Pools> {
    let connect = connect.disable_statement_logging();
    // A pool retries a refused connection until it times out, and then hides the cause.
    let first = tokio::time::timeout(FIRST_CONNECTION, connect.connect()).await;
    first.map_err(|_| sqlx::Error::Io(std::io::ErrorKind::TimedOut.into()))??.close().await?;
    let pool = pool_options::<sqlx::Postgres>(options.connections, options).before_acquire(|connection, about| {
        Box::pin(async move {
            let alive = async { matches!(tokio::time::timeout(FIRST_CONNECTION, connection.ping()).await, Ok(Ok(()))) };
            Ok(about.idle_for < PING_AFTER || alive.await)
        })
    });
    Ok(Pools::Postgres(pool.connect_lazy_with(connect)))
}

async fn sqlite(path: &Path, options: &StoreOptions) -> sqlx::Result<Pools> {
    let connect = SqliteConnectOptions::new().filename(path).busy_timeout(options.timeout).disable_statement_logging();
    let reading = connect.clone().read_only(true).immutable(options.read_only && is_frozen(path));
    let readers = pool_options(options.connections, options).connect_lazy_with(reading);
    let turn = Arc::new(Semaphore::new(1));
    if options.read_only {
        return Ok(Pools::Sqlite { writer: readers.clone(), readers, turn });
    }
    let connect = (connect.create_if_missing(true))
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("cache_size", "-32768")
        // Each statement keeps the pages that it changes, in case it fails. By default that is a second file to write.
        .pragma("temp_store", "memory")
        // A busy room's last pages are then copied to the file once for many commits.
        .pragma("wal_autocheckpoint", "4000")
        .pragma("journal_size_limit", "67108864");
    let started = Instant::now();
    loop {
        match pool_options(1, options).connect_with(connect.clone()).await {
            Ok(writer) => return Ok(Pools::Sqlite { writer, readers, turn }),
            // Switching a new file to WAL ignores the busy timeout when several processes try at once.
            Err(error)
                if sqlite_code(&error) == Some(libsqlite3_sys::SQLITE_BUSY) && started.elapsed() < options.timeout =>
            {
                tokio::time::sleep(Duration::from_millis(rand::random_range(1..20))).await;
            }
            Err(error) => return Err(error),
        }
    }
}

/// Whether nobody can be writing the file, so that it can be read with no shared-memory file beside it.
fn is_frozen(path: &Path) -> bool {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    path.metadata().is_ok_and(|about| about.permissions().readonly()) && !Path::new(&log).exists()
}
