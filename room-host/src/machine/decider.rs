//! Deciding what a job comes to, with the room as it is.

use std::ops::RangeInclusive;

use roomlog_core::cartridge::{Decision, Dice};
use roomlog_core::{
    At, Batch, Caller, Code, Command, Commit, EngineEvent, Entrance, Limits, Occasion, Origin,
    Refusal, RequestDigest, RoomState, Submission, Time,
};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::candidate::Candidate;
use super::clocks::Moment;
use super::effect::{DecisionInputs, Effect, stale_effect};
use super::in_flight::{PendingAppend, UnlessRepeat};
use super::io::Answer;
use super::job::Pause;
use super::lateness::OwnCommits;
use super::note::Note;
use super::outbox::Outbox;
use super::room::LoadedRoom;
use super::staleness::{Missed, NeedsPast, Past, check_leads_to};
use super::take_back::TakeBack;
use crate::access::Requester;
use crate::messages::Rejection;
use crate::premise::Premise;
use crate::submitted::Submitted;

/// What a job comes to.
pub(super) enum Resolution {
    Store(PendingAppend),
    Answer(Answer),
    AnswerUnlessRepeat(UnlessRepeat),
    /// Decide again with the receipts of these commands.
    FetchReceipts(Vec<SmolStr>),
    /// Decide this instead, later.
    Defer(Moment, Box<Effect>),
    /// Go on with the queue of intents later.
    Pause(Box<Pause>),
    /// Decide again with these earlier states.
    Recall(NeedsPast),
    TakeBack(Box<TakeBack>),
}

/// What must hold of the view that a command was made on.
pub(super) enum ViewCheck {
    /// It names none.
    None,
    /// It came on time, so only a rewind stands in its way.
    SameBranch(At),
    /// It came late, and is judged as an intent on what happened from its view to here.
    Unchanged(RangeInclusive<At>, OwnCommits),
    Failed(Refusal),
}

