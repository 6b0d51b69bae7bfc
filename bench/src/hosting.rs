//! One `serve` process under many rooms' WebSocket clients.

mod client;

use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use test_support::{Binary, Served, wait_until};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until};
use workload::Board;

use self::client::{Played, SECOND};
use crate::bench::{Bench, HOST_VARIABLE};
use crate::fill::{self, Backend, Storage};
use crate::game::replay;
use crate::report::{RATE, Report, percentile};
use crate::socket::{SECRET, Socket};
use crate::{script, usage};

const CLIENTS_A_ROOM: u64 = 4;
const OLD_ROOMS: u64 = 40;
const LOAD: &str = "% of a core";

/// For the database, and for asking the host about itself.
const SPARE_FILES: u64 = 200;

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let (_, files) = rlimit::Resource::NOFILE.get()?;
    rlimit::increase_nofile_limit(files)?;
    let most_rooms = files.saturating_sub(SPARE_FILES) / CLIENTS_A_ROOM;
    ensure!(
        bench.size(bench.rooms) <= most_rooms,
        "the limit of {files} open files allows {most_rooms} rooms: raise it, or lower --rooms"
    );

    for nth in 1..=bench.runs {
        for backend in bench.backends() {
            let work = format!("host, {}", backend.name());
            let first = Trial {
                work: work.clone(),
                backend,
                rooms: bench.size(bench.rooms),
                measures_dormancy: nth == 1 && bench.step.is_none(),
                backlog: 0,
                flags: "",
                is_script: false,
            };
            let kept_up = step_up(bench, report, first, most_rooms).await?;
            report.add(&work, "rooms with no overrun", "", kept_up as f64);
        }
    }
    Ok(())
}

/// The same load on a host that has old records to seal all the while, and on one that leaves them.
pub async fn beside_sealing(bench: &Bench, report: &mut Report) -> Result<()> {
    rlimit::increase_nofile_limit(u64::MAX)?;
    for _ in 0..bench.runs {
        for backend in bench.backends() {
            for (name, flags) in [("not sealing", "--seal-after 1000y"), ("sealing", "")] {
                let trial = Trial {
                    work: format!("{name}, {}", backend.name()),
                    backend,
                    rooms: bench.size(1000),
                    measures_dormancy: false,
                    backlog: bench.size(200_000),
                    flags,
                    is_script: false,
                };
                run(bench, report, &trial).await?;
            }
        }
    }
    Ok(())
}

/// The same load, with the game as a script.
pub async fn of_script(bench: &Bench, report: &mut Report) -> Result<()> {
    rlimit::increase_nofile_limit(u64::MAX)?;
    for _ in 0..bench.runs {
        for backend in bench.backends() {
            let trial = Trial {
                work: format!("host of a script, {}", backend.name()),
                backend,
                rooms: bench.size(1000),
                measures_dormancy: false,
                backlog: 0,
                flags: "",
                is_script: true,
            };
            run(bench, report, &trial).await?;
        }
    }
    Ok(())
}

/// One host, on a new database.
struct Trial {
    work: String,
    backend: Backend,
    rooms: u64,
    measures_dormancy: bool,
    /// Old rows in rooms that nobody plays.
    backlog: u64,
    /// Of `serve`.
    flags: &'static str,
    is_script: bool,
}

/// Returns the most rooms with which no tick overran, or 0 if one did at the first trial.
async fn step_up(
    bench: &Bench,
    report: &mut Report,
    mut trial: Trial,
    most_rooms: u64,
) -> Result<u64> {
    let mut kept_up = 0;
    while run(bench, report, &trial).await? == 0.0 {
        kept_up = trial.rooms;
        let Some(step) = bench.step else {
            break;
        };
        if trial.rooms == most_rooms {
            let work = &trial.work;
            report.add(work, "stopped by the limit on open files", "", 1.0);
            break;
        }
        trial.rooms = most_rooms.min(trial.rooms + bench.size(step));
        trial.work = format!("host, {}, {} rooms", trial.backend.name(), trial.rooms);
    }
    Ok(kept_up)
}

