//! One `serve` process under many rooms' WebSocket clients.

mod client;
mod usage;

use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use test_support::{Binary, Served, TestDatabase, wait_until};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use workload::Board;

use self::client::{Played, SECOND, SECRET, Socket};
use self::usage::cpu_seconds;
use crate::bench::{Bench, HOST_VARIABLE};
use crate::fill;
use crate::game::replay;
use crate::report::{Report, percentile};

const CLIENTS_A_ROOM: usize = 4;
const LOAD: &str = "% of a core";

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    for nth in 1..=bench.runs {
        for (backend, database) in fill::backends().await {
            let work = format!("host, {backend}");
            let measures_dormancy = nth == 1;
            run(bench, report, &work, &database, measures_dormancy).await?;
        }
    }
    Ok(())
}

async fn run(
    bench: &Bench,
    report: &mut Report,
    work: &str,
    database: &TestDatabase,
    measures_dormancy: bool,
) -> Result<()> {
    let rooms = fill::room_names(bench.size(1000));
    let earlier = rooms.iter().enumerate().flat_map(|(number, room)| {
        (0..earlier_events(number)).map(move |nth| fill::line(room, nth))
    });
    let snapshots = fill::import(database, earlier).await?.snapshots;
    let host = start_host(database)?;

    let mut sockets_by_room = Vec::new();
    for room in &rooms {
        let seats = (0..CLIENTS_A_ROOM).map(|seat| client::connect(&host.url, room, seat));
        sockets_by_room.push(try_join_all(seats).await?);
    }

    let commands = bench.size(15).max(2);
    let start = Instant::now() + SECOND;
    let cpu_before = cpu_seconds(&host)?;
    let Played { sockets, mut waits } = play_all(sockets_by_room, start, commands).await?;

    waits.sort_by(f64::total_cmp);
    report.add(work, "acknowledgement, p50", "ms", percentile(&waits, 50));
    report.add(work, "acknowledgement, p99", "ms", percentile(&waits, 99));
    report.add(work, "tick overruns", "", host.metric("tick_overrun_total"));
    // Play lasts a second for each command.
    let load = 100.0 * (cpu_seconds(&host)? - cpu_before) / commands as f64;
    report.add(work, "CPU in play", LOAD, load);
    let megabytes = host.process.peak_memory() as f64 / 1e6;
    report.add(work, "peak memory", "MB", megabytes);

    if measures_dormancy {
        let load = dormant_load(bench, &host, sockets).await?;
        report.add(work, "CPU with every room Dormant", LOAD, load);
    }

    for (number, room) in rooms.iter().enumerate() {
        let expected = Board::after(earlier_events(number) + commands);
        ensure!(
            replay(snapshots.store(), room).await? == expected,
            "{room} lacks what was acknowledged"
        );
    }
    Ok(())
}

/// Every piece is on the board by then, and routine snapshots fall due during the run.
fn earlier_events(room: usize) -> u64 {
    200 + room as u64 * 7 % 300
}

fn start_host(database: &TestDatabase) -> Result<Served> {
    let program = std::env::current_exe()?.display().to_string();
    let binary = Binary::new(program.leak(), database.location())
        .with(HOST_VARIABLE, "1")
        .with("ROOMLOG_SECRET", SECRET);
    binary.get("projections run --until-idle");

    let arguments = "--room-dormant-after-ms 200 --keepalive-after-dormant-ms 0";
    Ok(Served::start(&binary, arguments))
}

/// The rooms' starts are spread evenly over one second.
async fn play_all(
    sockets_by_room: Vec<Vec<Socket>>,
    start: Instant,
    commands: u64,
) -> Result<Played> {
    let rooms = sockets_by_room.len() as u32;
    let mut tasks = Vec::new();
    for (number, sockets) in sockets_by_room.into_iter().enumerate() {
        let start = start + SECOND * number as u32 / rooms;
        let playing = client::play(sockets, start, earlier_events(number), commands);
        tasks.push(tokio::spawn(playing));
    }

    let mut all = Played::default();
    for played in try_join_all(tasks).await? {
        let played = played?;
        all.sockets.extend(played.sockets);
        all.waits.extend(played.waits);
    }
    Ok(all)
}

/// Over a whole period of the connections' pings.
async fn dormant_load(bench: &Bench, host: &Served, sockets: Vec<Socket>) -> Result<f64> {
    let rooms = sockets.len() / CLIENTS_A_ROOM;
    let mut clients = JoinSet::new();
    for mut socket in sockets {
        client::hide(&mut socket).await?;
        // Reading answers the pings.
        clients.spawn(async move { while let Some(Ok(_)) = socket.next().await {} });
    }
    let all_dormant = || host.metric(r#"rooms{liveness="dormant"}"#) == rooms as f64;
    wait_until("every room is Dormant", all_dormant);
    sleep(Duration::from_millis(bench.size(3000))).await;

    let window = Duration::from_millis(bench.size(30_000));
    let cpu_before = cpu_seconds(host)?;
    sleep(window).await;
    let load = 100.0 * (cpu_seconds(host)? - cpu_before) / window.as_secs_f64();

    ensure!(
        all_dormant() && clients.try_join_next().is_none(),
        "a room or a client was lost"
    );
    Ok(load)
}
