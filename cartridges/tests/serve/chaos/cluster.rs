//! Two hosts and two standalone workers on one database, each with its own way to it.

use std::sync::Arc;

use roomlog_event_store::StoreOptions;
use roomlog_event_store::db::sql;
use test_support::{OwnPostgres, Proxy, Running};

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

pub const ROOMS: [&str; 6] = ["r0", "r1", "r2", "r3", "r4", "r5"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Sqlite,
    Postgres,
}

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
    /// For each process, on PostgreSQL.
    links: Vec<Proxy>,
    postgres: Option<OwnPostgres>,
    files: TestDatabase,
}

pub fn url(door: &Proxy) -> String {
    format!("http://{}", door.address())
}

fn binary(database: &str) -> Binary {
    match std::env::var("ROOMLOG_CHAOS_BINARY") {
        Ok(program) => Binary::new(program.leak(), database).with("ROOMLOG_SECRET", SECRET),
        Err(_) => stock(database),
    }
}

impl Cluster {
    pub fn start(backend: Backend) -> Self {
        let (files, postgres) = (
            TestDatabase::sqlite(),
            (backend == Backend::Postgres).then(|| OwnPostgres::start_with("")),
        );
        let links = postgres
            .iter()
            .flat_map(|server| PROCESSES.map(|_| Proxy::start(Some(server.address()))))
            .collect();
        let token = token(&binary(files.location()), "gm", "gm", "");
        let entrance = Entrance {
            doors: Arc::new([(); 2].map(|()| Proxy::start(None))),
            token,
        };
        let mut cluster = Self {
            running: Default::default(),
            entrance,
            links,
            postgres,
            files,
        };

        cluster
            .roomlog()
            .get("snapshots schedule --release next --all --partitions 4");
        let founder = Served::start(&cluster.roomlog(), "--log warn");
        ROOMS
            .iter()
            .for_each(|room| founder.create(room, "document", &cluster.entrance.token));
        drop(founder);
        PROCESSES
            .into_iter()
            .for_each(|process| cluster.launch(process));
        cluster
    }

    pub fn entrance(&self) -> Entrance {
        self.entrance.clone()
    }

    pub fn postgres(&self) -> &OwnPostgres {
        self.postgres.as_ref().expect("it is on PostgreSQL")
    }

    pub fn link(&self, process: Process) -> &Proxy {
        &self.links[process as usize]
    }

    pub fn database(&self) -> &str {
        self.postgres
            .as_ref()
            .map_or(self.files.location(), OwnPostgres::url)
    }

    /// The binary with the default timeout, and no proxy in its way.
    pub fn roomlog(&self) -> Binary {
        binary(self.database())
            .with("ROOMLOG_LEASE", "2s")
            .with("ROOMLOG_POLL", "200ms")
    }

    pub fn log(&self, process: Process) -> String {
        std::fs::read_to_string(self.files.scratch().join(format!("{process:?}")))
            .unwrap_or_default()
    }

    pub fn signal(&self, process: Process, signal: &str) {
        self.running[process as usize]
            .as_ref()
            .expect("it was launched")
            .signal(signal);
    }

    /// Signals a process and waits for it to end.
    pub fn stop(&mut self, process: Process, signal: &str) {
        self.entrance
            .doors
            .get(process as usize)
            .inspect(|door| door.point_at(None));
        self.signal(process, signal);
        let mut stopping = self.running[process as usize]
            .take()
            .expect("it was launched");
        wait_until("the process ended", || {
            stopping.0.try_wait().unwrap().is_some()
        });
    }

    /// Returns once the process is at work. One that cannot open the database in time ends, and is
    /// started again.
    pub fn launch(&mut self, process: Process) {
        let database = self
            .postgres
            .as_ref()
            .map(|server| server.url_through(self.link(process)));
        let binary = binary(database.as_deref().unwrap_or(self.database())).after(format!(
            "exec 2>>'{}/{process:?}'",
            self.files.scratch().display()
        ));
        let binary = SETTINGS.iter().fold(binary, |binary, (variable, value)| {
            binary.with(variable, value)
        });
        wait_until("the process started", || {
            self.running[process as usize] = match process {
                Process::Projector => self.once_at_work(binary.start("projections run")),
                Process::Pregenerator => self.once_at_work(binary.start("snapshots work")),
                Process::FirstHost | Process::SecondHost => {
                    let door = &self.entrance.doors[process as usize];
                    Served::try_start(&binary, &format!("--advertise {}", url(door))).map(|host| {
                        door.point_at(Some(
                            host.url.trim_start_matches("http://").parse().unwrap(),
                        ));
                        host.process
                    })
                }
            };
            self.running[process as usize].is_some()
        });
    }

    fn once_at_work(&self, mut worker: Running) -> Option<Running> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let options = StoreOptions {
            read_only: true,
            ..Default::default()
        };
        let store = runtime
            .block_on(roomlog::Store::open_with(self.database(), &options))
            .unwrap();
        let (owner, mut ended) = (format!("{}-%", worker.0.id()), false);
        wait_until("the worker joined its crew", || {
            let joined =
                sql("SELECT job FROM roomlog_workers WHERE owner LIKE $1").bind(owner.as_str());
            ended = worker.0.try_wait().unwrap().is_some();
            ended
                || runtime
                    .block_on(store.db().read_first::<(String,)>(joined))
                    .unwrap()
                    .is_some()
        });
        runtime.block_on(store.close());
        (!ended).then_some(worker)
    }

    /// No fault is a reason for a process to end by itself, or to panic.
    pub fn assert_running(&mut self) {
        for process in PROCESSES {
            let ended = self.running[process as usize]
                .as_mut()
                .expect("it was launched")
                .0
                .try_wait()
                .unwrap();
            assert_eq!(ended, None, "{process:?} ended");
            assert!(
                !self.log(process).contains("panicked"),
                "{process:?} panicked"
            );
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for process in PROCESSES.into_iter().filter(|_| std::thread::panicking()) {
            let log = self.log(process);
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "The end of {process:?}'s log:\n{}\n",
                lines[lines.len().saturating_sub(20)..].join("\n")
            );
        }
    }
}
