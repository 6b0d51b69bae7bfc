//! Commands that a client made while offline.
//!
//! One stale premise voids the whole queue, and that is judged before anything is applied. From
//! then on each intent is an ordinary command, and a refusal undoes none before it. Otherwise a
//! player could end a queue with a command that is refused unless the dice fell well, or unless a
//! hidden number is what they guess, and try for free until it is.
//!
//! An intent that becomes an effect batch pauses its queue until the batch is due.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use roomlog_core::cartridge::Decision;
use roomlog_core::{
    Append, At, Batch, Caller, Code, Origin, Reads, Receipt, Refusal, RoomState, Submission,
};
use smol_str::SmolStr;

use super::decider::{Decider, Resolution, is_panic};
use super::effect::{DecisionInputs, Effect, stale_effect};
use super::in_flight::PendingAppend;
use super::io::Answer;
use super::job::{IntentQueue, Pause};
use super::note::Note;
use super::staleness::{Missed, NeedsPast, check_leads_to, stale_intent};
use crate::messages::{Intent, IntentResult};
use crate::premise::Premise;
use crate::submitted::Submitted;

/// In a void queue, each intent is told whether it is a stale one. With hand-written views that
/// takes several whole views for each, so only this many are.
const JUDGED_ALONE: usize = 8;

pub(super) type Receipts = BTreeMap<SmolStr, Receipt>;

/// How an intent stands before any of its queue is applied.
enum Standing<'a> {
    /// It was sent before the connection broke, and only its answer was lost.
    Stored(&'a Receipt),
    /// Its effect batch is due, and is applied if it holds.
    Due(&'a Effect, bool),
    Stale(Refusal),
    Fresh,
}

/// What an intent comes to, unless it is refused.
enum Outcome {
    Done(At),
    PutOff(Box<Effect>),
}

/// What the sender has missed, and what has been found unchanged in it.
struct Premises {
    missed: Missed,
    checked: Reads,
}

/// The intents that have been accepted so far, and the state after them.
struct Staged {
    trial: RoomState,
    append: Option<Append>,
}

pub(super) fn decide(
    decider: &mut Decider,
    queue: &IntentQueue,
    receipts: &Receipts,
) -> Result<Resolution, Refusal> {
    let (standings, mut premises) = match judge(decider, queue, receipts) {
        Ok(judged) => judged,
        Err(needs) => return Ok(Resolution::Recall(needs)),
    };
    let mut is_void = standings
        .iter()
        .any(|standing| matches!(standing, Standing::Stale(_)));

    let caller = &queue.caller;
    let mut staged = Staged {
        trial: decider.room.take_trial(),
        append: None,
    };
    let mut results = queue.settled().to_vec();
    let mut put_off = None;
    for (intent, standing) in queue.unsettled().iter().zip(standings) {
        let outcome = match (standing, &mut premises) {
            (Standing::Stored(receipt), _) => first_result(decider, caller, intent, receipt),
            (Standing::Due(effect, holds), _) => staged.add_effect(decider, effect, holds),
            (Standing::Stale(refusal), _) => Err(refusal),
            (Standing::Fresh, Some(premises)) if !is_void => {
                staged.add_intent(decider, caller, intent, premises)
            }
            (Standing::Fresh, _) => Err(Refusal::new(
                Code::IntentVoid,
                "another intent of the same queue is stale",
            )),
        };
        let outcome = match outcome {
            Ok(Outcome::Done(at)) => Ok(at),
            Ok(Outcome::PutOff(effect)) => {
                put_off = Some(*effect);
                break;
            }
            Err(panic) if is_panic(&panic) => return Err(panic),
            Err(refusal) => Err(refusal),
        };

        is_void |= matches!(&outcome, Err(refusal) if refusal.code == Code::IntentStale);
        results.push(IntentResult {
            id: intent.id.as_str().into(),
            at: outcome.as_ref().ok().copied(),
            refused: outcome.err(),
        });
    }
    decider.room.keep_trial(staged.trial);
    Ok(resolve(staged.append, results, put_off, decider))
}

fn resolve(
    append: Option<Append>,
    results: Vec<IntentResult>,
    put_off: Option<Effect>,
    decider: &Decider,
) -> Resolution {
    let pause = put_off.map(|effect| {
        Box::new(Pause {
            due: decider.due(&effect.batch),
            settled: results.clone(),
            effect,
        })
    });
    match (append, pause) {
        (None, None) => Resolution::Answer(Answer::Intents(results)),
        (None, Some(pause)) => Resolution::Pause(pause),
        (Some(append), pause) => Resolution::Store(PendingAppend {
            append: Arc::new(append),
            answer: Answer::Intents(results),
            candidate: None,
            pause,
        }),
    }
}

/// The standing of each intent that is not settled. There are no premises if none can be fresh.
fn judge<'a>(
    decider: &mut Decider,
    queue: &'a IntentQueue,
    receipts: &'a Receipts,
) -> Result<(Vec<Standing<'a>>, Option<Premises>), NeedsPast> {
    let leads_here = check_leads_to(decider.room.head.at, queue.at);
    let mut standings = Vec::new();
    for intent in queue.unsettled() {
        let due = queue.effect().filter(|effect| effect.id == intent.id);
        standings.push(match (receipts.get(intent.id.as_str()), due, &leads_here) {
            (Some(receipt), ..) => Standing::Stored(receipt),
            (None, Some(effect), _) => {
                Standing::Due(effect, effect.holds(decider.room, decider.past)?)
            }
            (None, None, Err(refusal)) => Standing::Stale(refusal.clone()),
            (None, None, Ok(())) => Standing::Fresh,
        });
    }
    if !standings.iter().any(|one| matches!(one, Standing::Fresh)) {
        return Ok((standings, None));
    }

    let span = queue.at..=decider.room.head.at;
    let missed = Missed::within(span, appends_of(receipts), decider.room, decider.past)?;
    let caller = &queue.caller;

    let mut all_reads = Reads::default();
    let mut fresh = Vec::new();
    for (intent, standing) in queue.unsettled().iter().zip(&mut standings) {
        if matches!(standing, Standing::Fresh) {
            let reads = reads_of(decider, caller, intent);
            all_reads.merge(&reads);
            fresh.push((standing, reads));
        }
    }
    if !missed.look_different(&all_reads, caller) {
        let checked = all_reads;
        return Ok((standings, Some(Premises { missed, checked })));
    }

    let judged_alone = if decider.room.state.cartridge().declares_visibility() {
        fresh.len()
    } else {
        JUDGED_ALONE
    };
    mark_stale(fresh, judged_alone, &missed, caller);
    Ok((standings, None))
}

