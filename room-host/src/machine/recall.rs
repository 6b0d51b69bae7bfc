//! Jobs that wait for earlier states of the room to be loaded. Other actors' jobs go on meanwhile.

use std::collections::VecDeque;
use std::time::Duration;

use roomlog_core::Head;

use super::clocks::Moment;
use super::io::{Op, Operation};
use super::job::Job;
use super::outbox::Outbox;

/// A room may load an earlier state this often. Past the rate a job waits, and is not refused:
/// whether it needs a load depends on how many events its sender did not see.
const INTERVAL: Duration = Duration::from_millis(200);

/// How far it may get ahead of that, as when a whole table comes back at once.
const BURST: Duration = Duration::from_secs(4);

/// One load is under way at a time: that of the first job.
#[derive(Default)]
pub(super) struct Recalls {
    waiting: VecDeque<(Job, Vec<u64>)>,
    under_way: Option<Op>,
    /// When the loads so far would have been allowed at the steady rate.
    paid_until: Moment,
}

impl Recalls {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// `seqs` are those of the states that it needs, in order.
    pub fn add(&mut self, job: Job, seqs: Vec<u64>) {
        self.waiting.push_back((job, seqs));
    }

    /// An actor's jobs keep their order.
    pub fn holds_up(&self, job: &Job) -> bool {
        let mut waiting = self.waiting.iter();
        waiting.any(|(earlier, _)| earlier.actor() == job.actor())
    }

    pub fn next_wake(&self, now: Moment) -> Option<Moment> {
        if self.is_empty() || self.under_way.is_some() {
            return None;
        }
        Some(now + self.paid_until.since(now).saturating_sub(BURST))
    }

    pub fn start_if_due(&mut self, head: &Head, now: Moment, outbox: &mut Outbox) {
        if let Some((_, seqs)) = self.waiting.front()
            && self.next_wake(now).is_some_and(|due| due <= now)
        {
            self.paid_until = self.paid_until.max(now) + INTERVAL;
            self.under_way = Some(outbox.start(Operation::Recall(head.clone(), seqs.clone())));
        }
    }

    /// The job that the operation was for; none if that is not the one under way.
    pub fn end(&mut self, op: Op) -> Option<Job> {
        self.under_way.take_if(|under_way| *under_way == op)?;
        self.waiting.pop_front().map(|(job, _)| job)
    }

    /// Gives up the load, and returns the jobs in order.
    pub fn break_off(&mut self, outbox: &mut Outbox) -> Vec<Job> {
        if let Some(op) = self.under_way.take() {
            outbox.cancel(op);
        }
        self.waiting.drain(..).map(|(job, _)| job).collect()
    }
}
