//! The limit on how many rooms are hydrated at once.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use roomlog_core::At;
use roomlog_event_store::Progress;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::options::HostOptions;

/// A room with no more events than this is short, even with no snapshot.
const SHORT_ROOM: u64 = 20_000;

/// Short loads and long ones have slots of their own, so that a long one holds up no short one.
pub(super) struct HydrationSlots {
    short: Semaphore,
    long: Semaphore,
    /// Counts up whenever any load gets further.
    progress: AtomicU64,
    /// How often one that waits looks at `progress`.
    check_interval: Duration,
}

impl HydrationSlots {
    pub fn new(options: &HostOptions) -> Self {
        let slots = options.hydration_concurrency.max(1);
        Self {
            short: Semaphore::new(slots),
            long: Semaphore::new(slots),
            progress: AtomicU64::new(0),
            check_interval: options.hydration_deadline / 4,
        }
    }

    pub fn count_progress(&self) {
        self.progress.fetch_add(1, Ordering::Relaxed);
    }

    /// Waits for a slot. While other loads are getting further, the wait counts as progress.
    pub async fn acquire(&self, at: At, progress: Progress<'_>) -> SemaphorePermit<'_> {
        let slots = if at.seq > SHORT_ROOM {
            &self.long
        } else {
            &self.short
        };

        let mut acquiring = Box::pin(slots.acquire());
        loop {
            let before = self.progress.load(Ordering::Relaxed);
            if let Ok(slot) = timeout(self.check_interval, &mut acquiring).await {
                return slot.expect("the semaphores are never closed");
            }
            if self.progress.load(Ordering::Relaxed) != before {
                progress(0);
            }
        }
    }
}
