//! The workers inside a server. Unlike standalone ones, they stop polling when the host lets
//! the database sleep.

mod lag;
mod paced;
mod watching;

use std::sync::Arc;
use std::time::Duration;

use prometheus::IntCounter;
use roomlog_event_store::{Progress, SealingWorker, Until, Worker, WorkerOptions, run_worker};
use roomlog_projections::{Projections, Projector};
use roomlog_snapshotter::Pregenerator;
use tokio_util::sync::CancellationToken;

use self::paced::PacedWorker;
pub(super) use self::watching::watch;
use super::state::ServerState;

/// Appends within this long of each other are projected together.
const PROJECTOR_PAUSE: Duration = Duration::from_millis(5);

/// How long a stopping worker waits to give up its leases. Failing that, they expire.
const LEAVE_TIME: Duration = Duration::from_secs(5);

pub(super) fn start(server: &Arc<ServerState>) {
    lag::start(server);
    if server.options.runs_workers {
        start_projectors(server);
        start_pregenerator(server);
        start_sealer(server);
    }
}

fn start_projectors(server: &Arc<ServerState>) {
    let records = counter(
        server,
        "projected_records_total",
        "Records that this process projected",
    );

    for lane in server.projections.lanes() {
        spawn(server, projector(server, &lane), records.clone());
    }
}

fn projector(server: &Arc<ServerState>, lane: &Projections) -> impl Worker + use<> {
    PacedWorker {
        server: server.clone(),
        worker: Projector::new(lane, server.cartridges(), server.options.workers),
        least_pause: PROJECTOR_PAUSE,
        sleeps_with_backlog: false,
        after_step: |_: &Projector| {},
        last_look: None,
    }
}

fn start_pregenerator(server: &Arc<ServerState>) {
    let events = counter(
        server,
        "pregeneration_events_total",
        "Events that this process folded for releases",
    );
    let written = counter(
        server,
        "pregeneration_snapshots_total",
        "Snapshots that this process wrote for releases",
    );

    let options = server.options.workers;
    let worker = PacedWorker {
        server: server.clone(),
        worker: Pregenerator::new(&server.snapshots.without_watched(), options),
        least_pause: unhurried_pause(options),
        sleeps_with_backlog: false,
        after_step: move |worker: &Pregenerator| written.inc_by(worker.written() - written.get()),
        last_look: None,
    };
    spawn(server, worker, events);
}

fn start_sealer(server: &Arc<ServerState>) {
    let records = counter(
        server,
        "sealed_records_total",
        "Records that this process sealed",
    );

    let pace = server.options.workers;
    let worker = PacedWorker {
        server: server.clone(),
        worker: SealingWorker::new(server.store(), server.options.sealing, pace),
        least_pause: unhurried_pause(pace),
        sleeps_with_backlog: true,
        after_step: |_: &SealingWorker| {},
        last_look: None,
    };
    spawn(server, worker, records);
}

/// For work that nobody waits for. It is short enough for the worker to renew its leases in time.
fn unhurried_pause(options: WorkerOptions) -> Duration {
    options.poll.min(options.lease / 4)
}

fn counter(server: &ServerState, name: &str, help: &str) -> IntCounter {
    let counter = IntCounter::new(name, help).expect("the metric is well formed");
    let registry = server.host.metrics();
    registry
        .register(Box::new(counter.clone()))
        .expect("the name is new");
    counter
}

/// Runs a worker until the server stops.
fn spawn(server: &Arc<ServerState>, worker: impl Worker + 'static, processed: IntCounter) {
    let progress = move |count| processed.inc_by(count);
    let stop = server.stopping.clone();
    server
        .tasks
        .spawn(run_until(server.clone(), worker, progress, stop));
}

async fn run_until(
    server: Arc<ServerState>,
    mut worker: impl Worker,
    progress: impl Fn(u64) + Send + Sync,
    stop: CancellationToken,
) {
    let working = keep_running(&server, &mut worker, &progress);
    stop.run_until_cancelled(working).await;
    let _ = tokio::time::timeout(LEAVE_TIME, worker.leave()).await;
}

/// Starts the worker again after each failure.
async fn keep_running(server: &ServerState, worker: &mut impl Worker, progress: Progress<'_>) {
    let options = server.options.workers;
    loop {
        let feed = server.store().feed();
        match run_worker(feed, worker, options, Until::Dropped, progress).await {
            Ok(_) => return,
            Err(error) => tracing::error!("a worker failed: {error}"),
        }
        tokio::time::sleep(options.lease).await;
    }
}
