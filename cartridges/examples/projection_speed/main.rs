//! Measures the projection worker on an empty database.
//!
//!     cargo run --release --example projection_speed -- DATABASE [rebuild|latency|total|pass|undo]…

mod undo;

use std::io::Cursor;
use std::time::{Duration, Instant};

use roomlog::serde_json::json;
use roomlog::{DemoSize, Origin, Store, Writer};
use roomlog_cartridges::document::{Document, Event};
use roomlog_cartridges::route::Race;
use roomlog_cartridges::tabletop::{Tabletop, write_campaigns};
use roomlog_core::Cartridges;
use roomlog_event_store::{Until, Worker, WorkerOptions, import, run_worker};
use roomlog_projections::{Activity, Actors, Definition, Projections, Projector};
use roomlog_sdk::cartridge;
use roomlog_snapshotter::Snapshots;
use tokio::task::JoinSet;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The time between one room's commits.
const COMMIT_PERIOD: Duration = Duration::from_millis(100);

#[derive(Clone)]
struct Bench {
    store: Store,
    cartridges: Cartridges,
    projections: Projections,
}

#[tokio::main]
async fn main() -> Outcome {
    let mut arguments = std::env::args().skip(1);
    let database = arguments.next().ok_or("name an empty database")?;
    let store = Store::open(&database).await?;
    let projections = Projections::new(&store, [Definition::of::<Activity>()?])?;
    let cartridges = Cartridges::default()
        .with(cartridge::<Document>()?)?
        .with(cartridge::<Race>()?)?
        .with(cartridge::<Tabletop>()?)?;
    let bench = Bench {
        store,
        cartridges,
        projections,
    };

    for name in arguments {
        match name.as_str() {
            "rebuild" => bench.rebuild().await?,
            "latency" => bench.latency("activity").await?,
            "total" => bench.with_totals()?.latency("actors").await?,
            "undo" => bench.undo().await?,
            "pass" => bench.pass().await?,
            _ => return Err(format!("there is no measurement named {name}").into()),
        }
    }
    Ok(())
}

fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort_unstable();
    times[(times.len() * percent).div_ceil(100) - 1]
}

fn set(number: u64) -> [Event; 1] {
    [Event::Set {
        key: format!("k{}", number % 50),
        value: json!(number).into(),
    }]
}

impl Bench {
    /// With `actors` too.
    fn with_totals(&self) -> Outcome<Self> {
        Ok(Self {
            projections: Projections::new(&self.store, [Definition::totals::<Actors>()?])?,
            ..self.clone()
        })
    }

    fn worker(&self) -> Projector {
        Projector::new(
            &self.projections,
            &self.cartridges,
            WorkerOptions::default(),
        )
    }

    async fn run(&self, worker: &mut Projector, until: Until) -> Outcome {
        let options = WorkerOptions::default();
        run_worker(self.store.feed(), worker, options, until, &|_| {}).await?;
        Ok(())
    }

    async fn catch_up(&self) -> Outcome {
        self.run(&mut self.worker(), Until::Idle).await
    }

    /// Rebuilding `activity`, against loading the same rooms by replay, one after another.
    async fn rebuild(&self) -> Outcome {
        let size = DemoSize {
            rooms: 40,
            events: 5000,
            seed: 1,
        };
        let mut history = Vec::new();
        write_campaigns(size, &mut history)?;
        let imported = import(&self.store, &self.cartridges, Cursor::new(history)).await?;
        self.catch_up().await?;

        let snapshots = Snapshots::new(&self.store, self.cartridges.clone());
        let mut replays = Vec::new();
        let mut rebuilds = Vec::new();
        for _ in 0..3 {
            let started = Instant::now();
            for head in self.store.rooms().by_name("", usize::MAX).await? {
                snapshots.replay(&head, head.at, &|_| {}).await?;
            }
            replays.push(started.elapsed());

            let started = Instant::now();
            self.projections.rebuild("activity").await?;
            self.catch_up().await?;
            rebuilds.push(started.elapsed());
        }

        let events = imported.events as f64;
        let replay = events / percentile(&mut replays, 50).as_secs_f64();
        let rebuild = events / percentile(&mut rebuilds, 50).as_secs_f64();
        let ratio = rebuild / replay;
        println!(
            "replay {replay:.0} events/s, rebuild {rebuild:.0} events/s: \
             {ratio:.2} of replay (target 0.5)"
        );
        Ok(())
    }

