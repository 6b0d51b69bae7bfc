//! Work that may take too long for a step to wait for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use roomlog_core::{Error, Result};
use roomlog_event_store::Feed;
use tokio::sync::oneshot::{self, error::TryRecvError};
use tokio_util::task::AbortOnDropHandle;

/// Dropping it cancels the work.
pub(super) struct Background<T> {
    outcome: oneshot::Receiver<Result<T>>,
    /// Set once a step has gone on without it. Its end must then wake the worker.
    is_left_running: Arc<AtomicBool>,
    _task: AbortOnDropHandle<()>,
}

impl<T: Send + 'static> Background<T> {
    pub fn start(feed: &Feed, work: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        let (sender, outcome) = oneshot::channel();
        let is_left_running = Arc::new(AtomicBool::new(false));
        let must_wake = is_left_running.clone();
        let feed = feed.clone();
        let task = tokio::spawn(async move {
            let _ = sender.send(work.await);
            if must_wake.load(Ordering::SeqCst) {
                feed.wake_workers();
            }
        });
        Self {
            outcome,
            is_left_running,
            _task: AbortOnDropHandle::new(task),
        }
    }

    /// Its outcome, if it ends within this long. If not, its end wakes nobody.
    pub async fn peek_within(&mut self, patience: Duration) -> Option<Result<T>> {
        let outcome = tokio::time::timeout(patience, &mut self.outcome)
            .await
            .ok()?;
        Some(outcome.unwrap_or_else(|_| Err(panicked())))
    }

    /// Its outcome, if it has ended; that is given only once. If not, its end will wake the worker.
    pub fn try_take(&mut self) -> Option<Result<T>> {
        self.is_left_running.store(true, Ordering::SeqCst);
        match self.outcome.try_recv() {
            Ok(outcome) => Some(outcome),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Closed) => Some(Err(panicked())),
        }
    }

    /// The same, after waiting for up to this long.
    pub async fn take_within(&mut self, patience: Duration) -> Option<Result<T>> {
        self.peek_within(patience).await.or_else(|| self.try_take())
    }
}

impl<T> std::fmt::Debug for Background<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Background").finish_non_exhaustive()
    }
}

fn panicked() -> Error {
    Error::Unavailable("a worker's task has panicked".into())
}