/// Marks at least one intent of a void queue as stale, so that its sender is told why it is void.
/// Each comes with what it read.
fn mark_stale(
    mut fresh: Vec<(&mut Standing, Reads)>,
    judged_alone: usize,
    missed: &Missed,
    caller: &Caller,
) {
    let mut is_any_stale = false;
    for (standing, reads) in fresh.iter_mut().take(judged_alone) {
        if missed.look_different(reads, caller) {
            **standing = Standing::Stale(stale_intent());
            is_any_stale = true;
        }
    }
    if !is_any_stale {
        let reads: Vec<_> = fresh.iter().map(|(_, reads)| reads).collect();
        let blamed = first_stale(&reads, missed, caller);
        *fresh[blamed].0 = Standing::Stale(stale_intent());
    }
}

/// Groups stored commits into the appends that they came in. The commits of one append follow each
/// other, and have the same time.
fn appends_of(receipts: &Receipts) -> Vec<RangeInclusive<At>> {
    let mut commits: Vec<_> = receipts.values().collect();
    commits.sort_by_key(|commit| commit.at);

    let follows = |one: &&Receipt, next: &&Receipt| {
        one.time == next.time && one.position + u64::from(next.records) == next.position
    };
    let mut appends = Vec::new();
    for append in commits.chunk_by(follows) {
        let last = append[append.len() - 1];
        appends.push(*append[0].events().start()..=last.at);
    }
    appends
}

/// Bisects a queue's reads, which look different when taken together.
fn first_stale(reads: &[&Reads], missed: &Missed, caller: &Caller) -> usize {
    let but_the_last: Vec<usize> = (0..reads.len() - 1).collect();
    but_the_last.partition_point(|&nth| {
        let mut so_far = Reads::default();
        for reads in &reads[..=nth] {
            so_far.merge(reads);
        }
        !missed.look_different(&so_far, caller)
    })
}

