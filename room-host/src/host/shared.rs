//! The parts of a host that its tasks share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use roomlog_event_store::Store;
use roomlog_snapshotter::Snapshots;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::adoption::SleepingTimers;
use super::backlog::Backlog;
use super::diagnostics::DiagnosticsBuffer;
use super::directory::Directory;
use super::editing::PastViewers;
use super::load::Loader;
use super::metrics::Metrics;
use super::operations::Executor;
use super::peers::Peers;
use super::wakefulness::Wakefulness;
use crate::machine::{Clocks, Moment};
use crate::options::HostOptions;

pub(super) struct Shared {
    pub snapshots: Snapshots,
    pub options: Arc<HostOptions>,
    pub address: Arc<str>,
    pub directory: Directory,
    pub backlog: Backlog,
    pub executor: Executor,
    pub tasks: TaskTracker,
    pub draining: CancellationToken,
    pub wakefulness: Wakefulness,
    pub sleeping_timers: SleepingTimers,
    pub metrics: Metrics,
    pub diagnostics: DiagnosticsBuffer,
    pub past_viewers: PastViewers,
    /// True until the upgrade has been seen to be finished.
    may_roll_back: AtomicBool,
    /// Where the rooms' monotonic clock starts.
    started: Instant,
}

impl Shared {
    pub fn new(
        snapshots: &Snapshots,
        options: HostOptions,
        address: &str,
        peers: Box<dyn Peers>,
    ) -> Self {
        let snapshots = snapshots.clone().with_cache(options.snapshot_cache_bytes);
        let options = Arc::new(HostOptions {
            limits: snapshots.store().limits(),
            ..options
        });
        let address: Arc<str> = address.into();
        let metrics = Metrics::new();
        let wakefulness = Wakefulness::default();
        let loader = Loader::new(
            snapshots.clone(),
            address.clone(),
            peers,
            wakefulness.clone(),
            &options,
        );

        Self {
            directory: Directory::new(options.max_rooms),
            backlog: Backlog::default(),
            executor: Executor::new(snapshots.clone(), loader, metrics.snapshots_written.clone()),
            tasks: TaskTracker::new(),
            draining: CancellationToken::new(),
            wakefulness,
            sleeping_timers: SleepingTimers::default(),
            diagnostics: DiagnosticsBuffer::default(),
            past_viewers: PastViewers::default(),
            may_roll_back: AtomicBool::new(true),
            started: Instant::now(),
            snapshots,
            options,
            address,
            metrics,
        }
    }

    pub fn store(&self) -> &Store {
        self.snapshots.store()
    }

    pub fn may_roll_back(&self) -> bool {
        self.may_roll_back.load(Ordering::Relaxed)
    }

    /// If the database does not answer, the next load or round of upkeep asks again.
    pub async fn follow_upgrade(&self) {
        if self.may_roll_back() && self.store().db().is_upgrade_finished().await == Ok(true) {
            self.may_roll_back.store(false, Ordering::Relaxed);
        }
    }

    pub fn monotonic(&self) -> Moment {
        Moment::default() + self.started.elapsed()
    }

    pub fn clocks(&self) -> Clocks {
        Clocks {
            monotonic: self.monotonic(),
            database: self.store().now(),
        }
    }
}