/// A loaded room, and all else that deciding needs.
pub(super) struct Decider<'a> {
    pub room: &'a mut LoadedRoom,
    /// The earlier states that have been loaded for the job.
    pub past: &'a Past,
    /// Whether the rules must let the job's sender in.
    pub is_visitor: bool,
    pub entrance: Option<Entrance>,
    pub dice: &'a mut Dice,
    pub outbox: &'a mut Outbox,
    pub now: Moment,
    pub time: Time,
    pub limits: Limits,
    pub may_roll_back: bool,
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
        let Submitted {
            command,
            submission,
        } = self.read_command(caller, sent);
        if let Err(refusal) = self.check_access(&self.room.state, caller) {
            // A new room's name is its creator's own, and so are the ids in it.
            if self.entrance == Some(Entrance::Create) {
                return refuse(id, submission, refusal);
            }
            return Ok(keep_out(id, submission, refusal));
        }
        let command = match command {
            Ok(command) => command,
            Err(refusal) => return refuse(id, submission, refusal),
        };
        if let Err(refusal) = self.check_admissible(&command, &view_check) {
            return refuse(id, submission, refusal);
        }
        let missed = match &view_check {
            ViewCheck::Unchanged(span, own) => {
                match Missed::within(span.clone(), own.iter(), self.room, self.past) {
                    Ok(missed) => Some(missed),
                    Err(needs) => return Ok(Resolution::Recall(needs)),
                }
            }
            _ => None,
        };

        let state = &self.room.state;
        let occasion = match missed {
            Some(_) => self.late_occasion(state, caller),
            None => self.occasion(state, caller),
        };
        let inputs = DecisionInputs::new(command, occasion, self.dice);
        let Decision { batch, reads } = state.decide(&inputs.command, occasion, self.dice);
        // The rules' own refusal comes first: that it is stale would tell of what they hide.
        let batch = match batch {
            Ok(batch) => batch,
            Err(refusal) => return refuse(id, submission, refusal),
        };
        if let Some(missed) = missed
            && let Err(stale) = missed.check(&reads, caller)
        {
            return refuse(id, submission, stale);
        }

        if !batch.is_put_off() {
            let origin = Origin::new(&caller.actor, self.time);
            return self.store(id, submission, &origin, &batch);
        }
        let due = self.due(&batch);
        let effect = Effect {
            actor: caller.actor.clone(),
            id: id.clone(),
            submission,
            premise: Premise {
                at: self.room.head.at,
                reads: Some(reads),
            },
            batch,
            inputs: Some(inputs),
        };
        Ok(Resolution::Defer(due, Box::new(effect)))
    }

    /// When an effect batch that is decided now is applied.
    pub fn due(&self, batch: &Batch) -> Moment {
        (self.now + batch.delay.unwrap_or_default()).next_tick()
    }

    pub fn effect(&mut self, effect: &Effect) -> Result<Resolution, Refusal> {
        let submission = effect.submission.clone();
        if let Some(inputs) = &effect.inputs
            && let Err(refusal) = self.check_access(&self.room.state, &inputs.caller)
        {
            return Ok(keep_out(&effect.id, submission, refusal));
        }
        match effect.holds(self.room, self.past) {
            Ok(true) => self.store(
                &effect.id,
                submission,
                &effect.origin(self.time),
                &effect.batch,
            ),
            Ok(false) => {
                self.outbox.note(Note::EffectStale);
                refuse(&effect.id, submission, stale_effect())
            }
            Err(needs) => Ok(Resolution::Recall(needs)),
        }
    }

    pub fn confirm(
        &mut self,
        caller: &Caller,
        id: &SmolStr,
        candidate: Result<Box<Candidate>, Rejection>,
    ) -> Result<Resolution, Refusal> {
        let candidate = match candidate {
            Ok(candidate) => candidate,
            Err(rejection) => {
                let submission = RequestDigest::default().into();
                return Ok(unless_repeat(id, submission, Err(rejection)));
            }
        };

        self.check_access(&self.room.state, caller)?;
        let origin = Origin::new(&caller.actor, self.time);
        let pending =
            PendingAppend::of_checkout(candidate, &self.room.head, &origin, &Batch::default())?;
        Ok(Resolution::Store(pending))
    }

    pub fn read_command(&self, caller: &Caller, sent: &RawValue) -> Submitted {
        Submitted::read(self.room.state.cartridge(), &caller.actor, sent)
    }

    /// What the rules are told of a caller's command that is decided on `state`.
    pub fn occasion<'c>(&self, state: &RoomState, caller: &'c Caller) -> Occasion<'c> {
        Occasion {
            may_roll_back: self.may_roll_back,
            ..state.occasion(caller, self.time)
        }
    }

    /// The same for a command that was made on an earlier view.
    pub fn late_occasion<'c>(&self, state: &RoomState, caller: &'c Caller) -> Occasion<'c> {
        Occasion {
            is_late: true,
            ..self.occasion(state, caller)
        }
    }

    /// Refuses a sender who may not command the room in this state.
    pub fn check_access(&self, state: &RoomState, caller: &Caller) -> Result<(), Refusal> {
        let requester = Requester {
            caller,
            is_visitor: self.is_visitor,
        };
        self.room
            .access
            .admit_command(state, requester, self.entrance, self.time)
    }

    pub fn new_commit(&self, id: &str, submission: Submission) -> Result<Commit, Refusal> {
        Ok(Commit::new(id, submission)?.within(self.limits))
    }

    /// These refusals go ahead of the rules' own. None depends on anything hidden.
    fn check_admissible(&self, command: &Command, view_check: &ViewCheck) -> Result<(), Refusal> {
        if let Some(entrance) = self.entrance {
            self.room
                .state
                .cartridge()
                .check_entrance(entrance, command)?;
        }
        match view_check {
            ViewCheck::None => {}
            ViewCheck::SameBranch(seen) => check_leads_to(self.room.head.at, *seen)?,
            ViewCheck::Unchanged(span, _) => check_leads_to(self.room.head.at, *span.start())?,
            ViewCheck::Failed(refusal) => return Err(refusal.clone()),
        }
        self.room.state.check_open(command, self.time)
    }

    fn store(
        &mut self,
        id: &SmolStr,
        submission: Submission,
        origin: &Origin,
        batch: &Batch,
    ) -> Result<Resolution, Refusal> {
        if batch.is_empty() {
            let unchanged = Answer::Unchanged(self.room.head.at);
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
        if let Some(take_back) = take_back(&commit, origin, batch) {
            return Ok(take_back);
        }

        let mut trial = self.room.take_trial();
        commit.add(&mut trial, origin, batch)?;
        if self.entrance.is_some() {
            let cartridge = trial.cartridge().name().into();
            commit.event(&mut trial, origin, &EngineEvent::Entered { cartridge })?;
        }
        self.seal(commit, trial, origin)
    }

    /// Ends a commit that has been folded into `trial`, and asks for it to be stored.
    pub fn seal(
        &mut self,
        mut commit: Commit,
        mut trial: RoomState,
        origin: &Origin,
    ) -> Result<Resolution, Refusal> {
        commit.update_listing(&mut trial, origin)?;
        let append = commit.after(&self.room.head)?;
        self.room.keep_trial(trial);
        Ok(Resolution::Store(PendingAppend::new(append)))
    }
}

/// Refuses a command unless it was stored before. A panic stays an error, since the room must be
/// loaded again.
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
        hides_reuse: false,
    })
}

/// Refuses a sender who may not be in the room. A command of theirs that was stored keeps its
/// answer, even if it was the one by which they left.
fn keep_out(id: &SmolStr, submission: Submission, refusal: Refusal) -> Resolution {
    Resolution::AnswerUnlessRepeat(UnlessRepeat {
        id: id.clone(),
        submission,
        answer: Err(refusal.into()),
        hides_reuse: true,
    })
}

/// None unless the batch takes play back. `commit` is empty.
pub(super) fn take_back(commit: &Commit, origin: &Origin, batch: &Batch) -> Option<Resolution> {
    Some(Resolution::TakeBack(Box::new(TakeBack {
        to: batch.take_back?,
        commit: commit.clone(),
        origin: origin.clone(),
        batch: batch.clone(),
    })))
}
