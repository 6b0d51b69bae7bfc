//! The processes: each has a host, a projector and a pre-generator.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use roomlog::{Error, Store};
use roomlog_event_store::{Progress, Step, Until, Worker, WorkerOptions, run_worker};
use roomlog_projections::{Activity, Definition, Projections, Projector, RoomSummaries};
use roomlog_room_host::{Host, HostOptions, Peers};
use roomlog_snapshotter::{Pregenerator, Snapshots};
use tokio::time::Instant;

use crate::database::Link;
use crate::game::Build;
use crate::world::{World, lock};

const PROCESSES: usize = 2;
pub const PACE: WorkerOptions = WorkerOptions {
    lease: Duration::from_millis(1500),
    poll: Duration::from_millis(500),
};

#[derive(Clone)]
pub struct Process {
    pub link: Link,
    pub build: Build,
    pub host: Host,
}

impl Process {
    fn is_serving(&self) -> bool {
        self.link.returns_at() <= Instant::now() && !self.host.is_draining()
    }
}

#[derive(Clone)]
pub struct Cluster {
    world: Arc<World>,
    /// By address.
    running: Arc<Mutex<BTreeMap<Arc<str>, Process>>>,
}

pub fn read_models(store: &Store) -> Projections {
    let definitions = [
        Definition::of::<Activity>(),
        Definition::of::<RoomSummaries>(),
    ];
    Projections::new(store, definitions.into_iter().flatten())
        .expect("the stock projections are sound")
}

impl Cluster {
    pub fn start(world: &Arc<World>) -> Self {
        let cluster = Self {
            world: world.clone(),
            running: Arc::default(),
        };
        for number in 0..PROCESSES {
            cluster.launch(&format!("host-{number}"), Build::Old);
        }
        cluster
    }

    pub fn processes(&self) -> Vec<Process> {
        lock(&self.running).values().cloned().collect()
    }

    pub fn at(&self, address: &str) -> Option<Process> {
        lock(&self.running).get(address).cloned()
    }

    /// Ends a process at once. Its tasks linger, but none reaches the database or a client.
    pub fn kill(&self, process: &Process) {
        lock(&self.running).remove(&process.link.name);
        process.link.died.cancel();
        let host = process.host.clone();
        tokio::spawn(async move { host.drain().await });
    }

    /// Starts a process, a little later.
    pub fn launch(&self, address: &str, build: Build) {
        let link = Link::faulty(&self.world, address);
        tokio::spawn(self.clone().run_process(link, build));
    }

    async fn run_process(self, link: Link, build: Build) {
        let store = loop {
            self.world.pause(0..300).await;
            if let Ok(store) = link.store().await {
                break store;
            }
        };

        let snapshots = Snapshots::new(&store, build.cartridges());
        let host = Host::start(&snapshots, host_options(), &link.name, self.clone());
        let process = Process {
            link: link.clone(),
            build,
            host,
        };
        lock(&self.running).insert(link.name.clone(), process);

        let projector = Projector::new(&read_models(&store), &build.cartridges(), PACE);
        let pregenerator = Pregenerator::new(&snapshots, PACE);
        let workers =
            async { tokio::join!(biased; work(&store, projector), work(&store, pregenerator)) };
        link.died.run_until_cancelled(workers).await;
    }

    pub async fn stop(&self) {
        for process in self.processes() {
            process.host.drain().await;
            self.kill(&process);
        }
    }
}

/// Unlike a server's, it rests after each step, so that workers fall behind and overlap with
/// faults.
struct Resting<W>(W);

impl<W: Worker> Worker for Resting<W> {
    async fn step(&mut self, progress: Progress<'_>) -> Result<Step, Error> {
        tokio::time::sleep(PACE.poll).await;
        self.0.step(progress).await
    }

    async fn leave(&mut self) -> Result<(), Error> {
        self.0.leave().await
    }
}

async fn work(store: &Store, worker: impl Worker) {
    let mut worker = Resting(worker);
    run_worker(store.feed(), &mut worker, PACE, Until::Dropped, &|_| {})
        .await
        .expect("a worker rides out every fault");
}

fn host_options() -> HostOptions {
    let milliseconds = Duration::from_millis;
    HostOptions {
        dormant_after: milliseconds(400),
        upkeep_interval: milliseconds(2000),
        recheck_interval: milliseconds(1000),
        checkout_debounce: milliseconds(10),
        hydration_first_backoff: milliseconds(20),
        hydration_deadline: milliseconds(2000),
        hydration_absorption: milliseconds(300),
        snapshot_every: 5,
        ..HostOptions::default()
    }
}

impl Peers for Cluster {
    fn answers<'a>(&'a self, address: &'a str) -> BoxFuture<'a, bool> {
        let unheard = !self.world.is_calm() && self.world.pick(0..5) == 0;
        if unheard {
            self.world
                .note("hosts wrongly taken for dead", format_args!("{address}"));
            return std::future::ready(false).boxed();
        }

        let serving = self.at(address).is_some_and(|process| process.is_serving());
        std::future::ready(serving).boxed()
    }
}
