//! How recently the room was known to be this host's.

use std::time::Duration;

use super::clocks::Moment;

/// A view is given without a recheck if the room was known to be this host's this recently.
pub(super) const FRESH: Duration = Duration::from_secs(1);

/// How long a recheck waits after the database failed one.
const RETRY: Duration = Duration::from_secs(1);

pub(super) struct Ownership {
    /// When the database last showed that the room is still this host's.
    verified: Moment,
    /// When a probe last ended, with an answer or without.
    probed: Moment,
}

impl Ownership {
    pub fn new(now: Moment) -> Self {
        Self {
            verified: now,
            probed: now,
        }
    }

    pub fn forget(&mut self) {
        *self = Self::new(Moment::LONG_AGO);
    }

    /// Whether no probe has ended since [`forget`](Self::forget).
    pub fn is_forgotten(&self) -> bool {
        self.probed == Moment::LONG_AGO
    }

    pub fn is_fresh(&self, now: Moment) -> bool {
        now < self.verified + FRESH
    }

    /// `sent` is when the append or probe that shows it began.
    pub fn verify(&mut self, sent: Moment) {
        self.verified = sent;
    }

    pub fn probe_ended(&mut self, now: Moment) {
        self.probed = now;
    }

    pub fn next_recheck(&self, interval: Duration) -> Moment {
        let last_probe_failed = !self.is_fresh(self.probed);
        let earliest = if last_probe_failed {
            self.probed + RETRY
        } else {
            self.probed
        };
        (self.verified + interval).max(earliest)
    }
}
