//! Two hosts and two standalone workers on one database, each with its own way to it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use roomlog_event_store::StoreOptions;
use roomlog_event_store::db::sql;
use test_support::{Proxy, Running};

use super::database::{Backend, Database};
use crate::support::*;

/// Short enough that a fault outlasts them.
const SETTINGS: [(&str, &str); 15] = [
    ("ROOMLOG_DB_TIMEOUT", "1s"),
    ("ROOMLOG_LEASE", "1s"),
    ("ROOMLOG_POLL", "200ms"),
    ("ROOMLOG_CONNECTIONS", "4"),
    ("ROOMLOG_RECHECK_INTERVAL_MS", "300"),
    ("ROOMLOG_UPKEEP_INTERVAL_MS", "500"),
    ("ROOMLOG_ROOM_DORMANT_AFTER_MS", "400"),
    ("ROOMLOG_HYDRATION_FIRST_BACKOFF_MS", "20"),
    ("ROOMLOG_HYDRATION_LONGEST_BACKOFF_MS", "200"),
    ("ROOMLOG_HYDRATION_ABSORPTION_MS", "200"),
    ("ROOMLOG_CHECKOUT_DEBOUNCE_MS", "0"),
    ("ROOMLOG_CHECKOUTS_A_MINUTE", "10000"),
    ("ROOMLOG_SNAPSHOT_EVERY", "10"),
    ("ROOMLOG_SEAL_AFTER", "0s"),
    ("ROOMLOG_REQUESTS_A_SECOND", "100000"),
];

/// Those whose names begin so have timers, and a script for their rules.
pub const TIMED: &str = "timed";

pub const ROOMS: [&str; 6] = [
    "plain-0", "timed-0", "plain-1", "timed-1", "plain-2", "timed-2",
];

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/serve/chaos/timed.js");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Process {
    FirstHost,
    SecondHost,
    Projector,
    Pregenerator,
}

pub const PROCESSES: [Process; 4] = [
    Process::FirstHost,
    Process::SecondHost,
    Process::Projector,
    Process::Pregenerator,
];

/// How clients reach the hosts. A proxy stands before each, so that its address outlasts it and is
/// never a stranger's.
#[derive(Clone)]
pub struct Entrance {
    pub doors: Arc<[Proxy; 2]>,
    pub token: String,
}

pub struct Cluster {
    running: [Option<Running>; 4],
    entrance: Entrance,
    /// Each process's way to PostgreSQL.
    links: [Proxy; 4],
    pub database: Database,
}

pub fn url(door: &Proxy) -> String {
    format!("http://{}", door.address())
}

fn binary(database: &str) -> Binary {
    let binary = match std::env::var("ROOMLOG_CHAOS_BINARY") {
        Ok(program) => Binary::new(program.leak(), database).with("ROOMLOG_SECRET", SECRET),
        Err(_) => stock(database),
    };
    binary.with("ROOMLOG_RULES", SCRIPT)
}

impl Cluster {
    pub fn start(backend: Backend) -> Self {
        let database = Database::start(backend);
        let entrance = Entrance {
            doors: Arc::new([(); 2].map(|()| Proxy::start(None))),
            token: token(&binary(database.location()), "gm", "gm", ""),
        };
        let mut cluster = Self {
            running: Default::default(),
            entrance,
            links: PROCESSES.map(|_| Proxy::start(database.address())),
            database,
        };

        cluster.create_rooms();
        for process in PROCESSES {
            cluster.launch(process);
        }
        cluster
    }

    fn create_rooms(&self) {
        let roomlog = self.roomlog();
        if self.database.backend == Backend::Citus {
            roomlog.get("distribute --partitions 4");
        }
        roomlog.get("snapshots schedule --release next --all --partitions 4");

        let founder = Served::start(&roomlog, "--log warn");
        for room in ROOMS {
            let cartridge = if room.starts_with(TIMED) {
                TIMED
            } else {
                "document"
            };
            founder.create(room, cartridge, &self.entrance.token);
        }
    }

    pub fn entrance(&self) -> Entrance {
        self.entrance.clone()
    }

    pub fn link(&self, process: Process) -> &Proxy {
        &self.links[process as usize]
    }

