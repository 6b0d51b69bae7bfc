//! The two workers inside a server. Unlike standalone ones, they stop polling when the host lets the database sleep.

use std::time::{Duration, Instant};

use prometheus::IntCounter;
use roomlog_core::Result;
use roomlog_event_store::{Progress, Step, Until, Worker};
use roomlog_projections::Projector;
use roomlog_snapshotter::Pregenerator;

use super::Server;

/// Appends within this long of each other are projected together.
const GATHER: Duration = Duration::from_millis(5);

/// The most that a busy host adds to the time until an append is projected.
const LONGEST_REST: Duration = Duration::from_millis(100);

/// How long a stopping worker waits to give up its leases. Failing that, they expire.
const PARTING: Duration = Duration::from_secs(5);

pub(super) fn start(server: &Server) {
    let (pace, counter) = (server.0.options.workers, |name: &str, help: &str| {
        let counter = IntCounter::new(name, help).expect("the metric is well formed");
        server
            .host()
            .metrics()
            .register(Box::new(counter.clone()))
            .expect("the name is new");
        counter
    });
    let records = counter(
        "projected_records_total",
        "Records that this process projected",
    );
    for lane in server.0.projections.lanes() {
        spawn(
            server,
            Projector::new(&lane, server.0.snapshots.cartridges(), pace),
            GATHER,
            records.clone(),
            |_| {},
        );
    }
    super::lag::watch(server);

    let events = counter(
        "pregeneration_events_total",
        "Events that this process folded for releases",
    );
    let written = counter(
        "pregeneration_snapshots_total",
        "Snapshots that this process wrote for releases",
    );
    let count_written =
        move |worker: &Pregenerator| written.inc_by(worker.written() - written.get());
    spawn(
        server,
        Pregenerator::new(&server.0.snapshots, pace),
        pace.poll.min(pace.lease / 4),
        events,
        count_written,
    );
}

fn spawn<W: Worker + 'static>(
    server: &Server,
    worker: W,
    rest: Duration,
    records: IntCounter,
    observe: impl Fn(&W) + Send + 'static,
) {
    let mut worker = Resting {
        server: server.clone(),
        worker,
        rest,
        observe,
    };
    let server = server.clone();
    server.0.tasks.clone().spawn(async move {
        let (pace, progress) = (server.0.options.workers, |count| records.inc_by(count));
        let work = async {
            while let Err(error) = roomlog_event_store::run_worker(
                server.store().feed(),
                &mut worker,
                pace,
                Until::Dropped,
                &progress,
            )
            .await
            {
                tracing::error!("a worker failed: {error}");
                tokio::time::sleep(pace.lease).await;
            }
        };
        server.0.stopping.run_until_cancelled(work).await;
        let _ = tokio::time::timeout(PARTING, worker.leave()).await;
    });
}

struct Resting<W, F> {
    server: Server,
    worker: W,
    /// The least time between finding nothing to do and looking again.
    rest: Duration,
    observe: F,
}

impl<W: Worker, F: Fn(&W) + Send> Worker for Resting<W, F> {
    async fn step(&mut self, progress: Progress<'_>) -> Result<Step> {
        let (mut appended, wakefulness) = (
            self.server.store().feed().appended(),
            self.server.host().wakefulness(),
        );
        let started = Instant::now();
        let step = self.worker.step(progress).await?;
        (self.observe)(&self.worker);
        match step {
            Step::Worked => {}
            Step::Idle { due_in } if !wakefulness.is_awake() => {
                self.worker.leave().await?;
                tokio::select! {
                    () = wakefulness.wakes() => {}
                    _ = appended.changed() => {}
                    () = tokio::time::sleep(due_in.unwrap_or(Duration::MAX)) => {}
                }
                return Ok(Step::Worked);
            }
            // A pass costs about the same however little it finds, so passes back to back would crowd out play.
            Step::Idle { .. } | Step::Waiting => {
                tokio::time::sleep(self.rest.max(started.elapsed().min(LONGEST_REST))).await
            }
        }
        Ok(step)
    }

    fn leave(&mut self) -> impl Future<Output = Result<()>> + Send {
        self.worker.leave()
    }
}
