//! Putting histories into databases.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use roomlog::{Store, Time};
use roomlog_core::Cartridges;
use roomlog_sdk::cartridge;
use roomlog_snapshotter::Snapshots;
use sqlx::{Connection, Executor, PgConnection};
use test_support::TestDatabase;
use workload::{Event, event};

use crate::game::Game;

/// A database that a history was imported into.
pub struct Filled {
    pub snapshots: Snapshots,
    /// The import's events a second.
    pub rate: f64,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Backend {
    Postgres,
    Sqlite,
}

impl Backend {
    /// What its figures go by.
    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => "PostgreSQL",
            Self::Sqlite => "SQLite",
        }
    }

    /// An empty one.
    pub async fn database(self) -> TestDatabase {
        match self {
            Self::Postgres => TestDatabase::postgres().await,
            Self::Sqlite => TestDatabase::sqlite(),
        }
    }
}

/// An empty database on each backend, with the name that its figures go by.
pub async fn backends() -> [(&'static str, TestDatabase); 2] {
    [
        (Backend::Postgres.name(), Backend::Postgres.database().await),
        (Backend::Sqlite.name(), Backend::Sqlite.database().await),
    ]
}

pub fn room_names(count: u64) -> Vec<String> {
    (0..count).map(|number| format!("room-{number}")).collect()
}

/// Random, and as long as a UUID, as clients' are.
pub fn command_id() -> String {
    format!("{:036x}", rand::random::<u128>())
}

/// A history line for a room's `nth` event. All such lines have the same time.
pub fn line(room: &str, nth: u64) -> String {
    line_at(0, room, nth)
}

/// History lines for rooms and their events' numbers, each a microsecond after the last.
pub fn lines_in_order(events: impl Iterator<Item = (String, u64)>) -> impl Iterator<Item = String> {
    events
        .enumerate()
        .map(|(order, (room, nth))| line_at(order as i64, &room, nth))
}

fn line_at(micros: i64, room: &str, nth: u64) -> String {
    let Event::Acted(action) = event(nth);
    let data = serde_json::to_string(&action).expect("it is plain data");
    let time = Time::from_micros(1_800_000_000_000_000 + micros);
    let player = nth % 4;
    let envelope =
        format!(r#""room":"{room}","cartridge":"game","actor":"player-{player}","time":"{time}""#);
    format!(r#"{{{envelope},"type":"Acted","data":{data}}}"#)
}

pub fn with_command_id(line: String) -> String {
    let after_brace = &line[1..];
    format!(r#"{{"command":"{}",{after_brace}"#, command_id())
}

/// How an import stores its records.
#[derive(Clone, Copy)]
pub enum Storage {
    /// As the command does, which seals long runs of a room's lines.
    Default,
    /// As a host would have.
    Rows,
}

pub async fn import(
    database: &TestDatabase,
    lines: impl Iterator<Item = String>,
) -> Result<Filled> {
    import_as(Storage::Default, database, lines).await
}

/// The lines go through a file, so that making them is not timed.
pub async fn import_as(
    storage: Storage,
    database: &TestDatabase,
    lines: impl Iterator<Item = String>,
) -> Result<Filled> {
    let path = database.scratch().join("history.jsonl");
    let mut file = BufWriter::new(File::create(&path)?);
    let mut count = 0;
    for line in lines {
        writeln!(file, "{line}")?;
        count += 1;
    }
    file.into_inner()?.sync_all()?;
    let snapshots = open(database).await?;

    let started = Instant::now();
    let history = File::open(&path)?;
    let store = snapshots.store();
    let cartridges = snapshots.cartridges();
    let imported = match storage {
        Storage::Default => roomlog_event_store::import(store, cartridges, history).await?,
        Storage::Rows => roomlog_event_store::import_as_rows(store, cartridges, history).await?,
    };
    let rate = count as f64 / started.elapsed().as_secs_f64();

    ensure!(
        imported.events + imported.checkouts == count,
        "the import left lines out"
    );
    std::fs::remove_file(path)?;
    settle(database).await?;
    Ok(Filled { snapshots, rate })
}

/// Seals every record, and returns how many a second.
pub async fn seal(database: &TestDatabase, store: &Store) -> Result<f64> {
    let started = Instant::now();
    let compacted = store.sealer().seal_all(&|_| {}).await?;
    let rate = compacted.sealed as f64 / started.elapsed().as_secs_f64();
    ensure!(compacted.damaged.is_empty(), "a room was not sealed");
    settle(database).await?;
    Ok(rate)
}

async fn open(database: &TestDatabase) -> Result<Snapshots> {
    let store = Store::open(database.location()).await?;
    let cartridges = Cartridges::default().with(cartridge::<Game>()?)?;
    Ok(Snapshots::new(&store, cartridges))
}

/// Does now what the server would otherwise do in the background, during a measurement.
pub async fn settle(database: &TestDatabase) -> Result<()> {
    if database.is_postgres() {
        run_sql(database, "VACUUM ANALYZE").await?;
        run_sql(database, "CHECKPOINT").await?;
    }
    Ok(())
}

pub async fn run_sql(postgres: &TestDatabase, script: &'static str) -> Result<()> {
    let mut connection = PgConnection::connect(postgres.location()).await?;
    connection.execute(script).await?;
    Ok(())
}
