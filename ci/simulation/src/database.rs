//! Each process's unreliable link to the database.

use std::io::ErrorKind;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_executor::block_on;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryStreamExt};
use roomlog::{Error, Store};
use roomlog_event_store::StoreOptions;
use roomlog_event_store::db::{Medium, Session};
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{AssertSqlSafe, Either, Executor, Row, SqliteConnection};
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::history::SeenAppend;
use crate::world::{Bug, World, lock};

/// How long a process waits for a statement.
const TIMEOUT: Duration = Duration::from_secs(1);

/// How the statement that moves rooms' heads begins.
const APPEND: &str = "INSERT INTO roomlog_rooms (position,";

/// One process's way to the database.
#[derive(Clone, Debug)]
pub struct Link {
    world: Arc<World>,
    pub name: Arc<str>,
    faulty: bool,
    pub died: CancellationToken,
    cut_off_until: Arc<Mutex<Instant>>,
}

impl Link {
    pub fn faulty(world: &Arc<World>, name: &str) -> Self {
        Self {
            world: world.clone(),
            name: name.into(),
            faulty: true,
            died: CancellationToken::new(),
            cut_off_until: Arc::new(Instant::now().into()),
        }
    }

    /// A checker's link has no faults.
    pub fn reliable(world: &Arc<World>, name: &str) -> Self {
        Self {
            faulty: false,
            ..Self::faulty(world, name)
        }
    }

    pub fn cut_off(&self, duration: Duration) {
        *lock(&self.cut_off_until) = Instant::now() + duration;
    }

    pub fn returns_at(&self) -> Instant {
        *lock(&self.cut_off_until)
    }

    pub async fn store(&self) -> Result<Store, Error> {
        let options = StoreOptions {
            partitions: 2,
            timeout: TIMEOUT,
            ..Default::default()
        };
        Store::over(Arc::new(self.clone()), &options).await
    }

    /// The way there or back.
    async fn travel(&self, loss: &'static str) -> sqlx::Result<()> {
        if !self.faulty {
            return Ok(());
        }

        let delays = if self.world.strikes("statements delayed") {
            0..2 * TIMEOUT.as_millis() as u64
        } else {
            0..3
        };
        let delay = Duration::from_millis(self.world.pick(delays));
        let arrival = self.returns_at().max(Instant::now() + delay);
        sleep_until(arrival).await;

        if self.died.is_cancelled() || self.world.strikes(loss) {
            return Err(sqlx::Error::Io(ErrorKind::ConnectionReset.into()));
        }
        Ok(())
    }
}

impl Medium for Link {
    fn connect(&self, writes: bool) -> BoxFuture<'_, sqlx::Result<Box<dyn Session>>> {
        async move {
            let mut session = LinkSession {
                link: self.clone(),
                writer: None,
                in_transaction: false,
            };
            if writes {
                self.travel("connections refused").await?;
                let writer = self.world.database.writer.clone();
                let turn = timeout(TIMEOUT, writer.lock_owned()).await;
                session.writer = Some(turn.map_err(|_| sqlx::Error::PoolTimedOut)?);
            }
            Ok(Box::new(session) as _)
        }
        .boxed()
    }
}

struct LinkSession {
    link: Link,
    writer: Option<OwnedMutexGuard<SqliteConnection>>,
    in_transaction: bool,
}

impl Session for LinkSession {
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

impl LinkSession {
    /// It blocks, so that no virtual time passes meanwhile.
    fn execute(
        &mut self,
        text: String,
        arguments: SqliteArguments,
    ) -> sqlx::Result<(Vec<SqliteRow>, u64)> {
        let world = &self.link.world;
        let name = &self.link.name;
        world.note("statements", format_args!("{name}: {text}"));
        let text = match world.bug {
            Some(Bug::NoEpochCheck) => text.replace("AND r.epoch = h.epoch", ""),
            Some(Bug::NoDeduplication) => text
                .replace("UNIQUE INDEX roomlog_commands", "INDEX roomlog_commands")
                .replace("old.command = new.command", "false"),
            _ => text,
        };

        let begins = text.starts_with("BEGIN");
        let ends = text == "COMMIT" || text == "ROLLBACK";
        let appends = text.starts_with(APPEND);

        let mut reader = lock(&world.database.reader);
        let connection = self.writer.as_deref_mut().unwrap_or(&mut reader);

        let results = connection.fetch_many(sqlx::query_with(AssertSqlSafe(text), arguments));
        let mut rows = Vec::new();
        let mut changed = 0;
        for result in block_on(results.try_collect::<Vec<_>>())? {
            match result {
                Either::Left(done) => changed += done.rows_affected(),
                Either::Right(row) => rows.push(row),
            }
        }

        if begins {
            self.in_transaction = true;
        } else if ends {
            self.in_transaction = false;
        }
        if appends {
            for moved_head in &rows {
                let owner = owner_of(connection, moved_head.get(0))?;
                let writer = name.clone();
                world.history().appends.push(SeenAppend { writer, owner });
            }
        }
        Ok((rows, changed))
    }
}

fn owner_of(connection: &mut SqliteConnection, room: i64) -> sqlx::Result<Option<String>> {
    let select = sqlx::query_scalar("SELECT owner FROM roomlog_rooms WHERE room = $1").bind(room);
    block_on(select.fetch_one(connection))
}

impl Drop for LinkSession {
    fn drop(&mut self) {
        if self.in_transaction
            && let Some(writer) = self.writer.as_deref_mut()
        {
            block_on(writer.execute("ROLLBACK")).expect("a transaction is open");
        }
    }
}
