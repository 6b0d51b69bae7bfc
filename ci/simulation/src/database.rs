//! One real SQLite database, and each process's unreliable link to it.

use std::io::ErrorKind;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_executor::block_on;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryStreamExt};
use roomlog_event_store::db::{Medium, Session};
use sqlx::sqlite::{
    SqliteArguments, SqliteConnectOptions, SqliteJournalMode, SqliteRow, SqliteSynchronous,
};
use sqlx::{AssertSqlSafe, ConnectOptions, Either, Executor, Row, SqliteConnection};
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::world::{Bug, World};

/// How long a process waits for a statement.
pub const TIMEOUT: Duration = Duration::from_secs(1);

/// How the statement that moves rooms' heads begins.
const APPEND: &str = "INSERT INTO roomlog_rooms (position,";

#[derive(Debug)]
pub struct Database {
    writer: Arc<tokio::sync::Mutex<SqliteConnection>>,
    reader: Mutex<SqliteConnection>,
    _folder: tempfile::TempDir,
}

impl Database {
    pub fn new() -> anyhow::Result<Self> {
        // A temporary name comes from the seed, so two runs of one seed would else choose the same.
        let folder = tempfile::Builder::new()
            .prefix(&format!("simulation-{}-", std::process::id()))
            .tempdir()?;
        let options = (SqliteConnectOptions::new()
            .filename(folder.path().join("db"))
            .create_if_missing(true))
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Off)
        .pragma("temp_store", "memory")
        .pragma("wal_autocheckpoint", "0")
        .statement_cache_capacity(1000)
        .disable_statement_logging();
        let (writer, reader) = (block_on(options.connect())?, block_on(options.connect())?);
        Ok(Self {
            writer: Arc::new(writer.into()),
            reader: reader.into(),
            _folder: folder,
        })
    }
}

/// One process's way to the database.
#[derive(Clone, Debug)]
pub struct Link {
    world: Arc<World>,
    pub name: Arc<str>,
    /// A checker's link has no faults.
    faulty: bool,
    pub died: CancellationToken,
    cut_off_until: Arc<Mutex<Instant>>,
}

impl Link {
    pub fn new(world: &Arc<World>, name: &str, faulty: bool) -> Self {
        let cut_off_until = Arc::new(Instant::now().into());
        Self {
            world: world.clone(),
            name: name.into(),
            faulty,
            died: CancellationToken::new(),
            cut_off_until,
        }
    }

    pub fn cut_off(&self, duration: Duration) {
        *self.cut_off_until.lock().expect("there is one thread") = Instant::now() + duration;
    }

    pub fn returns_at(&self) -> Instant {
        *self.cut_off_until.lock().expect("there is one thread")
    }

    pub async fn store(&self) -> Result<roomlog::Store, roomlog::Error> {
        let options = roomlog_event_store::StoreOptions {
            partitions: 2,
            timeout: TIMEOUT,
            ..Default::default()
        };
        roomlog::Store::over(Arc::new(self.clone()), &options).await
    }

    /// The way there or back.
    async fn travel(&self, loss: &'static str) -> sqlx::Result<()> {
        if !self.faulty {
            return Ok(());
        }
        let delay = if self.world.strikes("statements delayed") {
            0..2 * TIMEOUT.as_millis() as u64
        } else {
            0..3
        };
        let arrival = self
            .returns_at()
            .max(Instant::now() + Duration::from_millis(self.world.pick(delay)));
        tokio::time::sleep_until(arrival).await;
        match self.died.is_cancelled() || self.world.strikes(loss) {
            true => Err(sqlx::Error::Io(ErrorKind::ConnectionReset.into())),
            false => Ok(()),
        }
    }
}

impl Medium for Link {
    fn connect(&self, writes: bool) -> BoxFuture<'_, sqlx::Result<Box<dyn Session>>> {
        async move {
            let mut session = Open {
                link: self.clone(),
                writer: None,
                in_transaction: false,
            };
            if writes {
                self.travel("connections refused").await?;
                let turn =
                    tokio::time::timeout(TIMEOUT, self.world.database.writer.clone().lock_owned())
                        .await;
                session.writer = Some(turn.map_err(|_| sqlx::Error::PoolTimedOut)?);
            }
            Ok(Box::new(session) as _)
        }
        .boxed()
    }
}

struct Open {
    link: Link,
    writer: Option<OwnedMutexGuard<SqliteConnection>>,
    in_transaction: bool,
}

impl Session for Open {
    fn run(
        &mut self,
        text: String,
        arguments: SqliteArguments,
    ) -> BoxFuture<'_, sqlx::Result<(Vec<SqliteRow>, u64)>> {
        async move {
            self.link.travel("statements lost").await?;
            let answer = self.execute(text, arguments);
            self.link.travel("replies lost").await?;
            // Every statement of ours is sound, so an error that we did not inject is a bug.
            Ok(answer.expect("the database takes the statement"))
        }
        .boxed()
    }
}

impl Open {
    /// It blocks, so that no virtual time passes meanwhile.
    fn execute(
        &mut self,
        text: String,
        arguments: SqliteArguments,
    ) -> sqlx::Result<(Vec<SqliteRow>, u64)> {
        let (world, name) = (self.link.world.clone(), self.link.name.clone());
        world.note("statements", format_args!("{name}: {text}"));
        let text = match world.bug {
            Some(Bug::NoEpochCheck) => text.replace("AND r.epoch = h.epoch", ""),
            Some(Bug::NoDeduplication) => text
                .replace("UNIQUE INDEX roomlog_commands", "INDEX roomlog_commands")
                .replace("old.command = new.command", "false"),
            _ => text,
        };
        let (begins, ends) = (
            text.starts_with("BEGIN"),
            ["COMMIT", "ROLLBACK"].contains(&&*text),
        );
        let appends = text.starts_with(APPEND);
        let mut reader = world.database.reader.lock().expect("there is one thread");
        let connection = self.writer.as_deref_mut().unwrap_or(&mut reader);

        let results = connection.fetch_many(sqlx::query_with(AssertSqlSafe(text), arguments));
        let (mut rows, mut changed) = (Vec::new(), 0);
        for result in block_on(results.try_collect::<Vec<_>>())? {
            match result {
                Either::Left(done) => changed += done.rows_affected(),
                Either::Right(row) => rows.push(row),
            }
        }
        self.in_transaction = (self.in_transaction || begins) && !ends;
        for moved in rows.iter().filter(|_| appends) {
            let owner = sqlx::query_scalar("SELECT owner FROM roomlog_rooms WHERE room = $1")
                .bind(moved.get::<i64, _>(0));
            let owner: Option<String> = block_on(owner.fetch_one(&mut *connection))?;
            world.history().appends.push((name.clone(), owner));
        }
        Ok((rows, changed))
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if let Some(writer) = self.writer.as_deref_mut().filter(|_| self.in_transaction) {
            block_on(writer.execute("ROLLBACK")).expect("a transaction is open");
        }
    }
}
