//! Loading a room, with back-off, and giving up on one.

use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use roomlog_core::cartridge::Dice;
use roomlog_core::{Code, Error, Refusal, Result};

use super::clocks::Moment;
use super::io::{Load, Op, Operation};
use super::next::Next;
use super::note::{LivenessReason, Trouble};
use super::outbox::Outbox;
use crate::messages::Rejection;
use crate::options::HostOptions;

/// How long requests wait for a load that the database keeps failing. Most failovers are over by
/// then.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(5);

/// Whether the fault is the database's, and may be gone at any moment. A file or a role can be
/// read-only for a while.
pub(super) fn is_outage(error: &Error) -> bool {
    error.is_transient()
        || matches!(error, Error::Refused(refusal) if refusal.code == Code::NotPermitted)
}

pub(super) struct Loading {
    options: Arc<HostOptions>,
    began: Moment,
    /// The deadline counts from here, or a long room could never load.
    last_progress: Moment,
    failures: u32,
    /// Tries that failed part-way through the room's events. Progress would else put the deadline
    /// off for ever.
    broken_off: u32,
    /// A failure is noted once, however often it repeats.
    last_failure: Option<Error>,
    attempt: Attempt,
}

#[derive(Clone, Copy)]
enum Attempt {
    DueAt(Moment),
    Running { op: Op, has_read_events: bool },
}

impl Loading {
    pub fn new(options: &Arc<HostOptions>, now: Moment) -> Self {
        Self {
            options: options.clone(),
            began: now,
            last_progress: now,
            failures: 0,
            broken_off: 0,
            last_failure: None,
            attempt: Attempt::DueAt(now),
        }
    }

    pub fn next_wake(&self) -> Moment {
        match self.attempt {
            Attempt::DueAt(due) => due.min(self.deadline()),
            Attempt::Running { .. } => self.deadline(),
        }
    }

    pub fn advance(&mut self, now: Moment, outbox: &mut Outbox) -> Next {
        if now >= self.deadline() {
            return Next::AbandonForNow(LivenessReason::Deadline);
        }
        if let Attempt::DueAt(due) = self.attempt
            && now >= due
        {
            self.attempt = Attempt::Running {
                op: outbox.start(Operation::Load),
                has_read_events: false,
            };
        }
        Next::Continue
    }

    pub fn progressed(&mut self, op: Op, events: u64, now: Moment) {
        if !self.is_running(op) {
            return;
        }
        self.last_progress = now;
        if events > 0 {
            self.attempt = Attempt::Running {
                op,
                has_read_events: true,
            };
        }
    }

    pub fn ended(
        &mut self,
        op: Op,
        load: Result<Load>,
        now: Moment,
        dice: &mut Dice,
        outbox: &mut Outbox,
    ) -> Next {
        if !self.is_running(op) {
            return Next::Continue;
        }
        if let Attempt::Running {
            has_read_events: true,
            ..
        } = self.attempt
        {
            self.broken_off += 1;
        }
        self.attempt = Attempt::DueAt(now);

        match load {
            Ok(Load::Here(loaded)) => Next::Serve {
                loaded,
                took: now.since(self.began),
            },
            Ok(Load::Elsewhere(owner)) => {
                Next::Deactivate(LivenessReason::Moved, Rejection::Moved(owner))
            }
            Err(missing @ Error::NotFound(_)) => {
                Next::Deactivate(LivenessReason::NotFound, missing.into())
            }
            Err(error) if is_outage(&error) => self.back_off(error, now, dice, outbox),
            Err(error) => {
                outbox.note_trouble(Trouble::LoadFailed, error.to_string());
                Next::AbandonForGood(error.into())
            }
        }
    }

    pub fn cancel(self, outbox: &mut Outbox) {
        if let Attempt::Running { op, .. } = self.attempt {
            outbox.cancel(op);
        }
    }

    /// Tries again soon, for as long as anyone waits.
    fn back_off(
        &mut self,
        outage: Error,
        now: Moment,
        dice: &mut Dice,
        outbox: &mut Outbox,
    ) -> Next {
        let options = &self.options;
        let factor = 2_u32.saturating_pow(self.failures);
        let doubled = options.hydration_first_backoff.saturating_mul(factor);
        let capped = doubled.min(options.hydration_longest_backoff);
        // Rooms that failed together should not all come back together.
        let wait = capped.mul_f32(dice.random_range(0.75..=1.0));
        self.failures += 1;
        self.attempt = Attempt::DueAt(now + wait);

        if self.last_failure.as_ref() != Some(&outage) {
            outbox.note_trouble(Trouble::LoadFailed, outage.to_string());
            self.last_failure = Some(outage);
        }

        if self.broken_off >= options.hydration_attempts {
            Next::AbandonForNow(LivenessReason::Attempts)
        } else if now >= self.began + OUTAGE_PATIENCE {
            Next::PutOffRequests
        } else {
            Next::Continue
        }
    }

    fn deadline(&self) -> Moment {
        self.last_progress + self.options.hydration_deadline
    }

    fn is_running(&self, op: Op) -> bool {
        matches!(self.attempt, Attempt::Running { op: running, .. } if running == op)
    }
}

/// A room that refuses everything for a while. Retries do not extend that.
pub(super) struct Abandoned {
    pub until: Moment,
    rejection: Rejection,
}

impl Abandoned {
    /// After an outage, callers are refused for no longer than the wait between two tries.
    pub fn for_now(options: &HostOptions, now: Moment) -> Self {
        let wait = options
            .hydration_absorption
            .min(options.hydration_longest_backoff);
        let refusal = Refusal::new(Code::HydrationAbandoned, "the room could not be loaded");
        Self {
            until: now + wait,
            rejection: Rejection::Later(refusal, wait),
        }
    }

    pub fn for_good(rejection: Rejection, options: &HostOptions, now: Moment) -> Self {
        Self {
            until: now + options.hydration_absorption,
            rejection,
        }
    }

    /// Its refusal, with the wait that is left.
    pub fn rejection(&self, now: Moment) -> Rejection {
        match &self.rejection {
            Rejection::Later(refusal, _) => {
                Rejection::Later(refusal.clone(), self.until.since(now))
            }
            other => other.clone(),
        }
    }
}
