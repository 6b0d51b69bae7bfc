//! One connection over a link. It runs the real SQL, and now and then lets a write land after its
//! sender has given up.

use std::time::Duration;

use futures_executor::block_on;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryStreamExt};
use roomlog_event_store::db::Session;
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{AssertSqlSafe, Either, Executor, Row, SqliteConnection};
use tokio::sync::OwnedMutexGuard;
use tokio::time::sleep;

use crate::bugs::{self, Bug};
use crate::history::SeenAppend;
use crate::link::{Link, connection_reset};
use crate::mix::Ingredient;
use crate::world::lock;

/// How the statement that moves rooms' heads begins.
const APPEND: &str = "INSERT INTO roomlog_rooms (position,";

/// A write lands this long after its sender gave up, at most.
pub const LATEST_LANDING: Duration = Duration::from_millis(2500);

/// Few statements commit, so each is the likelier to be late.
const LATE_WEIGHT: f64 = 5.0;

#[derive(Clone)]
struct Statement {
    text: String,
    arguments: SqliteArguments,
}

impl Statement {
    fn plain(text: &str) -> Self {
        Self {
            text: text.into(),
            arguments: SqliteArguments::default(),
        }
    }
}

/// The statements of an append that is not yet committed, and the rooms whose heads they moved.
struct OpenAppend {
    statements: Vec<Statement>,
    rooms: Vec<i64>,
}

pub struct LinkSession {
    link: Link,
    writer: Option<OwnedMutexGuard<SqliteConnection>>,
    in_transaction: bool,
    append: Option<OpenAppend>,
}

impl Session for LinkSession {
    fn run(
        &mut self,
        text: String,
        arguments: SqliteArguments,
    ) -> BoxFuture<'_, sqlx::Result<(Vec<SqliteRow>, u64)>> {
        async move {
            let statement = Statement { text, arguments };
            self.link.travel("statements lost").await?;
            if self.is_late(&statement) {
                return Err(self.leave_to_land(statement));
            }

            let answer = self.execute(statement);
            self.link.travel("replies lost").await?;
            Ok(answer)
        }
        .boxed()
    }
}

impl LinkSession {
    pub fn new(link: Link, writer: Option<OwnedMutexGuard<SqliteConnection>>) -> Self {
        Self {
            link,
            writer,
            in_transaction: false,
            append: None,
        }
    }

    fn is_late(&self, statement: &Statement) -> bool {
        let commits = if self.in_transaction {
            statement.text == "COMMIT"
        } else {
            self.writer.is_some() && !statement.text.starts_with("BEGIN")
        };
        let world = &self.link.world;
        commits
            && self.link.is_faulty
            && world.strikes(
                Ingredient::LateStatements,
                LATE_WEIGHT,
                "writes left to land late",
            )
    }

    /// Returns what the sender is told.
    fn leave_to_land(&mut self, statement: Statement) -> sqlx::Error {
        if self.append.is_some() {
            let died = self.link.died.clone();
            self.link.world.history().late_senders.push(died);
        }
        let given_up = std::mem::replace(self, Self::new(self.link.clone(), None));
        tokio::spawn(given_up.land_late(statement));

        if Bug::LateCommitDenied.is_planted() {
            return sqlx::Error::Encode("it was never sent".into());
        }
        connection_reset()
    }

    async fn land_late(mut self, statement: Statement) {
        let world = self.link.world.clone();
        let delay = Duration::from_millis(world.pick(0..LATEST_LANDING.as_millis() as u64));

        if !self.in_transaction {
            self.wait_on_the_way(delay).await;
            self.execute(statement);
        } else if let Some(append) = self.append.take() {
            // On PostgreSQL an append is one statement, which others can overtake.
            self.execute(Statement::plain("ROLLBACK"));
            self.wait_on_the_way(delay).await;
            self.repeat(append);
        } else {
            // It holds its locks meanwhile.
            sleep(delay / 2).await;
            self.execute(statement);
        }
    }

    async fn wait_on_the_way(&mut self, delay: Duration) {
        self.writer = None;
        sleep(delay).await;
        let connection = self.link.world.database.writer.clone();
        self.writer = Some(connection.lock_owned().await);
    }

    /// It commits only if the first statement still lets the same rooms through.
    fn repeat(&mut self, append: OpenAppend) {
        self.execute(Statement::plain("BEGIN IMMEDIATE"));
        for statement in append.statements {
            self.execute(statement);
            if self
                .append
                .as_ref()
                .is_none_or(|again| again.rooms != append.rooms)
            {
                return;
            }
        }
        self.execute(Statement::plain("COMMIT"));
        self.link
            .world
            .note("appends that landed late", format_args!(""));
    }

    /// It blocks, so that no virtual time passes meanwhile.
    fn execute(&mut self, statement: Statement) -> (Vec<SqliteRow>, u64) {
        let world = self.link.world.clone();
        let name = &self.link.name;
        let text = &statement.text;
        world.note("statements", format_args!("{name}: {text}"));

        let mut reader = lock(&world.database.reader);
        let connection = self.writer.as_deref_mut().unwrap_or(&mut reader);
        // Every statement of ours is sound, so an error that we did not inject is a bug.
        let (rows, changed) = run_now(connection, statement.clone())
            .unwrap_or_else(|error| panic!("the database refused {text}: {error}"));

        if text.starts_with("BEGIN") {
            self.in_transaction = true;
        } else if text == "COMMIT" || text == "ROLLBACK" {
            self.in_transaction = false;
            self.append = None;
        } else if text.starts_with(APPEND) {
            let rooms: Vec<i64> = rows.iter().map(|row| row.get(0)).collect();
            for room in &rooms {
                let owner = owner_of(connection, *room);
                let writer = name.clone();
                world.history().appends.push(SeenAppend { writer, owner });
            }
            let statements = vec![statement];
            self.append = Some(OpenAppend { statements, rooms });
        } else if let Some(append) = &mut self.append {
            append.statements.push(statement);
        }
        (rows, changed)
    }
}

fn run_now(
    connection: &mut SqliteConnection,
    statement: Statement,
) -> sqlx::Result<(Vec<SqliteRow>, u64)> {
    let text = AssertSqlSafe(bugs::edited(statement.text));
    let results = connection.fetch_many(sqlx::query_with(text, statement.arguments));

    let mut rows = Vec::new();
    let mut changed = 0;
    for result in block_on(results.try_collect::<Vec<_>>())? {
        match result {
            Either::Left(done) => changed += done.rows_affected(),
            Either::Right(row) => rows.push(row),
        }
    }
    Ok((rows, changed))
}

fn owner_of(connection: &mut SqliteConnection, room: i64) -> Option<String> {
    let select = sqlx::query_scalar("SELECT owner FROM roomlog_rooms WHERE room = $1").bind(room);
    block_on(select.fetch_one(connection)).expect("the room has just been appended to")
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
