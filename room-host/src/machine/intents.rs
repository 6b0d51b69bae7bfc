//! Commands that a client made while offline.
//!
//! One stale premise voids the whole queue, and that is judged before anything is applied. From
//! then on each intent is an ordinary command, and a refusal undoes none before it. Otherwise a
//! player could end a queue with a command that is refused unless the dice fell well, or unless a
//! hidden number is what they guess, and try for free until it is.

use std::collections::BTreeMap;
use std::sync::Arc;

use roomlog_core::cartridge::Decision;
use roomlog_core::{
    Append, At, Caller, Code, Origin, Reads, Receipt, Refusal, RoomState, Submission,
};
use smol_str::SmolStr;

use super::decider::{Decider, Resolution, is_panic};
use super::in_flight::PendingAppend;
use super::io::Answer;
use super::job::IntentQueue;
use super::lateness::OwnCommits;
use crate::messages::{Intent, IntentResult};

pub(super) type Receipts = BTreeMap<SmolStr, Receipt>;

/// How an intent stands before any of its queue is applied.
enum Standing<'a> {
    /// It was sent before the connection broke, and only its answer was lost.
    Stored(&'a Receipt),
    Stale(Refusal),
    Fresh,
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
    let caller = &queue.caller;
    let seen = seen_at(queue, receipts);

    let mut standings = Vec::new();
    for intent in &queue.intents {
        let standing = match receipts.get(intent.id.as_str()) {
            Some(receipt) => Standing::Stored(receipt),
            None => judge_premise(decider, caller, intent, seen),
        };
        standings.push(standing);
    }
    let mut is_void = standings
        .iter()
        .any(|standing| matches!(standing, Standing::Stale(_)));

    let mut staged = Staged {
        trial: decider.room.take_trial(),
        append: None,
    };
    let mut results = Vec::new();
    for (intent, standing) in queue.intents.iter().zip(standings) {
        let outcome = match standing {
            Standing::Stored(receipt) => first_result(decider, caller, intent, receipt),
            Standing::Stale(refusal) => Err(refusal),
            Standing::Fresh if is_void => Err(Refusal::new(
                Code::IntentVoid,
                "another intent of the same queue is stale",
            )),
            Standing::Fresh => staged.add(decider, caller, intent, seen),
        };
        match &outcome {
            Err(refusal) if is_panic(refusal) => return Err(refusal.clone()),
            Err(refusal) if refusal.code == Code::IntentStale => is_void = true,
            _ => {}
        }
        results.push(IntentResult {
            id: intent.id.as_str().into(),
            at: outcome.as_ref().ok().copied(),
            refused: outcome.err(),
        });
    }
    decider.room.keep_trial(staged.trial);

    let answer = Answer::Intents(results);
    let Some(append) = staged.append else {
        return Ok(Resolution::Answer(answer));
    };
    Ok(Resolution::Store(PendingAppend {
        append: Arc::new(append),
        answer,
        candidate: None,
    }))
}

/// What the client knew of: its last view, and its own commands that were stored straight after
/// that.
fn seen_at(queue: &IntentQueue, receipts: &Receipts) -> At {
    let mut seen = queue.at;
    for intent in &queue.intents {
        if let Some(own) = receipts.get(intent.id.as_str())
            && own.at == seen.with_seq(seen.seq.saturating_add(own.records.into()))
        {
            seen = own.at;
        }
    }
    seen
}

/// An intent that cannot be read has read nothing.
fn judge_premise(
    decider: &mut Decider,
    caller: &Caller,
    intent: &Intent,
    seen: At,
) -> Standing<'static> {
    let state = &decider.room.state;
    let reads = match state.cartridge().read_command(intent.command.get()) {
        Ok(command) => {
            let decision = state.decide(&command, caller, decider.time, decider.dice);
            decision.reads
        }
        Err(_) => Reads::default(),
    };
    match decider.check_premise(seen, &reads, &OwnCommits::default()) {
        Ok(()) => Standing::Fresh,
        Err(refusal) => Standing::Stale(refusal),
    }
}

fn first_result(
    decider: &Decider,
    caller: &Caller,
    intent: &Intent,
    receipt: &Receipt,
) -> Result<At, Refusal> {
    let submission = match decider.read_command(caller, &intent.command) {
        Ok((_, submission)) => submission,
        Err(_) => Submission::of_unread(&caller.actor, &intent.command),
    };
    let first = receipt.clone().repeated_by(&intent.id, &submission)?;
    Ok(first.at)
}

impl Staged {
    /// Returns where the intent leaves the room.
    fn add(
        &mut self,
        decider: &mut Decider,
        caller: &Caller,
        intent: &Intent,
        seen: At,
    ) -> Result<At, Refusal> {
        let time = decider.time;
        let (command, submission) = decider.read_command(caller, &intent.command)?;
        let mut commit = decider.new_commit(&intent.id, submission)?;
        let Decision { batch, reads } = self.trial.decide(&command, caller, time, decider.dice);

        // After the intents before it, it may read more than it did on its own.
        decider.check_premise(seen, &reads, &OwnCommits::default())?;
        self.trial.check_open(time)?;

        let origin = Origin::new(&caller.actor, time);
        if let Err(refusal) = commit.add(&mut self.trial, &origin, &batch?) {
            self.rebuild_trial(&decider.room.state)?;
            return Err(refusal);
        }

        let head = match &self.append {
            Some(append) => append.head(),
            None => &decider.room.head,
        };
        if commit.records().is_empty() {
            return Ok(head.at);
        }
        let next = commit.after(head)?;
        let at = next.head().at;
        match &mut self.append {
            Some(append) => append.extend(next),
            None => self.append = Some(next),
        }
        Ok(at)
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
