//! A checkout that the rules ask for. It is built as a GM's is, but the room stores nothing else
//! meanwhile, so it cannot go stale and nobody confirms it.

use std::collections::BTreeSet;

use roomlog_core::{Batch, Code, Commit, Error, Origin, Refusal, Result, Savepoint};

use super::candidate::{Candidate, CandidateBuilder};
use super::in_flight::{PendingAppend, Purpose};
use super::io::{Op, Operation};
use super::job::{Job, Task};
use super::next::Next;
use super::note::Trouble;
use super::runner::JobRunner;

pub(super) struct TakeBack {
    pub to: Savepoint,
    /// Empty, and under the command's own id.
    pub commit: Commit,
    pub origin: Origin,
    pub batch: Batch,
}

impl JobRunner<'_> {
    pub fn start_take_back(&mut self, mut job: Job, take_back: Box<TakeBack>) -> Next {
        let lobby = &self.room.state.cartridge().manifest().lobby;
        let is_created_by_command = !lobby.create.is_empty();
        if is_created_by_command && take_back.to.seq() == 0 {
            let error = Error::invalid("the command that created the room cannot be taken back");
            return self.take_back_failed(job, &error);
        }
        if let Err(too_many) = self.requests.checkouts.rate.admit(self.clocks.monotonic) {
            return self.fail(job, too_many);
        }

        let builder = CandidateBuilder {
            head: self.room.head.clone(),
            to: self.room.head.at.with_seq(take_back.to.seq()).into(),
            id: String::new(),
            commit: take_back.commit.clone(),
            origin: take_back.origin.clone(),
            reason: None,
            current: self.room.viewable(),
            fog: self.room.fog.clone(),
            // Views that were made ahead of time would lack the decision's own events.
            viewers: BTreeSet::new(),
            gms: BTreeSet::new(),
        };
        job.is_take_back = true;
        let build = Operation::Build(Box::new(builder));
        self.start(build, Purpose::TakeBack(job, take_back));
        Next::Continue
    }

    pub fn take_back_built(&mut self, op: Op, built: Result<Box<Candidate>>) -> Next {
        let Some(started) = self.room.in_flight.end(op) else {
            return Next::Continue;
        };
        let Purpose::TakeBack(job, take_back) = started.purpose else {
            return Next::Continue;
        };

        match built.and_then(|candidate| self.confirm_take_back(candidate, &take_back)) {
            Ok(pending) => {
                self.start_append(job, pending);
                Next::Continue
            }
            Err(Error::Fenced(_)) => {
                self.requeue(job);
                Next::reload_after_takeover()
            }
            Err(outage) if outage.is_transient() => {
                self.requests.checkouts.rate.refund_latest();
                self.fail(job, outage.into())
            }
            Err(error) => self.take_back_failed(job, &error),
        }
    }

    fn confirm_take_back(
        &self,
        candidate: Box<Candidate>,
        take_back: &TakeBack,
    ) -> Result<PendingAppend> {
        let origin = Origin {
            time: self.clocks.database,
            ..take_back.origin.clone()
        };
        let pending =
            PendingAppend::of_checkout(candidate, &self.room.head, &origin, &take_back.batch)?;
        Ok(pending)
    }

    fn take_back_failed(&mut self, job: Job, error: &Error) -> Next {
        self.outbox
            .note_trouble(Trouble::CheckoutFailed, error.to_string());
        if let Task::Timer(name) = job.task {
            return self.run(Job::internal(Task::TimerWithoutCommand(name)), None);
        }
        // The cause may name positions, and a state that the sender does not see.
        let message =
            "the rules asked for a take-back that cannot be made; the host's log has the cause";
        self.fail(job, Refusal::new(Code::Panicked, message).into())
    }
}
