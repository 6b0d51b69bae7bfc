//! The one append, probe or take-back that a room has under way.

use std::sync::Arc;

use roomlog_core::{Append, Batch, Head, Origin, Receipt, Refusal, Submission};
use smol_str::SmolStr;

use super::candidate::Candidate;
use super::clocks::Moment;
use super::io::{Answer, Op, Operation};
use super::job::{Job, Pause};
use super::outbox::Outbox;
use super::take_back::TakeBack;
use crate::messages::Rejection;

#[derive(Default)]
pub(super) struct InFlight(Option<Started>);

pub(super) struct Started {
    op: Op,
    pub since: Moment,
    pub purpose: Purpose,
}

pub(super) enum Purpose {
    Append(Job, PendingAppend),
    /// A probe for the job's own command id.
    CheckRepeat(Job, UnlessRepeat),
    /// A probe for the receipts that the job needs before it can be decided.
    FetchReceipts(Job),
    /// Building a take-back's candidate.
    TakeBack(Job, Box<TakeBack>),
    /// A probe that only asks whether the room is still this host's.
    Recheck,
}

/// An append, and what follows once it is durable.
pub(super) struct PendingAppend {
    pub append: Arc<Append>,
    pub answer: Answer,
    /// For a checkout: what is swapped in.
    pub candidate: Option<Box<Candidate>>,
    /// For a queue of intents that is not yet to be answered.
    pub pause: Option<Box<Pause>>,
}

/// The answer to a command that stores nothing now. It may have been stored before, and then that
/// result stands.
pub(super) struct UnlessRepeat {
    pub id: SmolStr,
    pub submission: Submission,
    pub answer: Result<Answer, Rejection>,
    /// For a sender who is kept out, and is not to learn which ids the room has.
    pub hides_reuse: bool,
}

impl InFlight {
    pub fn is_busy(&self) -> bool {
        self.0.is_some()
    }

    pub fn is(&self, op: Op) -> bool {
        self.0.as_ref().is_some_and(|started| started.op == op)
    }

    pub fn job(&self) -> Option<&Job> {
        match &self.0.as_ref()?.purpose {
            Purpose::Append(job, _)
            | Purpose::CheckRepeat(job, _)
            | Purpose::TakeBack(job, _)
            | Purpose::FetchReceipts(job) => Some(job),
            Purpose::Recheck => None,
        }
    }

    pub fn start(
        &mut self,
        operation: Operation,
        purpose: Purpose,
        now: Moment,
        outbox: &mut Outbox,
    ) {
        self.0 = Some(Started {
            op: outbox.start(operation),
            since: now,
            purpose,
        });
    }

    /// Gives up on the operation under way, and returns its job.
    pub fn break_off(&mut self) -> Option<Job> {
        self.0.take()?.purpose.into_job()
    }

    /// None if that is not the operation under way.
    pub fn end(&mut self, op: Op) -> Option<Started> {
        self.0.take_if(|started| started.op == op)
    }
}

impl Purpose {
    pub fn into_job(self) -> Option<Job> {
        match self {
            Self::Append(job, _)
            | Self::CheckRepeat(job, _)
            | Self::TakeBack(job, _)
            | Self::FetchReceipts(job) => Some(job),
            Self::Recheck => None,
        }
    }
}

impl PendingAppend {
    /// One that is answered with where it leaves the room.
    pub fn new(append: Append) -> Self {
        Self {
            answer: Answer::At(append.head().at),
            append: Arc::new(append),
            candidate: None,
            pause: None,
        }
    }

    /// One that confirms a candidate after `head`. `batch` is empty, unless it is a take-back's.
    pub fn of_checkout(
        mut candidate: Box<Candidate>,
        head: &Head,
        origin: &Origin,
        batch: &Batch,
    ) -> Result<Self, Refusal> {
        let commit = candidate.confirm(origin, batch)?;
        let mut pending = Self::new(commit.after(head)?);
        pending.candidate = Some(candidate);
        Ok(pending)
    }
}

impl UnlessRepeat {
    pub fn resolve(self, stored: Option<Receipt>) -> Result<Answer, Rejection> {
        let Some(receipt) = stored else {
            return self.answer;
        };
        match receipt.repeated_by(&self.id, &self.submission) {
            Ok(first) => Ok(Answer::At(first.at)),
            Err(_) if self.hides_reuse => self.answer,
            Err(reused) => Err(reused.into()),
        }
    }
}
