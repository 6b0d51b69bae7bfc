//! When a loaded room's timers get their turn.

use std::time::Duration;

use roomlog_core::{Head, RoomState};
use smol_str::SmolStr;

use super::clocks::{CLOCK_WATCH, Clocks, Moment};

/// How long timers wait after the database failed one.
const RETRY: Duration = Duration::from_secs(1);

pub(super) struct TimerSchedule {
    paused_until: Moment,
    went_last: bool,
}

impl TimerSchedule {
    pub fn new(now: Moment) -> Self {
        Self {
            paused_until: now,
            went_last: false,
        }
    }

    pub fn pause_after_failure(&mut self, now: Moment) {
        self.paused_until = now + RETRY;
    }

    pub fn next_wake(&self, head: &Head, clocks: Clocks) -> Option<Moment> {
        let wait = head.next_due?.since(clocks.database).min(CLOCK_WATCH);
        Some((clocks.monotonic + wait).max(self.paused_until))
    }

    /// The timer to fire now, if any. Timers that keep setting themselves take turns with commands
    /// and effects.
    pub fn take_turn(
        &mut self,
        head: &Head,
        state: &RoomState,
        others_wait: bool,
        clocks: Clocks,
    ) -> Option<SmolStr> {
        if others_wait && self.went_last {
            self.went_last = false;
            return None;
        }
        if clocks.monotonic < self.paused_until || head.next_due? > clocks.database {
            return None;
        }

        let timers = state.engine().timers().iter();
        let (name, _) = timers.min_by_key(|(_, timer)| (timer.due, timer.set_at))?;
        self.went_last = true;
        Some(name.clone())
    }
}
