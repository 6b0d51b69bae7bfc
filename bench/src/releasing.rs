//! What pre-generation costs and what it saves. A version change leaves a binary no snapshots that it can use, so
//! each run starts by deleting them.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use roomlog_event_store::db::sql;
use roomlog_event_store::{Until, WorkerOptions};
use roomlog_room_host::{Host, HostOptions, NoPeers};
use roomlog_snapshotter::{Pregenerator, Scope, Snapshots};
use workload::{Board, history};

use crate::game::Game;
use crate::replaying::replay;
use crate::report::{RATE, Report, percentile};
use crate::{Bench, backends, fill};

const EVENTS_A_ROOM: u64 = 5000;

pub fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

pub async fn long_room(bench: &Bench, report: &mut Report) -> Result<()> {
    let events = bench.size(1_000_000);
    let expected = Board::after(events);
    for _ in 0..bench.runs {
        for (backend, database) in backends().await {
            let work = &format!("long room, {backend}");
            let lines = history(events, 0)
                .enumerate()
                .map(|(order, event)| fill::line(order, event));
            let (snapshots, rate) = fill::import(&database, lines).await?;
            report.add(work, "import", RATE, rate);
            let load = async || {
                let started = Instant::now();
                let head = snapshots.store().head("room-0").await?;
                let loaded = snapshots.hydrate(&head, head.at, &|_| {}).await?;
                ensure!(
                    roomlog_sdk::game_of::<Game>(&loaded.state).unwrap().board() == expected,
                    "the load gave another state"
                );
                Ok(milliseconds(started.elapsed()))
            };
            report.add(work, "load by replay", "ms", load().await?);
            report.add(work, "pre-generation", "ms", pregenerate(&snapshots).await?);
            report.add(work, "load from its snapshot", "ms", load().await?);

            let with_id =
                |line: String| format!(r#"{{"command":"{}",{}"#, fill::command_id(), &line[1..]);
            let lines = (0..events / 10).map(|nth| with_id(fill::line(0, ("other".into(), nth))));
            report.add(
                work,
                "import of a tenth, with random command ids",
                RATE,
                fill::import(&database, lines).await?.1,
            );
        }
    }
    Ok(())
}

pub async fn waking(bench: &Bench, report: &mut Report) -> Result<()> {
    let rooms: Vec<_> = (0..bench.size(1000))
        .map(|room| format!("room-{room}"))
        .collect();
    for (backend, database) in backends().await {
        let work = &format!("many rooms, {backend}");
        let events = rooms
            .iter()
            .flat_map(|room| (0..EVENTS_A_ROOM).map(|nth| (room.clone(), nth)));
        let lines = events
            .enumerate()
            .map(|(order, event)| fill::line(order, event));
        let (snapshots, rate) = fill::import(&database, lines).await?;
        report.add(work, "import", RATE, rate);
        let store = snapshots.store();
        for _ in 0..bench.runs {
            let started = Instant::now();
            for room in &rooms {
                ensure!(
                    replay(store, room).await?.actions == EVENTS_A_ROOM,
                    "a replay missed events"
                );
            }
            report.add(
                work,
                "replaying each in turn",
                "ms",
                milliseconds(started.elapsed()),
            );
            store
                .db()
                .execute(sql("DELETE FROM roomlog_snapshots"))
                .await?;
            report.add(
                work,
                "waking by replay, p99",
                "ms",
                wake(&snapshots, &rooms).await?,
            );
            store
                .db()
                .execute(sql("DELETE FROM roomlog_snapshots"))
                .await?;
            report.add(work, "pre-generation", "ms", pregenerate(&snapshots).await?);
            report.add(
                work,
                "waking from snapshots, p99",
                "ms",
                wake(&snapshots, &rooms).await?,
            );
        }
    }
    Ok(())
}

async fn pregenerate(snapshots: &Snapshots) -> Result<f64> {
    let (started, options) = (Instant::now(), WorkerOptions::default());
    roomlog_snapshotter::Releases::of(&snapshots)
        .schedule("next", &Scope::default(), None, None)
        .await?;
    roomlog_event_store::run_worker(
        snapshots.store().feed(),
        &mut Pregenerator::new(snapshots, options),
        options,
        Until::Idle,
        &|_| {},
    )
    .await?;
    Ok(milliseconds(started.elapsed()))
}

/// Asks a new host for every room at once.
async fn wake(snapshots: &Snapshots, rooms: &[String]) -> Result<f64> {
    let host = Host::start(snapshots, HostOptions::default(), "here", NoPeers);
    let started = Instant::now();
    let asked = rooms.iter().cloned().map(|room| {
        let host = host.clone();
        tokio::spawn(async move {
            host.read(&room, Game::board)
                .await
                .map(|(board, _)| (board, started.elapsed()))
        })
    });
    let (answers, expected) = (
        futures_util::future::try_join_all(asked).await?,
        Board::after(EVENTS_A_ROOM),
    );
    let mut waits = Vec::new();
    for answer in answers {
        let (board, waited) = answer?;
        ensure!(board == expected, "a room woke with another state");
        waits.push(milliseconds(waited));
    }
    host.drain().await;
    waits.sort_by(f64::total_cmp);
    Ok(percentile(&waits, 99))
}