    /// 100 rooms commit ten times a second each. For every tenth commit, a reader waits for its
    /// row.
    async fn latency(&self, name: &'static str) -> Outcome {
        const ROOMS: u32 = 100;
        const COMMITS: u64 = 60;

        let mut worker = self.worker();
        let mut writers = Vec::new();
        for room in 0..ROOMS {
            writers.push(Writer::<Document>::open(&self.store, &format!("{name}-{room}")).await?);
        }
        worker.step(&|_| {}).await?;

        let started = tokio::time::Instant::now();
        let mut rooms = JoinSet::new();
        for (room, writer) in (0..).zip(writers) {
            let start = started + COMMIT_PERIOD * room / ROOMS;
            rooms.spawn(self.clone().play(name, writer, start, COMMITS, room.into()));
        }
        let mut waits = Vec::new();
        tokio::select! {
            ended = self.run(&mut worker, Until::Dropped) => ended?,
            played = rooms.join_all() => {
                for room_waits in played {
                    waits.extend(room_waits?);
                }
            }
        }

        let rate = f64::from(ROOMS) * COMMITS as f64 / started.elapsed().as_secs_f64();
        let p50 = percentile(&mut waits, 50);
        let p99 = percentile(&mut waits, 99);
        println!(
            "commit to visible in {name} at {rate:.0} commits/s: p50 {p50:.1?}, p99 {p99:.1?}"
        );
        Ok(worker.leave().await?)
    }

    /// Returns the readers' waits.
    async fn play(
        self,
        name: &'static str,
        mut writer: Writer<Document>,
        start: tokio::time::Instant,
        commits: u64,
        phase: u64,
    ) -> Outcome<Vec<Duration>> {
        let mut pace = tokio::time::interval_at(start, COMMIT_PERIOD);
        let mut readers = JoinSet::new();
        for number in 0..commits {
            pace.tick().await;
            let id = format!("c{number}");
            let origin = Origin::new(&format!("player-{}", phase % 50), self.store.now());
            let at = writer.commit(&id, &origin, &set(number)).await?.at;
            let committed = Instant::now();

            if (number + phase).is_multiple_of(10) {
                let projections = self.projections.clone();
                let room = writer.head().room.clone();
                readers.spawn(async move {
                    let patience = Duration::from_secs(10);
                    let visible = projections.wait_for(name, &room.name, at, patience).await;
                    visible.map(|()| committed.elapsed())
                });
            }
        }

        let mut waits = Vec::new();
        for wait in readers.join_all().await {
            waits.push(wait?);
        }
        Ok(waits)
    }

    /// One step of the worker after one room changed, among 500 rooms and then 50,000.
    async fn pass(&self) -> Outcome {
        const EVENT: &str = r#""cartridge":"document","type":"Set","data":{"key":"k","value":1}"#;

        for rooms in [500, 50_000] {
            let mut history = String::new();
            for room in 0..rooms {
                history += &format!("{{\"room\":\"r{room}\",{EVENT}}}\n");
            }
            import(&self.store, &self.cartridges, Cursor::new(history)).await?;
            self.catch_up().await?;

            let mut worker = self.worker();
            let mut writer = Writer::<Document>::open(&self.store, "r0").await?;
            let mut times = Vec::new();
            for number in 0..200 {
                let id = format!("{rooms}-{number}");
                let origin = Origin::new("ann", self.store.now());
                writer.commit(&id, &origin, &set(number)).await?;

                let started = Instant::now();
                worker.step(&|_| {}).await?;
                times.push(started.elapsed());

                self.projections
                    .wait_for("activity", "r0", writer.head().at, Duration::ZERO)
                    .await?;
            }

            let median = percentile(&mut times, 50);
            println!("a pass with one changed room among {rooms}: median {median:.2?}");
            worker.leave().await?;
        }
        Ok(())
    }
}
