//! Deciding what a job comes to, with the room as it is.

use std::sync::Arc;

use rand::rngs::ChaCha12Rng;
use roomlog_core::cartridge::Decision;
use roomlog_core::{
    At, Batch, Caller, Cause, Code, Command, Commit, ENGINE_ACTOR, EngineEvent, Limits, Origin,
    Reads, Refusal, RequestDigest, RoomState, Submission, Time, migration,
};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::candidate::Candidate;
use super::clocks::Moment;
use super::in_flight::{PendingAppend, UnlessRepeat};
use super::io::Answer;
use super::job::Effect;
use super::lateness::OwnCommits;
use super::note::{Note, Trouble};
use super::outbox::Outbox;
use super::room::LoadedRoom;
use crate::messages::Rejection;
use crate::premise::Premise;

/// What a job comes to.
pub(super) enum Resolution {
    Store(PendingAppend),
    Answer(Answer),
    AnswerUnlessRepeat(UnlessRepeat),
    /// Decide again with the receipts of these commands.
    FetchReceipts(Vec<SmolStr>),
    /// Decide this instead, later.
    Defer(Moment, Effect),
}

/// What must hold of the view that a command was made on.
pub(super) enum ViewCheck {
    /// It names none.
    None,
    /// It came on time, so only a rewind stands in its way.
    SameBranch(At),
    /// It came late, and is judged as an intent.
    Unchanged(At, OwnCommits),
    Failed(Refusal),
}

/// A loaded room, and all else that deciding needs.
pub(super) struct Decider<'a> {
    pub room: &'a mut LoadedRoom,
    pub dice: &'a mut ChaCha12Rng,
    pub outbox: &'a mut Outbox,
    pub now: Moment,
    pub time: Time,
    pub limits: Limits,
}

pub(super) fn is_panic(refusal: &Refusal) -> bool {
    refusal.code == Code::Panicked
}

