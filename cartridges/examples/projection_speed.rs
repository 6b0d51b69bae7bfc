//! Measures the projection worker on an empty database.
//!
//!     cargo run --release --example projection_speed -- DATABASE [rebuild|latency|pass]…

use std::io::Cursor;
use std::time::{Duration, Instant};

use roomlog::{DemoSize, Origin, Store, Writer};
use roomlog_cartridges::document::{Document, Event};
use roomlog_cartridges::tabletop::{Tabletop, write_campaigns};
use roomlog_core::Cartridges;
use roomlog_event_store::{Until, Worker, WorkerOptions, import};
use roomlog_projections::{Activity, Definition, Projections, Projector};
use roomlog_snapshotter::Snapshots;
use tokio::task::JoinSet;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Clone)]
struct Bench {
    store: Store,
    cartridges: Cartridges,
    projections: Projections,
}

#[tokio::main]
async fn main() -> Outcome {
    let mut arguments = std::env::args().skip(1);
    let store = Store::open(&arguments.next().ok_or("name an empty database")?).await?;
    let projections = Projections::new(&store, [Definition::of::<Activity>()?])?;
    let bench = Bench {
        cartridges: Cartridges::default()
            .with(roomlog_sdk::cartridge::<Document>()?)?
            .with(roomlog_sdk::cartridge::<Tabletop>()?)?,
        projections,
        store,
    };
    for name in arguments {
        match name.as_str() {
            "rebuild" => bench.rebuild().await?,
            "latency" => bench.latency().await?,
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
        value: roomlog::serde_json::json!(number).into(),
    }]
}

impl Bench {
    fn worker(&self) -> Projector {
        Projector::new(
            &self.projections,
            &self.cartridges,
            WorkerOptions::default(),
        )
    }

    async fn catch_up(&self) -> Outcome {
        Ok(roomlog_event_store::run_worker(
            self.store.feed(),
            &mut self.worker(),
            WorkerOptions::default(),
            Until::Idle,
            &|_| {},
        )
        .await?)
    }

    /// Rebuilding `activity`, against loading the same rooms by replay, one after another.
    async fn rebuild(&self) -> Outcome {
        let mut history = Vec::new();
        write_campaigns(
            DemoSize {
                rooms: 40,
                events: 5000,
                seed: 1,
            },
            &mut history,
        )?;
        let events = import(&self.store, &self.cartridges, Cursor::new(history))
            .await?
            .events as f64;
        self.catch_up().await?;
        let (snapshots, mut replays, mut rebuilds) = (
            Snapshots::new(&self.store, self.cartridges.clone()),
            Vec::new(),
            Vec::new(),
        );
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
        let [replay, rebuild] =
            [replays, rebuilds].map(|mut times| events / percentile(&mut times, 50).as_secs_f64());
        println!(
            "replay {replay:.0} events/s, rebuild {rebuild:.0} events/s: {:.2} of replay (target 0.5)",
            rebuild / replay
        );
        Ok(())
    }

    /// 100 rooms commit ten times a second each. For every tenth commit, a reader waits for its row.
    async fn latency(&self) -> Outcome {
        const ROOMS: u32 = 100;
        const COMMITS: u64 = 60;
        let (working, mut rooms) = (self.clone(), JoinSet::new());
        let (mut worker, mut writers) = (self.worker(), Vec::new());
        for room in 0..ROOMS {
            writers.push(Writer::<Document>::open(&self.store, &format!("live-{room}")).await?);
        }
        worker.step(&|_| {}).await?;
        let started = tokio::time::Instant::now();
        for (room, writer) in (0..).zip(writers) {
            rooms.spawn(self.clone().play(
                writer,
                started + Duration::from_millis(100) * room / ROOMS,
                COMMITS,
                room.into(),
            ));
        }
        let mut waits = Vec::new();
        tokio::select! {
            ended = roomlog_event_store::run_worker(working.store.feed(), &mut worker, WorkerOptions::default(), Until::Dropped, &|_| {}) => ended?,
            all = rooms.join_all() => for room in all { waits.extend(room?) },
        }
        let rate = f64::from(ROOMS) * COMMITS as f64 / started.elapsed().as_secs_f64();
        let [p50, p99] = [50, 99].map(|percent| percentile(&mut waits, percent));
        println!(
            "commit to visible at {rate:.0} commits/s: p50 {p50:.1?}, p99 {p99:.1?} (target 50ms)"
        );
        Ok(worker.leave().await?)
    }

    async fn play(
        self,
        mut writer: Writer<Document>,
        start: tokio::time::Instant,
        commits: u64,
        phase: u64,
    ) -> Outcome<Vec<Duration>> {
        let (mut pace, mut readers) = (
            tokio::time::interval_at(start, Duration::from_millis(100)),
            JoinSet::new(),
        );
        for number in 0..commits {
            pace.tick().await;
            let at = writer
                .commit(
                    &format!("c{number}"),
                    &Origin::new("ann", self.store.now()),
                    &set(number),
                )
                .await?
                .at;
            let (committed, projections, room) = (
                Instant::now(),
                self.projections.clone(),
                writer.head().room.clone(),
            );
            if (number + phase).is_multiple_of(10) {
                readers.spawn(async move {
                    projections
                        .wait_for("activity", &room.name, at, Duration::from_secs(10))
                        .await
                        .map(|()| committed.elapsed())
                });
            }
        }
        Ok(readers
            .join_all()
            .await
            .into_iter()
            .collect::<Result<_, _>>()?)
    }

    /// One step of the worker after one room changed, among 500 rooms and then 50,000.
    async fn pass(&self) -> Outcome {
        for rooms in [500, 50_000] {
            let line = |room| {
                format!(
                    r#"{{"room":"r{room}","cartridge":"document","type":"Set","data":{{"key":"k","value":1}}}}"#
                ) + "\n"
            };
            import(
                &self.store,
                &self.cartridges,
                Cursor::new((0..rooms).map(line).collect::<String>()),
            )
            .await?;
            self.catch_up().await?;
            let (mut worker, mut writer, mut times) = (
                self.worker(),
                Writer::<Document>::open(&self.store, "r0").await?,
                Vec::new(),
            );
            for number in 0..200 {
                writer
                    .commit(
                        &format!("{rooms}-{number}"),
                        &Origin::new("ann", self.store.now()),
                        &set(number),
                    )
                    .await?;
                let started = Instant::now();
                worker.step(&|_| {}).await?;
                times.push(started.elapsed());
                self.projections
                    .wait_for("activity", "r0", writer.head().at, Duration::ZERO)
                    .await?;
            }
            println!(
                "a pass with one changed room among {rooms}: median {:.2?}",
                percentile(&mut times, 50)
            );
            worker.leave().await?;
        }
        Ok(())
    }
}
