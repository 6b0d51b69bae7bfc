//! One run of a host on a new database: its rooms are filled, joined, played and checked.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use roomlog::Store;
use roomlog_snapshotter::Snapshots;
use test_support::{Binary, Served, TestDatabase, wait_until};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until};
use workload::Board;

use super::client::{self, Played, SECOND};
use crate::bench::{Bench, HOST_VARIABLE};
use crate::fill::{self, Backend, Storage};
use crate::game::replay;
use crate::report::{RATE, Report, percentile};
use crate::socket::{SECRET, Socket};
use crate::{script, usage};

pub const CLIENTS_A_ROOM: u64 = 4;

/// For the database, and for asking the host about itself.
pub const SPARE_FILES: u64 = 200;

/// They come one a second.
const COMMANDS_A_ROOM: u64 = 15;

/// The rooms that hold a backlog.
const OLD_ROOMS: u64 = 40;

const LOAD: &str = "% of a core";

pub struct Trial {
    pub work: String,
    pub backend: Backend,
    pub rooms: u64,
    pub measures_dormancy: bool,
    /// Old rows in rooms that nobody plays.
    pub backlog: u64,
    /// Of `serve`.
    pub flags: &'static str,
    pub is_script: bool,
}

impl Trial {
    pub fn new(work: String, backend: Backend, rooms: u64) -> Self {
        Self {
            work,
            backend,
            rooms,
            measures_dormancy: false,
            backlog: 0,
            flags: "",
            is_script: false,
        }
    }

    /// Returns how many ticks overran.
    pub async fn run(&self, bench: &Bench, report: &mut Report) -> Result<f64> {
        let work = &self.work;
        let database = &self.backend.database().await;
        let rooms = fill::room_names(self.rooms);
        let snapshots = self.fill(database, &rooms).await?;
        let host = start_host(database.location(), self)?;
        let sockets_by_room = join(&host, &rooms).await?;

        let commands = bench.size(COMMANDS_A_ROOM).max(2);
        let start = Instant::now() + SECOND;
        let tasks = start_play(sockets_by_room, start, commands);
        sleep_until(start).await;
        let sealed_before = host.metric("sealed_records_total");
        let play = usage::during(host.process.0.id(), finish_play(tasks));
        let ((played, hosts_usage), own_usage) = usage::during(std::process::id(), play).await?;
        let Played { sockets, mut waits } = played;

        if self.backlog > 0 {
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

        if self.measures_dormancy {
            let load = dormant_load(bench, &host, sockets).await?;
            report.add(work, "CPU with every room Dormant", LOAD, load);
        }

        check_stored(snapshots.store(), &rooms, commands).await?;
        Ok(overruns)
    }

    async fn fill(&self, database: &TestDatabase, rooms: &[String]) -> Result<Snapshots> {
        let earlier = rooms.iter().enumerate().flat_map(|(number, room)| {
            (0..earlier_events(number)).map(move |nth| fill::line(room, nth))
        });
        let snapshots = fill::import(database, earlier).await?.snapshots;
        if self.backlog > 0 {
            fill::seal(database, snapshots.store()).await?;
            let line = |nth| fill::line(&format!("old-{}", nth % OLD_ROOMS), nth / OLD_ROOMS);
            let lines = (0..self.backlog).map(line).map(fill::with_command_id);
            fill::import_as(Storage::Rows, database, lines).await?;
        }
        Ok(snapshots)
    }
}

/// Returns each room's sockets.
async fn join(host: &Served, rooms: &[String]) -> Result<Vec<Vec<Socket>>> {
    let mut sockets_by_room = Vec::new();
    for room in rooms {
        let actors: Vec<_> = (0..CLIENTS_A_ROOM)
            .map(|seat| format!("{room}-{seat}"))
            .collect();
        let seats = actors
            .iter()
            .map(|actor| Socket::join(&host.url, room, actor));
        sockets_by_room.push(try_join_all(seats).await?);
    }
    Ok(sockets_by_room)
}

async fn check_stored(store: &Store, rooms: &[String], commands: u64) -> Result<()> {
    for (number, room) in rooms.iter().enumerate() {
        let expected = Board::after(earlier_events(number) + commands);
        ensure!(
            replay(store, room).await? == expected,
            "{room} lacks what was acknowledged"
        );
    }
    Ok(())
}

/// How many events a room has before play. They put every piece on the board, and differ from room
/// to room so that routine snapshots fall due during the run.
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

/// The host's CPU once every room is Dormant, over a whole period of the connections' pings.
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
