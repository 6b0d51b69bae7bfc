//! A job's way from the queue to its answer: decided, then appended or probed for, then concluded.

use std::sync::Arc;

use roomlog_core::cartridge::Dice;
use roomlog_core::{Code, Error, Head, Limits, Receipt, Refusal, Result, RoomState};
use roomlog_event_store::Appended;
use smol_str::SmolStr;

use super::candidate::Candidate;
use super::clocks::{Clocks, Moment};
use super::decider::{Decider, Resolution, ViewCheck, is_panic};
use super::engine_jobs;
use super::in_flight::{PendingAppend, Purpose};
use super::intents::{self, Receipts};
use super::io::{Answer, Op, Operation};
use super::job::{Job, Pause, SendersView, Task};
use super::next::Next;
use super::note::{AppendOutcome, LivenessReason, Note, Trouble};
use super::outbox::Outbox;
use super::requests::Requests;
use super::room::LoadedRoom;
use super::staleness::NeedsPast;
use crate::messages::{IntentResult, Notice, Rejection};

/// A job is given up after other writers have got in first this often.
const MOST_CONFLICTS: u32 = 3;

/// The parts that a job touches, borrowed for one step.
pub(super) struct JobRunner<'a> {
    pub room: &'a mut LoadedRoom,
    pub requests: &'a mut Requests,
    pub outbox: &'a mut Outbox,
    pub dice: &'a mut Dice,
    pub clocks: Clocks,
    pub limits: Limits,
    pub may_roll_back: bool,
}

