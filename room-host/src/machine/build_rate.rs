//! The limit on how often a room builds a checkout, for GMs and for take-backs together.

use std::collections::VecDeque;
use std::time::Duration;

use roomlog_core::{Code, Refusal};

use super::clocks::Moment;
use crate::messages::Rejection;

const MINUTE: Duration = Duration::from_secs(60);

pub(super) struct BuildRate {
    most_a_minute: u32,
    /// When the builds of the last minute began.
    recent: VecDeque<Moment>,
}

impl BuildRate {
    pub fn new(most_a_minute: u32) -> Self {
        Self {
            most_a_minute,
            recent: VecDeque::new(),
        }
    }

    /// Counts a build, unless there have been too many.
    pub fn admit(&mut self, now: Moment) -> Result<(), Rejection> {
        self.recent.retain(|began| now < *began + MINUTE);
        if self.recent.len() < self.most_a_minute as usize {
            self.recent.push_back(now);
            return Ok(());
        }

        let wait = match self.recent.front() {
            Some(oldest) => (*oldest + MINUTE).since(now),
            None => MINUTE,
        };
        let refusal = Refusal::new(
            Code::CheckoutRateLimited,
            "too many checkouts in a minute: pause play, and try again",
        );
        Err(Rejection::Later(refusal, wait))
    }

    pub fn refund_latest(&mut self) {
        self.recent.pop_back();
    }
}
