//! The database's clock, as this process can tell it without asking.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use tokio::time::Instant;

use roomlog_core::Time;

/// Quartz drifts by a millisecond or so in this time, and a clock that was set is followed this
/// soon.
const MAX_READING_AGE: Duration = Duration::from_secs(5);

/// A server's last reading, carried forward by the monotonic clock. This machine's wall clock plays
/// no part after that.
#[derive(Debug)]
pub(super) struct ServerClock {
    reading: Mutex<ClockReading>,
}

#[derive(Clone, Copy, Debug)]
struct ClockReading {
    time: Time,
    taken: Instant,
}

impl ServerClock {
    /// A first guess, which [`correct`](Self::correct) keeps only if the server agrees.
    pub fn guessed() -> Self {
        let reading = ClockReading {
            time: local_time(),
            taken: Instant::now(),
        };
        Self {
            reading: Mutex::new(reading),
        }
    }

    pub fn now(&self) -> Time {
        let reading = *self.reading();
        reading.time + reading.taken.elapsed()
    }

    pub fn is_stale(&self) -> bool {
        self.reading().taken.elapsed() >= MAX_READING_AGE
    }

    /// Takes the server's `answer` to a question that was sent at `asked`.
    ///
    /// The server's clock is now between the answer and one round trip later. Moving no further
    /// than into that range keeps the network's jitter out of our times.
    pub fn correct(&self, answer: Time, asked: Instant) {
        let mut reading = self.reading();
        let taken = Instant::now();
        let estimate = reading.time + (taken - reading.taken);
        let latest = answer + (taken - asked);
        *reading = ClockReading {
            time: estimate.min(latest).max(answer),
            taken,
        };
    }

    fn reading(&self) -> MutexGuard<'_, ClockReading> {
        self.reading
            .lock()
            .expect("nothing panics with the clock locked")
    }
}

/// SQLite's clock, which is that of the one machine that has the file.
#[expect(clippy::disallowed_methods, reason = "it is the database's clock")]
pub(super) fn local_time() -> Time {
    Time::now()
}
