//! Commands that arrive after their sender's view has gone out of date.
//!
//! A command may name the view that it was made on. Players act at the same time, so one that
//! merely crosses a frame on its way is an ordinary command. One that was held up is judged as an
//! intent, from that view and what its sender has done since.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::Duration;

use roomlog_core::{At, Code, Refusal};
use smol_str::SmolStr;

use super::clocks::Moment;
use super::staleness::MOST_OWN_APPENDS;

/// How long a frame and a command may take to cross. It is above a poor mobile link's round trip,
/// and below a turn.
pub(super) const CROSSING: Duration = Duration::from_secs(1);

/// Refused intents that a room remembers: four of the longest queues.
const REFUSALS_KEPT: usize = 1024;

/// The positions that one client has been shown.
#[derive(Default)]
pub(super) struct Shown {
    /// The latest that has had time to reach the client, before those in `recent`.
    received: Option<At>,
    /// Oldest first, and at most one a tick.
    recent: VecDeque<(Moment, At)>,
}

impl Shown {
    /// A view after a gap, such as the first of a connection. Nothing that was made before it is on
    /// time.
    pub fn resync(&mut self, at: At) {
        self.received = Some(at);
        self.recent.clear();
    }

    pub fn tick(&mut self, at: At, now: Moment) {
        let has_arrived = |(sent, _): &mut (Moment, At)| *sent + CROSSING <= now;
        while let Some((_, received)) = self.recent.pop_front_if(has_arrived) {
            self.received = Some(received);
        }
        self.recent.push_back((now, at));
    }

    /// The latest that has had time to reach the client.
    pub fn received(&self, now: Moment) -> Option<At> {
        let arrived = self
            .recent
            .iter()
            .rfind(|(sent, _)| *sent + CROSSING <= now);
        match arrived {
            Some((_, at)) => Some(*at),
            None => self.received,
        }
    }
}

/// The latest commits of one client. They make none of its commands stale.
#[derive(Clone, Default)]
pub(super) struct OwnCommits(VecDeque<RangeInclusive<At>>);

impl OwnCommits {
    pub fn add(&mut self, events: RangeInclusive<At>) {
        if self.0.len() == MOST_OWN_APPENDS {
            self.0.pop_front();
        }
        self.0.push_back(events);
    }

    pub fn iter(&self) -> impl Iterator<Item = RangeInclusive<At>> {
        self.0.iter().cloned()
    }
}

/// Intents that were lately refused. The first copy of one may still be on its way, over the link
/// that was given up, and must not be applied after its sender was told that it was not.
#[derive(Default)]
pub(super) struct RefusedIntents(VecDeque<(SmolStr, SmolStr)>);

impl RefusedIntents {
    pub fn add(&mut self, actor: &SmolStr, id: &SmolStr) {
        // A queue reports its refusals again each time that it pauses.
        if self.check(actor, id).is_err() {
            return;
        }
        if self.0.len() == REFUSALS_KEPT {
            self.0.pop_front();
        }
        self.0.push_back((actor.clone(), id.clone()));
    }

    pub fn check(&self, actor: &str, id: &str) -> Result<(), Refusal> {
        let was_refused = self
            .0
            .iter()
            .any(|(sender, refused)| refused == id && sender == actor);
        if was_refused {
            return Err(Refusal::new(
                Code::IntentVoid,
                "it was sent again as an intent, which was refused",
            ));
        }
        Ok(())
    }
}
