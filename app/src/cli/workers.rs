//! Running background workers in the foreground.

use anyhow::anyhow;
use futures_util::future::try_join_all;
use indicatif::ProgressBar;
use roomlog_event_store::{Store, Until, Worker, WorkerOptions, run_worker};
use tokio::time::timeout;

use super::signal::{SHUTDOWN_TIMEOUT, stop_signal};

/// Runs workers until they are idle, if that is asked for, or else until a signal. Either way they
/// free their leases. Returns the number of records that they went through.
pub(super) async fn run_workers(
    store: &Store,
    workers: &mut [impl Worker],
    options: WorkerOptions,
    until_idle: bool,
    bar: &ProgressBar,
) -> anyhow::Result<u64> {
    let until = if until_idle {
        Until::Idle
    } else {
        Until::Dropped
    };
    let progress = |records| bar.inc(records);
    let runs = workers
        .iter_mut()
        .map(|worker| run_worker(store.feed(), worker, options, until, &progress));

    let outcome = tokio::select! {
        finished = try_join_all(runs) => match finished {
            Ok(_) => Ok(bar.position()),
            Err(error) => Err(error.into()),
        },
        () = stop_signal() => {
            if until_idle {
                Err(anyhow!("stopped before the work was done"))
            } else {
                Ok(bar.position())
            }
        }
    };
    bar.finish_and_clear();

    // Leases that cannot be given up now expire by themselves.
    let leaving = try_join_all(workers.iter_mut().map(Worker::leave));
    let _ = timeout(SHUTDOWN_TIMEOUT, leaving).await;

    outcome
}
