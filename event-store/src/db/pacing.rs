//! Letting other processes write to a SQLite file during a long job.
//!
//! A writer that finds the file locked sleeps and tries again, ever less often. So one that begins
//! transaction after transaction keeps it out until the very end.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

const WORK_BETWEEN_RESTS: Duration = Duration::from_millis(50);

/// A little more than the longest that SQLite's busy handler sleeps.
const LONGEST_REST: Duration = Duration::from_millis(110);

/// When the job last rested; none unless this process is paced.
#[derive(Debug, Default)]
pub(super) struct Pacing(Mutex<Option<Instant>>);

impl Pacing {
    pub async fn start(&self) {
        *self.0.lock().await = Some(Instant::now());
    }

    /// For just before a transaction.
    pub async fn rest_if_due(&self) {
        let mut rested = self.0.lock().await;
        let Some(worked) = rested.map(|rested| rested.elapsed()) else {
            return;
        };
        if worked >= WORK_BETWEEN_RESTS {
            // The busy handler never sleeps for more than half of what it has waited.
            tokio::time::sleep((worked * 2 / 3).min(LONGEST_REST)).await;
            *rested = Some(Instant::now());
        }
    }
}
