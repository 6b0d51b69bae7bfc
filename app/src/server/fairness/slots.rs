//! How many connections a server keeps open, whoever they are from.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::task::AbortHandle;
use tokio::time::Instant;

use crate::server::limits;

/// The log tells of refused connections no more often than this.
const WARN_EVERY: Duration = Duration::from_secs(60);

pub(crate) struct ConnectionSlots {
    regular: Arc<Semaphore>,
    spare: Arc<Semaphore>,
    /// The connections in spare slots, oldest first.
    spare_tasks: VecDeque<AbortHandle>,
    crowded: Arc<Notify>,
    warned: Option<Instant>,
}

/// Free again when its last clone is dropped.
#[derive(Clone)]
pub(crate) struct ConnectionSlot {
    _permit: Arc<OwnedSemaphorePermit>,
    /// Whether it is past the limit, and so good only for one refusal or health check.
    pub is_spare: bool,
}

impl ConnectionSlots {
    pub fn new(limit: usize) -> Self {
        Self {
            regular: Arc::new(Semaphore::new(limit.min(Semaphore::MAX_PERMITS))),
            spare: Arc::new(Semaphore::new(limits::SPARE_CONNECTIONS)),
            spare_tasks: VecDeque::new(),
            crowded: Arc::default(),
            warned: None,
        }
    }

    /// Tells connections that someone has found no regular slot.
    pub fn crowded(&self) -> Arc<Notify> {
        self.crowded.clone()
    }

    pub async fn acquire(&mut self) -> ConnectionSlot {
        if let Ok(permit) = self.regular.clone().try_acquire_owned() {
            return ConnectionSlot {
                _permit: Arc::new(permit),
                is_spare: false,
            };
        }

        self.crowded.notify_waiters();
        self.warn_of_refusals();

        // The oldest makes way, so that silent connections cannot keep a health check out.
        self.spare_tasks.retain(|task| !task.is_finished());
        if self.spare.available_permits() == 0
            && let Some(oldest) = self.spare_tasks.pop_front()
        {
            oldest.abort();
        }

        let permit = self.spare.clone().acquire_owned().await;
        ConnectionSlot {
            _permit: Arc::new(permit.expect("it is never closed")),
            is_spare: true,
        }
    }

    /// Notes the task that serves a spare slot, so that it can be ended to make way.
    pub fn track_spare(&mut self, task: AbortHandle) {
        self.spare_tasks.push_back(task);
    }

    fn warn_of_refusals(&mut self) {
        if let Some(warned) = self.warned
            && warned.elapsed() <= WARN_EVERY
        {
            return;
        }
        tracing::warn!("this host has all the connections that it can take, and is refusing more");
        self.warned = Some(Instant::now());
    }
}
