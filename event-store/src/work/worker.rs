use std::time::Duration;

use crate::{Feed, Progress, WorkerOptions};
use roomlog_core::Result;

/// A run that is to end when idle gives up after this many failures with no work done between them.
/// One that is to go on never does.
const PATIENCE: u32 = 5;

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

/// Background work that is shared by lease, in short steps. A step may be cancelled at any point.
pub trait Worker: Send {
    /// Does a bounded amount of work. `progress` is told of each record.
    fn step(&mut self, progress: Progress<'_>) -> impl Future<Output = Result<Step>> + Send;

    /// Gives up its leases. The next step takes them again.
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
    let (mut appended, mut failures) = (feed.appended(), 0);
    let poll = options.poll.min(options.lease / 3);
    loop {
        appended.mark_unchanged();
        let step = worker.step(progress).await;
        failures = match step {
            // What it waits for may be the very work that it keeps failing at.
            Ok(Step::Waiting) => failures,
            Ok(_) => 0,
            Err(_) => failures + 1,
        };
        match step {
            Ok(Step::Worked) => {}
            Ok(Step::Idle { .. }) if until == Until::Idle => return worker.leave().await,
            Ok(_) => drop(tokio::time::timeout(poll, appended.changed()).await),
            Err(error)
                if error.is_transient() && (until == Until::Dropped || failures < PATIENCE) =>
            {
                tracing::warn!("{error}; trying again");
                tokio::time::sleep(poll).await;
            }
            Err(error) => return Err(error),
        }
    }
}

impl Step {
    /// What a worker with two jobs has to report.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Worked, _) | (_, Self::Worked) => Self::Worked,
            (Self::Waiting, _) | (_, Self::Waiting) => Self::Waiting,
            (Self::Idle { due_in: one }, Self::Idle { due_in: other }) => Self::Idle {
                due_in: one.into_iter().chain(other).min(),
            },
        }
    }
}
