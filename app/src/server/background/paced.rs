//! A worker that pauses between passes, and sleeps when the host does.

use std::sync::Arc;
use std::time::Duration;

use roomlog_core::Result;
use roomlog_event_store::{Progress, Step, Worker};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::server::state::ServerState;

/// The most that a busy host adds to the time until an append is projected.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct PacedWorker<W, F> {
    pub server: Arc<ServerState>,
    pub worker: W,
    /// The least time between finding nothing to do and looking again.
    pub least_pause: Duration,
    /// Whether its work waits while the host sleeps. If not, it finishes its backlog first.
    pub sleeps_with_backlog: bool,
    pub after_step: F,
    /// Set while it takes a last look before it sleeps. It tells of this process's appends since
    /// that began. Other hints would not do: the look itself causes some, and so would never end.
    pub last_look: Option<watch::Receiver<()>>,
}

impl<W: Worker, F: Fn(&W) + Send> Worker for PacedWorker<W, F> {
    async fn step(&mut self, progress: Progress<'_>) -> Result<Step> {
        let wakefulness = self.server.host.wakefulness();

        if self.sleeps_with_backlog && !wakefulness.is_awake() {
            self.worker.leave().await?;
            wakefulness.wakes().await;
        }

        let started = Instant::now();
        let step = self.worker.step(progress).await?;
        (self.after_step)(&self.worker);

        match step {
            Step::Worked => Ok(step),
            Step::Idle { due_in } if !wakefulness.is_awake() => {
                self.worker.leave().await?;
                let Some(mut appended) = self.last_look.take() else {
                    // So far it has left other partitions to their holders, who may be about to
                    // sleep too. A worker that starts afresh is not idle until all have caught up.
                    self.last_look = Some(self.server.store().feed().appended_here());
                    return Ok(Step::Worked);
                };
                tokio::select! {
                    () = wakefulness.wakes() => {}
                    _ = appended.changed() => {}
                    () = tokio::time::sleep(due_in.unwrap_or(Duration::MAX)) => {}
                }
                Ok(Step::Worked)
            }
            // A pass costs about the same however little it finds, so passes back to back would
            // crowd out play.
            Step::Idle { .. } | Step::Waiting => {
                let pause = started.elapsed().min(LONGEST_PAUSE).max(self.least_pause);
                tokio::time::sleep(pause).await;
                Ok(step)
            }
        }
    }

    fn leave(&mut self) -> impl Future<Output = Result<()>> + Send {
        self.worker.leave()
    }
}