    /// Sends new connections to where the database now is. Those that are open stay as they are.
    pub fn move_address(&self) {
        for link in &self.links {
            link.point_at(self.database.address());
        }
    }

    /// The binary with the default timeout, and no proxy in its way.
    pub fn roomlog(&self) -> Binary {
        binary(self.database.location())
            .with("ROOMLOG_LEASE", "2s")
            .with("ROOMLOG_POLL", "200ms")
    }

    pub fn log(&self, process: Process) -> String {
        std::fs::read_to_string(self.log_file(process)).unwrap_or_default()
    }

    fn log_file(&self, process: Process) -> PathBuf {
        self.database.files.scratch().join(format!("{process:?}"))
    }

    pub fn signal(&self, process: Process, signal: &str) {
        self.running[process as usize]
            .as_ref()
            .expect("it was launched")
            .signal(signal);
    }

    /// Signals a process to end. New clients no longer reach it.
    pub fn stop(&self, process: Process, signal: &str) {
        if let Some(door) = self.entrance.doors.get(process as usize) {
            door.point_at(None);
        }
        self.signal(process, signal);
    }

    pub fn wait_for_end(&mut self, process: Process) {
        let stopping = self.running[process as usize].take();
        let mut stopping = stopping.expect("it was launched");
        wait_until("the process ended", || has_ended(&mut stopping));
    }

    /// Returns once the process is at work. One that cannot open the database in time ends, and is
    /// started again.
    pub fn launch(&mut self, process: Process) {
        let logging = format!("exec 2>>'{}'", self.log_file(process).display());
        let mut binary = binary(&self.database.location_through(self.link(process))).after(logging);
        for (variable, value) in SETTINGS {
            binary = binary.with(variable, value);
        }

        wait_until("the process started", || {
            let started = match process {
                Process::Projector => self.once_at_work(binary.start("projections run")),
                Process::Pregenerator => self.once_at_work(binary.start("snapshots work")),
                Process::FirstHost | Process::SecondHost => self.start_host(&binary, process),
            };
            self.running[process as usize] = started;
            self.running[process as usize].is_some()
        });
    }

    fn start_host(&self, binary: &Binary, process: Process) -> Option<Running> {
        let door = &self.entrance.doors[process as usize];
        let host = Served::try_start(binary, &format!("--advertise {}", url(door)))?;
        let address = host.url.trim_start_matches("http://").parse().unwrap();
        door.point_at(Some(address));
        Some(host.process)
    }

    /// None if it ends first.
    #[tokio::main(flavor = "current_thread")]
    async fn once_at_work(&self, mut worker: Running) -> Option<Running> {
        let options = StoreOptions {
            read_only: true,
            ..Default::default()
        };
        let store = roomlog::Store::open_with(self.database.location(), &options)
            .await
            .ok()?;

        let owner = format!("{}-%", worker.0.id());
        let mut has_joined = false;
        while !has_joined && !has_ended(&mut worker) {
            tokio::time::sleep(Duration::from_millis(20)).await;
            let jobs =
                sql("SELECT job FROM roomlog_workers WHERE owner LIKE $1").bind(owner.as_str());
            has_joined = matches!(store.db().read_first::<(String,)>(jobs).await, Ok(Some(_)));
        }
        store.close().await;
        has_joined.then_some(worker)
    }

    /// No fault is a reason for a process to end by itself, or to panic.
    pub fn assert_running(&mut self) {
        for process in PROCESSES {
            let running = self.running[process as usize].as_mut();
            assert!(
                !has_ended(running.expect("it was launched")),
                "{process:?} ended"
            );
            assert!(
                !self.log(process).contains("panicked"),
                "{process:?} panicked"
            );
        }
    }
}

fn has_ended(process: &mut Running) -> bool {
    process.0.try_wait().unwrap().is_some()
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        for process in PROCESSES {
            let log = self.log(process);
            let lines: Vec<_> = log.lines().collect();
            let last = &lines[lines.len().saturating_sub(20)..];
            eprintln!("The end of {process:?}'s log:\n{}\n", last.join("\n"));
        }
    }
}
