//! The two clocks that a room goes by. They have different types, so that neither can stand in for
//! the other.

use std::ops::Add;
use std::time::Duration;

use roomlog_core::Time;

/// Changes are shown 20 times a second. A tick with nothing to show is not run.
pub const TICK: Duration = Duration::from_millis(50);

/// How often whatever waits for a timer looks at the database's clock, which may have been set
/// meanwhile.
pub(crate) const CLOCK_WATCH: Duration = Duration::from_secs(1);

/// A reading of the monotonic clock, which ticks, deadlines and back-offs go by. It is never
/// stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    /// Since a start that the machine's driver chose.
    micros: i64,
}

impl Moment {
    /// Earlier than any reading.
    pub(crate) const LONG_AGO: Self = Self { micros: i64::MIN };

    /// How long after `earlier` this is; zero if it is not.
    pub fn since(self, earlier: Self) -> Duration {
        let micros = self.micros.saturating_sub(earlier.micros).max(0);
        Duration::from_micros(micros.unsigned_abs())
    }

    /// The first tick after this. Ticks lie on a fixed grid, so those that are missed are never
    /// made up.
    pub(super) fn next_tick(self) -> Self {
        let period = whole_micros(TICK);
        Self {
            micros: (self.micros.div_euclid(period) + 1) * period,
        }
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self {
            micros: self.micros.saturating_add(whole_micros(duration)),
        }
    }
}

fn whole_micros(duration: Duration) -> i64 {
    i64::try_from(duration.as_micros()).unwrap_or(i64::MAX)
}

/// Both clocks, read together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clocks {
    /// For durations.
    pub monotonic: Moment,
    /// For instants that are stored or shown: records' times and timers. It can be set, backwards
    /// too, so no duration is measured with it.
    pub database: Time,
}

/// Both clocks, that much later.
impl Add<Duration> for Clocks {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self {
            monotonic: self.monotonic + duration,
            database: self.database + duration,
        }
    }
}
