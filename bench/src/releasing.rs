//! What pre-generation costs and what it saves. A version change leaves a binary no snapshots that
//! it can use, so each run starts by deleting them.

use std::time::Instant;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use roomlog::Store;
use roomlog_event_store::db::sql;
use roomlog_event_store::{Until, WorkerOptions, run_worker};
use roomlog_room_host::{Host, HostOptions, NoPeers, Rejection};
use roomlog_sdk::game_of;
use roomlog_snapshotter::{Pregenerator, Releases, Scope, Snapshots};
use workload::{Board, history};

use crate::bench::Bench;
use crate::fill::{self, Filled};
use crate::game::{Game, replay};
use crate::report::{RATE, Report, milliseconds, percentile};
use crate::targets::RANDOM_IDS;

const EVENTS_A_ROOM: u64 = 5000;

pub async fn long_room(bench: &Bench, report: &mut Report) -> Result<()> {
    let events = bench.size(1_000_000);
    let expected = Board::after(events);
    for _ in 0..bench.runs {
        for (backend, database) in fill::backends().await {
            let work = &format!("long room, {backend}");
            let lines = fill::lines_in_order(history(events, 0));
            let Filled { snapshots, rate } = fill::import(&database, lines).await?;
            report.add(work, "import", RATE, rate);

            let by_replay = load(&snapshots, &expected).await?;
            report.add(work, "load by replay", "ms", by_replay);
            report.add(work, "pre-generation", "ms", pregenerate(&snapshots).await?);
            let from_snapshot = load(&snapshots, &expected).await?;
            report.add(work, "load from its snapshot", "ms", from_snapshot);

            let lines = (0..events / 10).map(|nth| fill::with_command_id(fill::line("other", nth)));
            let rate = fill::import(&database, lines).await?.rate;
            report.add(work, RANDOM_IDS, RATE, rate);
        }
    }
    Ok(())
}

pub async fn waking(bench: &Bench, report: &mut Report) -> Result<()> {
    let rooms = fill::room_names(bench.size(1000));
    for (backend, database) in fill::backends().await {
        let work = &format!("many rooms, {backend}");
        let events = rooms
            .iter()
            .flat_map(|room| (0..EVENTS_A_ROOM).map(|nth| (room.clone(), nth)));
        let lines = fill::lines_in_order(events);
        let Filled { snapshots, rate } = fill::import(&database, lines).await?;
        report.add(work, "import", RATE, rate);

        let store = snapshots.store();
        for _ in 0..bench.runs {
            let in_turn = replay_each(store, &rooms).await?;
            report.add(work, "replaying each in turn", "ms", in_turn);

            delete_snapshots(store).await?;
            let by_replay = wake(&snapshots, &rooms).await?;
            report.add(work, "waking by replay, p99", "ms", by_replay);

            delete_snapshots(store).await?;
            report.add(work, "pre-generation", "ms", pregenerate(&snapshots).await?);
            let from_snapshots = wake(&snapshots, &rooms).await?;
            report.add(work, "waking from snapshots, p99", "ms", from_snapshots);
        }
    }
    Ok(())
}

async fn delete_snapshots(store: &Store) -> Result<()> {
    let delete = sql("DELETE FROM roomlog_snapshots");
    store.db().execute(delete).await?;
    Ok(())
}

/// Milliseconds to load the long room, from a snapshot if it has one.
async fn load(snapshots: &Snapshots, expected: &Board) -> Result<f64> {
    let started = Instant::now();
    let head = snapshots.store().head("room-0").await?;
    let loaded = snapshots.hydrate(&head, head.at, &|_| {}).await?;
    let game = game_of::<Game>(&loaded.state).expect("it was just made");
    ensure!(game.board() == *expected, "the load gave another state");
    Ok(milliseconds(started.elapsed()))
}

/// Milliseconds to replay the rooms, one after another.
async fn replay_each(store: &Store, rooms: &[String]) -> Result<f64> {
    let started = Instant::now();
    for room in rooms {
        let board = replay(store, room).await?;
        ensure!(board.actions == EVENTS_A_ROOM, "a replay missed events");
    }
    Ok(milliseconds(started.elapsed()))
}

/// Milliseconds to schedule a release and make its snapshots.
async fn pregenerate(snapshots: &Snapshots) -> Result<f64> {
    let started = Instant::now();
    Releases::of(snapshots)
        .schedule("next", &Scope::default(), None, None)
        .await?;

    let feed = snapshots.store().feed();
    let options = WorkerOptions::default();
    let mut worker = Pregenerator::new(snapshots, options);
    run_worker(feed, &mut worker, options, Until::Idle, &|_| {}).await?;
    // Freeing what it holds is part of the cost.
    drop(worker);
    Ok(milliseconds(started.elapsed()))
}

/// Asks a new host for every room at once, and returns the waits' p99 in milliseconds.
async fn wake(snapshots: &Snapshots, rooms: &[String]) -> Result<f64> {
    let host = Host::start(snapshots, HostOptions::default(), "here", NoPeers);
    let started = Instant::now();
    let reads = rooms.iter().cloned().map(|room| {
        let host = host.clone();
        tokio::spawn(async move {
            let (board, _) = host.read(&room, Game::board).await?;
            Ok::<_, Rejection>((board, started.elapsed()))
        })
    });
    let answers = try_join_all(reads).await?;

    let expected = Board::after(EVENTS_A_ROOM);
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