impl Decider<'_> {
    pub fn command(
        &mut self,
        caller: &Caller,
        id: &SmolStr,
        sent: &RawValue,
        view_check: ViewCheck,
    ) -> Result<Resolution, Refusal> {
        let (command, submission) = match self.read_command(caller, sent) {
            Ok(read) => read,
            // Another release may have read it, and stored it.
            Err(refusal) => return refuse(id, Submission::of_unread(&caller.actor, sent), refusal),
        };
        let state = &self.room.state;
        let Decision { batch, reads } = state.decide(&command, caller, self.time, self.dice);

        if let Err(refusal) = self.check_admissible(view_check, &reads) {
            return refuse(id, submission, refusal);
        }
        let batch = match batch {
            Ok(batch) => batch,
            Err(refusal) => return refuse(id, submission, refusal),
        };

        if let Some(delay) = batch.delay
            && !batch.is_empty()
        {
            let effect = Effect {
                actor: caller.actor.clone(),
                id: id.clone(),
                submission,
                premise: Premise {
                    at: self.room.head.at,
                    reads: Some(reads),
                },
                batch,
            };
            return Ok(Resolution::Defer((self.now + delay).next_tick(), effect));
        }

        let origin = Origin::new(&caller.actor, self.time);
        self.store(id, submission, &origin, &batch)
    }

    pub fn effect(&mut self, effect: &Effect) -> Result<Resolution, Refusal> {
        let submission = effect.submission.clone();
        if !effect.premise.holds(&self.room.head, &self.room.state) {
            self.outbox.note(Note::EffectStale);
            let stale = Refusal::new(
                Code::EffectStale,
                "something that it read changed before it could be applied",
            );
            return refuse(&effect.id, submission, stale);
        }

        let origin = Cause::Effect(effect.premise.at).origin(&effect.actor, self.time);
        self.store(&effect.id, submission, &origin, &effect.batch)
    }

    /// A timer fires once whatever its command comes to, or it would be due for ever. But one that
    /// these rules cannot read stays pending, since another release may have set it.
    pub fn timer(&mut self, name: &SmolStr) -> Result<Resolution, Refusal> {
        let timer = self.room.state.engine().timers()[name].clone();
        let cause = Cause::Timer(self.room.head.at.with_seq(timer.set_at));
        let cartridge = self.room.state.cartridge();

        let fired = match cartridge.read_timer_command(&timer.command) {
            Ok(command) => self.fire(name, cause, Some(&command)),
            Err(panic) if is_panic(&panic) => Err(panic),
            Err(unreadable) => {
                self.note_timer_refused(format!(
                    "{name} stays pending until a binary can read its command: {unreadable}"
                ));
                self.room.timers.pass_over(&timer);
                return Ok(Resolution::Answer(Answer::Done));
            }
        };
        fired.or_else(|refusal| {
            self.note_timer_refused(format!("{name}: {refusal}"));
            self.fire(name, cause, None)
        })
    }

    fn note_timer_refused(&mut self, details: String) {
        let note = Note::Trouble(Trouble::TimerRefused, details);
        self.outbox.note(note);
    }

    pub fn migrate(&mut self) -> Result<Resolution, Refusal> {
        let mut trial = self.room.take_trial();
        let Some(append) = migration(&self.room.head, &mut trial, self.time, self.limits)? else {
            self.room.state = Arc::new(trial);
            return Ok(Resolution::Answer(Answer::Done));
        };
        self.room.keep_trial(trial);
        Ok(Resolution::Store(PendingAppend::new(append)))
    }

    pub fn confirm(
        &mut self,
        caller: &Caller,
        id: &SmolStr,
        candidate: Result<Box<Candidate>, Rejection>,
    ) -> Result<Resolution, Refusal> {
        let mut candidate = match candidate {
            Ok(candidate) => candidate,
            Err(rejection) => {
                let submission = RequestDigest::default().into();
                return Ok(unless_repeat(id, submission, Err(rejection)));
            }
        };

        let commit = candidate.confirm(&Origin::new(&caller.actor, self.time))?;
        let mut pending = PendingAppend::new(commit.after(&self.room.head)?);
        pending.candidate = Some(candidate);
        Ok(Resolution::Store(pending))
    }

    /// Reads a command as it came off the wire.
    pub fn read_command(
        &self,
        caller: &Caller,
        sent: &RawValue,
    ) -> Result<(Command, Submission), Refusal> {
        let cartridge = self.room.state.cartridge();
        let command = cartridge.read_command(sent.get())?;
        let submission = Submission::of_command(cartridge, &caller.actor, sent, &command);
        Ok((command, submission))
    }

    pub fn new_commit(&self, id: &str, submission: Submission) -> Result<Commit, Refusal> {
        Ok(Commit::new(id, submission)?.within(self.limits))
    }

    /// Refuses if anyone else has changed what was read since `seen`.
    pub fn check_premise(&self, seen: At, reads: &Reads, own: &OwnCommits) -> Result<(), Refusal> {
        self.check_history(seen)?;
        if !own.are_all_changes(&self.room.state, seen, reads) {
            return Err(Refusal::new(
                Code::IntentStale,
                "something that it relied on changed before it arrived",
            ));
        }
        Ok(())
    }

    /// Refuses a position that does not lead to the room as it is.
    fn check_history(&self, seen: At) -> Result<(), Refusal> {
        let head = self.room.head.at;
        if seen.branch != head.branch {
            return Err(Refusal::new(
                Code::IntentForked,
                "the room was rewound before it arrived",
            ));
        }
        if seen.seq > head.seq {
            return Err(Refusal::new(
                Code::IntentStale,
                "the room no longer has the view that it was made on",
            ));
        }
        Ok(())
    }

    /// These refusals go ahead of the rules' own.
    fn check_admissible(&self, view_check: ViewCheck, reads: &Reads) -> Result<(), Refusal> {
        match view_check {
            ViewCheck::None => {}
            ViewCheck::SameBranch(seen) => self.check_history(seen)?,
            ViewCheck::Unchanged(seen, own) => self.check_premise(seen, reads, &own)?,
            ViewCheck::Failed(refusal) => return Err(refusal),
        }
        self.room.state.check_open(self.time)
    }

    fn fire(
        &mut self,
        name: &SmolStr,
        cause: Cause,
        command: Option<&Command>,
    ) -> Result<Resolution, Refusal> {
        let origin = cause.origin(ENGINE_ACTOR, self.time);
        let mut commit = self.new_commit(&cause.command_id(), RequestDigest::default().into())?;
        let mut trial = self.room.take_trial();
        let fired = EngineEvent::TimerFired { name: name.clone() };
        commit.event(&mut trial, &origin, &fired)?;

        if let Some(command) = command {
            let decision = trial.decide(command, &Caller::gm(ENGINE_ACTOR), self.time, self.dice);
            commit.add(&mut trial, &origin, &decision.batch?)?;
        }
        self.seal(commit, trial)
    }

    fn store(
        &mut self,
        id: &SmolStr,
        submission: Submission,
        origin: &Origin,
        batch: &Batch,
    ) -> Result<Resolution, Refusal> {
        if batch.is_empty() {
            let unchanged = Answer::At(self.room.head.at);
            return Ok(unless_repeat(id, submission, Ok(unchanged)));
        }
        self.commit_batch(id, submission.clone(), origin, batch)
            .or_else(|refusal| refuse(id, submission, refusal))
    }

    fn commit_batch(
        &mut self,
        id: &str,
        submission: Submission,
        origin: &Origin,
        batch: &Batch,
    ) -> Result<Resolution, Refusal> {
        let mut commit = self.new_commit(id, submission)?;
        let mut trial = self.room.take_trial();
        commit.add(&mut trial, origin, batch)?;
        self.seal(commit, trial)
    }

    fn seal(&mut self, commit: Commit, trial: RoomState) -> Result<Resolution, Refusal> {
        let append = commit.after(&self.room.head)?;
        self.room.keep_trial(trial);
        Ok(Resolution::Store(PendingAppend::new(append)))
    }
}

/// A panic stays an error, since the room must be loaded again.
fn refuse(id: &SmolStr, submission: Submission, refusal: Refusal) -> Result<Resolution, Refusal> {
    if is_panic(&refusal) {
        return Err(refusal);
    }
    Ok(unless_repeat(id, submission, Err(refusal.into())))
}

fn unless_repeat(
    id: &SmolStr,
    submission: Submission,
    answer: Result<Answer, Rejection>,
) -> Resolution {
    Resolution::AnswerUnlessRepeat(UnlessRepeat {
        id: id.clone(),
        submission,
        answer,
    })
}
