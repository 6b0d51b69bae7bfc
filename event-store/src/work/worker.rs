//! The loop that drives every background worker.

use std::time::Duration;

use roomlog_core::Result;

use super::feed::Feed;
use super::lease_set::WorkerOptions;
use crate::read::Progress;

/// A run that is to end when idle gives up after this many failures with no work done between them.
/// One that is to go on never does.
const MOST_FAILURES: u32 = 5;

/// What a worker found to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// It did some work, and there may be more.
    Worked,
    /// There is work, but in partitions that other workers hold.
    Waiting,
    /// It has caught up.
    Idle {
        /// How long until it knows that there will be work again.
        due_in: Option<Duration>,
    },
}

impl Step {
    /// What a worker with two jobs has to report.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Worked, _) | (_, Self::Worked) => Self::Worked,
            (Self::Waiting, _) | (_, Self::Waiting) => Self::Waiting,
            (Self::Idle { due_in: one }, Self::Idle { due_in: other }) => {
                let due_in = match (one, other) {
                    (Some(one), Some(other)) => Some(one.min(other)),
                    _ => one.or(other),
                };
                Self::Idle { due_in }
            }
        }
    }
}

/// Background work that is shared by lease, in short steps. A step may be cancelled at any point.
pub trait Worker: Send {
    /// Does a bounded amount of work. `progress` is told of each record.
    fn step(&mut self, progress: Progress<'_>) -> impl Future<Output = Result<Step>> + Send;

    /// Gives up its leases. The next step takes them again. If it is cancelled, another call gives
    /// up the rest.
    fn leave(&mut self) -> impl Future<Output = Result<()>> + Send;
}

/// How long [`run_worker`] goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// Until the worker has caught up, and then it leaves.
    Idle,
    /// Until the future is dropped. Call [`Worker::leave`] afterwards, or its leases must expire.
    Dropped,
}

/// Steps a worker, polling between rounds and riding out a database that comes and goes.
pub async fn run_worker(
    feed: &Feed,
    worker: &mut impl Worker,
    options: WorkerOptions,
    until: Until,
    progress: Progress<'_>,
) -> Result<()> {
    let poll = options.poll.min(options.renewal_interval());
    let mut appended = feed.appended();
    let mut failures = 0;
    loop {
        appended.mark_unchanged();
        match worker.step(progress).await {
            Ok(Step::Worked) => {
                failures = 0;
                continue;
            }
            Ok(Step::Idle { .. }) if until == Until::Idle => return worker.leave().await,
            Ok(Step::Idle { .. }) => failures = 0,
            // The failures still count: what it waits for may be the very work that it keeps
            // failing at.
            Ok(Step::Waiting) => {}
            Err(error) => {
                failures += 1;
                let gives_up = until == Until::Idle && failures >= MOST_FAILURES;
                if gives_up || !error.is_transient() {
                    return Err(error);
                }
                tracing::warn!("{error}; trying again");
                tokio::time::sleep(poll).await;
                continue;
            }
        }
        let _ = tokio::time::timeout(poll, appended.changed()).await;
    }
}