impl JobRunner<'_> {
    /// Runs jobs until one has to wait for the database, or none is due.
    pub fn run_due(&mut self) -> Next {
        while let Some(job) = self.next_job() {
            match self.run(job, None) {
                Next::Continue => {}
                next => return next,
            }
        }
        let recalls = &mut self.requests.jobs.recalls;
        recalls.start_if_due(&self.room.head, self.clocks.monotonic, self.outbox);
        Next::Continue
    }

    fn next_job(&mut self) -> Option<Job> {
        let now = self.clocks.monotonic;
        let requests = &mut *self.requests;
        if !self.room.in_flight.is_busy()
            && requests.presence.next_due().is_some_and(|due| due <= now)
        {
            requests.jobs.enqueue_presence();
        }
        requests.jobs.next_job(self.room, self.clocks)
    }

    pub fn recalled(&mut self, op: Op, states: Result<Vec<RoomState>>) -> Next {
        let Some(mut job) = self.requests.jobs.recalls.end(op) else {
            return Next::Continue;
        };
        match states {
            Ok(states) => {
                let by_seq = states
                    .into_iter()
                    .map(|state| (state.seq(), Arc::new(state)));
                job.past.extend(by_seq);
                self.requests.jobs.push_front(job);
                Next::Continue
            }
            Err(error) => self.fail(job, error.into()),
        }
    }

    pub fn appended(&mut self, op: Op, appended: Result<Appended>) -> Next {
        let Some(started) = self.room.in_flight.end(op) else {
            return Next::Continue;
        };
        let Purpose::Append(job, pending) = started.purpose else {
            return Next::Continue;
        };

        let outcome = classify(&appended);
        if outcome != AppendOutcome::Stored {
            self.room.drop_trial();
        }
        let took = self.clocks.monotonic.since(started.since);
        self.outbox.note(Note::Appended(outcome, took));

        match appended {
            Ok(Appended::Stored) => self.stored(job, pending, started.since),
            Ok(Appended::Repeated(_, receipt)) => self.repeated(job, &receipt),
            Err(Error::Fenced(_)) => {
                self.requeue(job);
                Next::reload_after_takeover()
            }
            Err(lost @ Error::Conflict { .. }) => {
                self.requeue(job);
                Next::Reload(lost.to_string())
            }
            // Taking a new epoch settles it: the append has landed by then, or never will.
            Err(unknown @ Error::OutcomeUnknown(_)) => {
                self.reject(&job, Rejection::OutcomeUnknown);
                Next::Reload(unknown.to_string())
            }
            Err(Error::Refused(reused)) if reused.code == Code::CommandIdReused => {
                self.fail(job, reused.into())
            }
            Err(error) => self.append_failed(job, &pending, error),
        }
    }

    pub fn probed(&mut self, op: Op, probed: Result<(Head, Vec<(SmolStr, Receipt)>)>) -> Next {
        let Some(started) = self.room.in_flight.end(op) else {
            return Next::Continue;
        };
        self.room.ownership.probe_ended(self.clocks.monotonic);

        let known = &self.room.head;
        let receipts = match probed {
            Ok((head, receipts)) if head.epoch == known.epoch && head.hash == known.hash => {
                receipts
            }
            Ok(_) | Err(Error::NotFound(_)) => {
                if let Some(job) = started.purpose.into_job() {
                    self.requeue(job);
                }
                return Next::reload_after_takeover();
            }
            Err(error) => {
                return match started.purpose.into_job() {
                    Some(job) => self.fail(job, error.into()),
                    None => Next::Continue,
                };
            }
        };
        self.room.ownership.verify(started.since);

        match started.purpose {
            Purpose::FetchReceipts(job) => self.run(job, Some(receipts.into_iter().collect())),
            Purpose::CheckRepeat(job, unless_repeat) => {
                let stored = receipts.into_iter().next().map(|(_, receipt)| receipt);
                match unless_repeat.resolve(stored) {
                    Ok(answer) => {
                        self.answer(job, answer);
                        Next::Continue
                    }
                    Err(rejection) => self.fail(job, rejection),
                }
            }
            Purpose::Recheck | Purpose::Append(..) | Purpose::TakeBack(..) => Next::Continue,
        }
    }

    /// `receipts` answers an earlier [`Resolution::FetchReceipts`].
    pub fn run(&mut self, mut job: Job, receipts: Option<Receipts>) -> Next {
        if let Some(due) = self.requests.jobs.awaited_effect(&job) {
            self.defer(due, job);
            return Next::Continue;
        }

        let resolution = match self.decide(&job, receipts) {
            Ok(resolution) => resolution,
            Err(refusal) if is_panic(&refusal) && !job.is_migration() => {
                // A script cannot reach the state that is kept, so that is still sound.
                if self.room.state.cartridge().is_script() {
                    self.outbox
                        .note_trouble(Trouble::ScriptFailed, refusal.message);
                    return self.fail(job, Rejection::panicked());
                }
                self.reject(&job, Rejection::panicked());
                return Next::Reload(refusal.message);
            }
            Err(refusal) => return self.fail(job, refusal.into()),
        };

        match resolution {
            Resolution::Store(pending) => self.start_append(job, pending),
            Resolution::AnswerUnlessRepeat(unless_repeat) => {
                let probe = Operation::Probe(vec![unless_repeat.id.clone()]);
                self.start(probe, Purpose::CheckRepeat(job, unless_repeat));
            }
            Resolution::FetchReceipts(ids) => {
                self.start(Operation::Probe(ids), Purpose::FetchReceipts(job));
            }
            Resolution::Defer(due, effect) => {
                job.task = Task::Effect(effect);
                self.room.pin_state();
                self.defer(due, job);
            }
            Resolution::Pause(pause) => {
                self.room.pin_state();
                self.pause(job, pause);
            }
            Resolution::Recall(NeedsPast(seqs)) => self.requests.jobs.recalls.add(job, seqs),
            Resolution::TakeBack(take_back) => return self.start_take_back(job, take_back),
            Resolution::Answer(answer) => self.answer(job, answer),
        }
        Next::Continue
    }

    fn decide(&mut self, job: &Job, receipts: Option<Receipts>) -> Result<Resolution, Refusal> {
        match &job.task {
            Task::Command {
                caller,
                id,
                command,
            } => {
                let view_check = self.view_check(job.view, &caller.actor, id);
                self.decider(job).command(caller, id, command, view_check)
            }
            Task::Effect(effect) => self.decider(job).effect(effect),
            Task::Intents(queue) => match receipts {
                Some(receipts) => intents::decide(&mut self.decider(job), queue, &receipts),
                None => Ok(Resolution::FetchReceipts(queue.ids())),
            },
            Task::Confirm { caller, id } => {
                let candidate = self.requests.checkouts.take_candidate(
                    id,
                    self.room,
                    &self.requests.audience,
                    self.clocks,
                    self.dice,
                    self.outbox,
                );
                self.decider(job).confirm(caller, id, candidate)
            }
            Task::Timer(name) => engine_jobs::timer(&mut self.decider(job), name),
            Task::TimerWithoutCommand(name) => {
                engine_jobs::fire(&mut self.decider(job), name, None)
            }
            Task::Presence => {
                let now = self.clocks.monotonic;
                self.requests.presence.update(self.room, now, self.outbox);
                match self.requests.presence.take_due(now) {
                    Some(command) => Ok(engine_jobs::presence(&mut self.decider(job), &command)),
                    None => Ok(Resolution::Answer(Answer::Done)),
                }
            }
            Task::Migrate => engine_jobs::migrate(&mut self.decider(job)),
            Task::Unlist => engine_jobs::unlist(&mut self.decider(job)),
        }
    }

    fn decider<'a>(&'a mut self, job: &'a Job) -> Decider<'a> {
        Decider {
            room: self.room,
            past: &job.past,
            is_visitor: job.is_visitor,
            entrance: job.entrance,
            dice: self.dice,
            outbox: self.outbox,
            now: self.clocks.monotonic,
            time: self.clocks.database,
            limits: self.limits,
            may_roll_back: self.may_roll_back,
        }
    }

    fn view_check(&mut self, view: Option<SendersView>, actor: &str, id: &str) -> ViewCheck {
        let Some(view) = view else {
            return ViewCheck::None;
        };
        if let Err(refusal) = self.requests.jobs.refused_intents.check(actor, id) {
            return ViewCheck::Failed(refusal);
        }

        let audience = &mut self.requests.audience;
        // Whether its view is the expected one may depend on hidden events. So if it is not, only
        // what lies between the two is judged, and nothing that has crossed the command since.
        let until = match audience.expected_view(view, self.clocks.monotonic) {
            Some(expected) if view.at >= expected => return ViewCheck::SameBranch(view.at),
            Some(expected) => expected,
            None => self.room.head.at,
        };
        let own = audience.own_commits(view.client).cloned();
        ViewCheck::Unchanged(view.at..=until, own.unwrap_or_default())
    }

    pub fn start(&mut self, operation: Operation, purpose: Purpose) {
        let now = self.clocks.monotonic;
        self.room
            .in_flight
            .start(operation, purpose, now, self.outbox);
    }

    pub fn start_append(&mut self, job: Job, pending: PendingAppend) {
        let append = Operation::Append(pending.append.clone());
        self.start(append, Purpose::Append(job, pending));
    }

    /// Answers the job, and brings what is shown up to its append.
    fn stored(&mut self, job: Job, pending: PendingAppend, sent: Moment) -> Next {
        let append = &pending.append;
        let before = self.room.head.at;
        let audience = &mut self.requests.audience;
        if let Some(own) = job.client.and_then(|client| audience.own_commits(client))
            && pending.candidate.is_none()
        {
            own.add(before.with_seq(before.seq + 1)..=append.head().at);
        }
        match pending.pause {
            Some(pause) => self.pause(job, pause),
            None => self.answer(job, pending.answer),
        }

        self.room.advance_head(append, sent);
        if let Some(candidate) = pending.candidate {
            self.swap(*candidate);
            return Next::Continue;
        }
        if let Err(refusal) = self.room.fold(append, self.clocks.monotonic) {
            return Next::Reload(format!("the fold is not pure: {refusal}"));
        }
        self.requests.audience.schedule_tick(self.clocks.monotonic);
        Next::Continue
    }

    fn pause(&mut self, mut job: Job, pause: Box<Pause>) {
        let due = pause.due;
        if let Task::Intents(queue) = &mut job.task {
            self.remember_refused(&queue.caller.actor, &pause.settled);
            queue.pause = Some(pause);
        }
        self.defer(due, job);
    }

    fn defer(&mut self, due: Moment, mut job: Job) {
        job.past.clear();
        self.requests.jobs.defer(due, job);
    }

    /// Puts a candidate in the room's place, once its checkout is durable. It only moves what was
    /// built.
    fn swap(&mut self, candidate: Candidate) {
        let audience = &mut self.requests.audience;
        let old_room = self.room.swap(candidate.replacement);
        let old_frames = audience.start_over();

        audience.adopt_frames(candidate.frames, self.room.head.at, self.clocks.database);
        audience.show_whole_views(self.room, self.clocks, self.outbox);

        self.outbox
            .discard(Box::new((old_room, old_frames, candidate.previews)));
        self.outbox.note(Note::Swapped);
    }

    fn repeated(&mut self, job: Job, receipt: &Receipt) -> Next {
        if matches!(job.task, Task::Intents(_)) {
            self.requeue(job);
            return Next::Reload("an intent was stored meanwhile".into());
        }

        self.answer(job, Answer::At(receipt.at));
        // The store reports a repeat ahead of fencing. A timer would otherwise stay due here for
        // ever.
        if receipt.at > self.room.head.at {
            return Next::reload_after_takeover();
        }
        Next::Continue
    }

    fn append_failed(&mut self, job: Job, pending: &PendingAppend, error: Error) -> Next {
        self.outbox
            .note_trouble(Trouble::AppendFailed, error.to_string());
        if pending.candidate.is_none() || job.is_take_back {
            return self.fail(job, error.into());
        }

        // Its candidate is spent, so sending the same again would not help.
        let spent = Refusal::new(
            Code::CheckoutCandidateInvalidated,
            "it could not be stored: prepare it again",
        );
        let notice = Notice::CheckoutDropped {
            reason: spent.clone(),
        };
        self.requests.audience.tell_gms(&notice, self.outbox);
        self.fail(job, spent.into())
    }

    /// Has the job decided again after the reload that must follow.
    pub fn requeue(&mut self, mut job: Job) {
        job.conflicts += 1;
        if job.conflicts > MOST_CONFLICTS {
            self.reject(&job, Rejection::contended());
        } else {
            self.requests.jobs.push_front(job);
        }
    }

    fn answer(&mut self, job: Job, answer: Answer) {
        if let Task::Intents(queue) = &job.task
            && let Answer::Intents(results) = &answer
        {
            self.remember_refused(&queue.caller.actor, results);
        }
        if let Some(ticket) = job.ticket {
            self.outbox.answer(ticket, answer);
        }
    }

    fn remember_refused(&mut self, actor: &SmolStr, results: &[IntentResult]) {
        for result in results.iter().filter(|result| result.refused.is_some()) {
            self.requests.jobs.refused_intents.add(actor, &result.id);
        }
    }

    /// Only tells the sender, if there is one. That is enough where a reload follows.
    fn reject(&mut self, job: &Job, rejection: Rejection) {
        let Some(ticket) = job.ticket else {
            return;
        };
        match (&job.task, rejection) {
            // A refusal of the whole queue would deny the intents that were applied before it paused.
            (Task::Intents(queue), Rejection::Refused(refusal)) if queue.pause.is_some() => {
                let results = queue.with_rest_refused(&refusal);
                self.remember_refused(&queue.caller.actor, &results);
                self.outbox.answer(ticket, Answer::Intents(results));
            }
            (_, rejection) => self.outbox.reject(ticket, rejection),
        }
    }

    pub fn fail(&mut self, job: Job, rejection: Rejection) -> Next {
        match job.task {
            Task::Migrate => return self.fail_migration(rejection),
            Task::Timer(_) | Task::TimerWithoutCommand(_) => {
                self.room.timers.pause_after_failure(self.clocks.monotonic);
            }
            Task::Presence if matches!(rejection, Rejection::Refused(_)) => {}
            Task::Presence => self.requests.presence.run_again(self.clocks.monotonic),
            _ => self.reject(&job, rejection),
        }
        Next::Continue
    }

    /// New rules must not run on a state that is in the old ones' terms.
    fn fail_migration(&mut self, rejection: Rejection) -> Next {
        let Rejection::Refused(cause) = rejection else {
            return Next::AbandonForNow(LivenessReason::Outage);
        };
        self.outbox
            .note_trouble(Trouble::MigrationFailed, cause.to_string());
        let refusal = Refusal::new(
            Code::RoomUnreadable,
            "the room could not be migrated to this version of its rules",
        );
        Next::AbandonForGood(refusal.into())
    }
}

fn classify(appended: &Result<Appended>) -> AppendOutcome {
    match appended {
        Ok(Appended::Stored) => AppendOutcome::Stored,
        Ok(Appended::Repeated(..)) => AppendOutcome::Repeated,
        Err(Error::Refused(reused)) if reused.code == Code::CommandIdReused => {
            AppendOutcome::Repeated
        }
        Err(Error::Conflict { .. } | Error::Fenced(_)) => AppendOutcome::Lost,
        Err(Error::OutcomeUnknown(_)) => AppendOutcome::Unknown,
        Err(_) => AppendOutcome::Failed,
    }
}