/// Returns how many ticks overran.
async fn run(bench: &Bench, report: &mut Report, trial: &Trial) -> Result<f64> {
    let work = &trial.work;
    let database = &trial.backend.database().await;
    let rooms = fill::room_names(trial.rooms);
    let earlier = rooms.iter().enumerate().flat_map(|(number, room)| {
        (0..earlier_events(number)).map(move |nth| fill::line(room, nth))
    });
    let snapshots = fill::import(database, earlier).await?.snapshots;
    if trial.backlog > 0 {
        fill::seal(database, snapshots.store()).await?;
        let line = |nth| fill::line(&format!("old-{}", nth % OLD_ROOMS), nth / OLD_ROOMS);
        let lines = (0..trial.backlog).map(line).map(fill::with_command_id);
        fill::import_as(Storage::Rows, database, lines).await?;
    }
    let host = start_host(database.location(), trial)?;

    let mut sockets_by_room = Vec::new();
    for room in &rooms {
        let actors: Vec<_> = (0..CLIENTS_A_ROOM)
            .map(|seat| format!("{room}-{seat}"))
            .collect();
        let seats = actors
            .iter()
            .map(|actor| Socket::join(&host.url, room, actor));
        sockets_by_room.push(try_join_all(seats).await?);
    }

    let commands = bench.size(15).max(2);
    let start = Instant::now() + SECOND;
    let tasks = start_play(sockets_by_room, start, commands);
    sleep_until(start).await;
    let sealed_before = host.metric("sealed_records_total");
    let play = usage::during(host.process.0.id(), finish_play(tasks));
    let ((played, hosts_usage), own_usage) = usage::during(std::process::id(), play).await?;
    let Played { sockets, mut waits } = played;

    if trial.backlog > 0 {
        let sealed = host.metric("sealed_records_total") - sealed_before;
        let rate = sealed / start.elapsed().as_secs_f64();
        report.add(work, "sealed in play", RATE, rate);
    }
    waits.sort_by(f64::total_cmp);
    report.add(work, "acknowledgement, p50", "ms", percentile(&waits, 50));
    report.add(work, "acknowledgement, p99", "ms", percentile(&waits, 99));
    let overruns = host.metric("tick_overrun_total");
    report.add(work, "tick overruns", "", overruns);
    report.add(work, "CPU in play", LOAD, hosts_usage.percent_of_a_core());
    let own_load = own_usage.percent_of_a_core();
    report.add(work, "the clients' CPU in play", LOAD, own_load);
    let megabytes = host.process.peak_memory() as f64 / 1e6;
    report.add(work, "peak memory", "MB", megabytes);

    if trial.measures_dormancy {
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
    Ok(overruns)
}

/// Every piece is on the board by then, and routine snapshots fall due during the run.
fn earlier_events(room: usize) -> u64 {
    200 + room as u64 * 7 % 300
}

fn start_host(database: &str, trial: &Trial) -> Result<Served> {
    let rooms = trial.rooms;
    let program = std::env::current_exe()?.display().to_string();
    let mut binary = Binary::new(program.leak(), database)
        .with(HOST_VARIABLE, "host")
        .with("ROOMLOG_MAX_CLIENTS", rooms * CLIENTS_A_ROOM + SPARE_FILES)
        .with("ROOMLOG_SECRET", SECRET);
    if trial.is_script {
        binary = script::in_place_of_rust(binary, "game");
    }
    binary.get("projections run --until-idle");

    let arguments = "--room-dormant-after-ms 200 --keepalive-after-dormant-ms 0";
    Ok(Served::start(
        &binary,
        &format!("{arguments} {}", trial.flags),
    ))
}

/// The rooms' starts are spread evenly over one second.
fn start_play(
    sockets_by_room: Vec<Vec<Socket>>,
    start: Instant,
    commands: u64,
) -> Vec<JoinHandle<Result<Played>>> {
    let rooms = sockets_by_room.len() as u32;
    let mut tasks = Vec::new();
    for (number, sockets) in sockets_by_room.into_iter().enumerate() {
        let start = start + SECOND * number as u32 / rooms;
        let playing = client::play(sockets, start, earlier_events(number), commands);
        tasks.push(tokio::spawn(playing));
    }
    tasks
}

async fn finish_play(tasks: Vec<JoinHandle<Result<Played>>>) -> Result<Played> {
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
    let rooms = sockets.len() as u64 / CLIENTS_A_ROOM;
    let mut clients = JoinSet::new();
    for mut socket in sockets {
        socket.hide().await?;
        clients.spawn(socket.idle());
    }
    let all_dormant = || host.metric(r#"rooms{liveness="dormant"}"#) == rooms as f64;
    wait_until("every room is Dormant", all_dormant);
    sleep(Duration::from_millis(bench.size(3000))).await;

    let window = async {
        sleep(Duration::from_millis(bench.size(30_000))).await;
        Ok(())
    };
    let ((), used) = usage::during(host.process.0.id(), window).await?;

    ensure!(
        all_dormant() && clients.try_join_next().is_none(),
        "a room or a client was lost"
    );
    Ok(used.percent_of_a_core())
}
