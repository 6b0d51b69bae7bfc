//! The processes: each has a host and both workers, as `serve` does.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use roomlog::Store;
use roomlog_event_store::{Until, Worker, WorkerOptions};
use roomlog_projections::{Activity, Definition, Projections, Projector, RoomSummaries};
use roomlog_room_host::{Host, HostOptions, Peers};
use roomlog_snapshotter::{Pregenerator, Snapshots};
use tokio::time::Instant;

use crate::database::Link;
use crate::game::Build;
use crate::world::World;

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
        (0..PROCESSES).for_each(|number| cluster.launch(format!("host-{number}"), Build::Old));
        cluster
    }

    pub fn processes(&self) -> Vec<Process> {
        self.running
            .lock()
            .expect("there is one thread")
            .values()
            .cloned()
            .collect()
    }

    pub fn at(&self, address: &str) -> Option<Process> {
        self.running
            .lock()
            .expect("there is one thread")
            .get(address)
            .cloned()
    }

    /// Ends a process at once. Its tasks linger, but none reaches the database or a client.
    pub fn kill(&self, process: &Process) {
        self.running
            .lock()
            .expect("there is one thread")
            .remove(&process.link.name);
        process.link.died.cancel();
        let host = process.host.clone();
        tokio::spawn(async move { host.drain().await });
    }

    /// Starts a process, a little later.
    pub fn launch(&self, address: String, build: Build) {
        let (cluster, link) = (self.clone(), Link::new(&self.world, &address, true));
        tokio::spawn(async move {
            let store = loop {
                cluster.world.pause(0..300).await;
                if let Ok(store) = link.store().await {
                    break store;
                }
            };
            let snapshots = Snapshots::new(&store, build.cartridges());
            let host = Host::start(&snapshots, options(), &address, cluster.clone());
            let process = Process {
                link: link.clone(),
                build,
                host,
            };
            cluster
                .running
                .lock()
                .expect("there is one thread")
                .insert(link.name.clone(), process);
            let projector = work(
                &store,
                Projector::new(&read_models(&store), &build.cartridges(), PACE),
            );
            let workers = async {
                tokio::join!(biased; projector, work(&store, Pregenerator::new(&snapshots, PACE)))
            };
            link.died.run_until_cancelled(workers).await;
        });
    }

    pub async fn stop(&self) {
        for process in self.processes() {
            process.host.drain().await;
            self.kill(&process);
        }
    }
}

/// Unlike a server's, it rests after each step, so that workers fall behind and overlap with faults.
struct Resting<W>(W);

impl<W: Worker> Worker for Resting<W> {
    async fn step(
        &mut self,
        progress: roomlog_event_store::Progress<'_>,
    ) -> Result<roomlog_event_store::Step, roomlog::Error> {
        tokio::time::sleep(PACE.poll).await;
        self.0.step(progress).await
    }

    async fn leave(&mut self) -> Result<(), roomlog::Error> {
        self.0.leave().await
    }
}

async fn work(store: &Store, worker: impl Worker) {
    roomlog_event_store::run_worker(
        store.feed(),
        &mut Resting(worker),
        PACE,
        Until::Dropped,
        &|_| {},
    )
    .await
    .expect("a worker rides out every fault");
}

fn options() -> HostOptions {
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
        let serving = |process: Process| {
            process.link.returns_at() <= Instant::now() && !process.host.is_draining()
        };
        let unheard = !self.world.is_calm() && self.world.pick(0..5) == 0;
        if unheard {
            self.world
                .note("hosts wrongly taken for dead", format_args!("{address}"));
        }
        std::future::ready(!unheard && self.at(address).is_some_and(serving)).boxed()
    }
}
