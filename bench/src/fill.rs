//! Putting histories into databases.

use std::io::{BufWriter, Write};
use std::time::Instant;

use anyhow::{Result, ensure};
use roomlog::{Store, Time};
use roomlog_core::Cartridges;
use roomlog_snapshotter::Snapshots;
use test_support::TestDatabase;
use workload::{Event, event};

use crate::game::Game;

/// Random, and as long as a UUID, as clients' are.
pub fn command_id() -> String {
    format!("{:036x}", rand::random::<u128>())
}

/// A history line for a room's `nth` event. `order` gives its time.
pub fn line(order: usize, (room, nth): (String, u64)) -> String {
    let (Event::Acted(action), time) = (
        event(nth),
        Time::from_micros(1_800_000_000_000_000 + order as i64),
    );
    let data = serde_json::to_string(&action).expect("it is plain data");
    let envelope = format!(
        r#""room":"{room}","cartridge":"game","actor":"player-{}","time":"{time}""#,
        nth % 4
    );
    format!(r#"{{{envelope},"type":"Acted","data":{data}}}"#)
}

/// Imports the lines from a file, and returns events a second with the filled store.
pub async fn import(
    database: &TestDatabase,
    lines: impl Iterator<Item = String>,
) -> Result<(Snapshots, f64)> {
    let (path, mut count) = (database.scratch().join("history.jsonl"), 0);
    let mut file = BufWriter::new(std::fs::File::create(&path)?);
    lines
        .inspect(|_| count += 1)
        .try_for_each(|line| writeln!(file, "{line}"))?;
    file.into_inner()?.sync_all()?;

    let (snapshots, started) = (open(database).await?, Instant::now());
    let imported = roomlog_event_store::import(
        snapshots.store(),
        snapshots.cartridges(),
        std::fs::File::open(&path)?,
    )
    .await?;
    let rate = count as f64 / started.elapsed().as_secs_f64();
    ensure!(
        imported.events + imported.checkouts == count,
        "the import left lines out"
    );
    std::fs::remove_file(path)?;
    settle(database).await?;
    Ok((snapshots, rate))
}

pub async fn open(database: &TestDatabase) -> Result<Snapshots> {
    Ok(Snapshots::new(
        &Store::open(database.location()).await?,
        Cartridges::default().with(roomlog_sdk::cartridge::<Game>()?)?,
    ))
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
    use sqlx::{Connection, Executor};
    sqlx::PgConnection::connect(postgres.location())
        .await?
        .execute(script)
        .await?;
    Ok(())
}
