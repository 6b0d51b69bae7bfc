//! When a loaded room's timers get their turn.

use std::collections::BTreeSet;
use std::time::Duration;

use roomlog_core::{Head, RoomState, Time, Timer};
use smol_str::SmolStr;

use super::clocks::{CLOCK_WATCH, Clocks, Moment};

/// How long timers wait after the database failed one.
const RETRY: Duration = Duration::from_secs(1);

pub(super) struct TimerSchedule {
    paused_until: Moment,
    /// Whether a timer had the last turn, so that anything else which waits has the next.
    went_last: bool,
    /// The timers that are left for a binary that can read them, by the seq that set them.
    passed_over: BTreeSet<u64>,
}

impl TimerSchedule {
    pub fn new(now: Moment) -> Self {
        Self {
            paused_until: now,
            went_last: false,
            passed_over: BTreeSet::new(),
        }
    }

    pub fn pause_after_failure(&mut self, now: Moment) {
        self.paused_until = now + RETRY;
    }

    pub fn pass_over(&mut self, timer: &Timer) {
        self.passed_over.insert(timer.set_at);
    }

    /// On another branch, the same seqs are other events.
    pub fn start_branch(&mut self) {
        self.passed_over.clear();
    }

    pub fn next_wake(&self, head: &Head, state: &RoomState, clocks: Clocks) -> Option<Moment> {
        let due = self.next_due(head, state)?;
        let wait = due.since(clocks.database).min(CLOCK_WATCH);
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
        if clocks.monotonic < self.paused_until || self.next_due(head, state)? > clocks.database {
            return None;
        }

        let (name, _) = self.earliest(state)?;
        self.went_last = true;
        Some(name.clone())
    }

    fn next_due(&self, head: &Head, state: &RoomState) -> Option<Time> {
        if self.passed_over.is_empty() {
            return head.next_due;
        }
        let (_, timer) = self.earliest(state)?;
        Some(timer.due)
    }

    fn earliest<'a>(&self, state: &'a RoomState) -> Option<(&'a SmolStr, &'a Timer)> {
        let timers = state.engine().timers().iter();
        timers
            .filter(|(_, timer)| !self.passed_over.contains(&timer.set_at))
            .min_by_key(|(_, timer)| (timer.due, timer.set_at))
    }
}