/// What an intent reads when it is decided on the room as it is. One that the rules refuse counts
/// as reading nothing, so that their refusal comes first.
fn reads_of(decider: &mut Decider, caller: &Caller, intent: &Intent) -> Reads {
    let state = &decider.room.state;
    let Ok(command) = state.cartridge().read_command(intent.command.get()) else {
        return Reads::default();
    };
    let occasion = decider.late_occasion(state, caller);
    let decision = state.decide(&command, occasion, decider.dice);
    match decision.batch {
        Ok(_) => decision.reads,
        Err(_) => Reads::default(),
    }
}

fn first_result(
    decider: &Decider,
    caller: &Caller,
    intent: &Intent,
    receipt: &Receipt,
) -> Result<Outcome, Refusal> {
    let submission = decider.read_command(caller, &intent.command).submission;
    let first = receipt.clone().repeated_by(&intent.id, &submission)?;
    Ok(Outcome::Done(first.at))
}

impl Premises {
    /// After the intents before it, one may read more than it did on its own.
    fn check(&mut self, reads: &Reads, caller: &Caller) -> Result<(), Refusal> {
        if !self.checked.includes(reads) {
            self.missed.check(reads, caller)?;
            self.checked.merge(reads);
        }
        Ok(())
    }
}

impl Staged {
    fn add_intent(
        &mut self,
        decider: &mut Decider,
        caller: &Caller,
        intent: &Intent,
        premises: &mut Premises,
    ) -> Result<Outcome, Refusal> {
        let time = decider.time;
        decider.check_access(&self.trial, caller)?;
        let Submitted {
            command,
            submission,
        } = decider.read_command(caller, &intent.command);
        let command = command?;
        let occasion = decider.late_occasion(&self.trial, caller);
        let inputs = DecisionInputs::new(command, occasion, decider.dice);
        let Decision { batch, reads } = self.trial.decide(&inputs.command, occasion, decider.dice);

        self.trial.check_open(&inputs.command, time)?;
        let batch = batch?;
        premises.check(&reads, caller)?;
        if batch.take_back.is_some() {
            let message = "it would take play back, which cannot be done from offline";
            return Err(Refusal::new(Code::IntentStale, message));
        }

        if !batch.is_put_off() {
            let origin = Origin::new(&caller.actor, time);
            return self.add(decider, &intent.id, submission, &origin, &batch);
        }
        Ok(Outcome::PutOff(Box::new(Effect {
            actor: caller.actor.clone(),
            id: intent.id.as_str().into(),
            submission,
            premise: Premise {
                at: self.at(decider),
                reads: Some(reads),
            },
            batch,
            inputs: Some(inputs),
        })))
    }

    /// A due effect is the first thing after a pause, so nothing is staged that it could have read.
    fn add_effect(
        &mut self,
        decider: &mut Decider,
        effect: &Effect,
        holds: bool,
    ) -> Result<Outcome, Refusal> {
        if !holds {
            decider.outbox.note(Note::EffectStale);
            return Err(stale_effect());
        }
        if let Some(inputs) = &effect.inputs {
            decider.check_access(&self.trial, &inputs.caller)?;
        }
        let origin = effect.origin(decider.time);
        self.add(
            decider,
            &effect.id,
            effect.submission.clone(),
            &origin,
            &effect.batch,
        )
    }

    fn add(
        &mut self,
        decider: &Decider,
        id: &str,
        submission: Submission,
        origin: &Origin,
        batch: &Batch,
    ) -> Result<Outcome, Refusal> {
        let mut commit = decider.new_commit(id, submission)?;
        let added = commit.add(&mut self.trial, origin, batch);
        if let Err(refusal) = added.and_then(|()| commit.update_listing(&mut self.trial, origin)) {
            self.rebuild_trial(&decider.room.state)?;
            return Err(refusal);
        }

        if !commit.records().is_empty() {
            match &mut self.append {
                Some(append) => append.extend(commit.after(append.head())?),
                None => self.append = Some(commit.after(&decider.room.head)?),
            }
        }
        Ok(Outcome::Done(self.at(decider)))
    }

    /// Where the staged intents leave the room.
    fn at(&self, decider: &Decider) -> At {
        match &self.append {
            Some(append) => append.head().at,
            None => decider.room.head.at,
        }
    }

    /// A commit that was refused may have been folded in part.
    fn rebuild_trial(&mut self, durable: &RoomState) -> Result<(), Refusal> {
        self.trial = durable.clone();
        if let Some(append) = &self.append {
            self.trial.fold_records(append.records())?;
        }
        Ok(())
    }
}
