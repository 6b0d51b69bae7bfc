//! Commands that a client made while offline. They are applied all together or not at all.

use std::collections::BTreeSet;

use roomlog_event_store::{Append, At, Origin, Refusal, RoomState};
use smol_str::SmolStr;

use super::Answer;
use super::jobs::{Plan, Planner, Receipts, Task, check_id, is_panic};
use crate::{Caller, Intent, IntentResult, Premise};

/// Intents in one queue. All of them are decided before the room does anything else.
const LONGEST_QUEUE: usize = 256;

pub(super) struct Queue {
    caller: Caller,
    /// Where the client last saw the room.
    at: At,
    intents: Vec<Intent>,
}

impl Task {
    pub fn intents(caller: Caller, at: At, intents: Vec<Intent>) -> Result<Self, Refusal> {
        if intents.len() > LONGEST_QUEUE {
            return Err(Refusal::invalid(format_args!("a queue holds at most {LONGEST_QUEUE} intents")));
        }
        intents.iter().try_for_each(|intent| check_id(&intent.id))?;
        if intents.iter().map(|intent| &intent.id).collect::<BTreeSet<_>>().len() < intents.len() {
            return Err(Refusal::invalid("two intents have the same id"));
        }
        Ok(Self::Intents(Queue { caller, at, intents }))
    }
}

impl Planner<'_> {
    pub fn intents(&mut self, queue: &Queue, receipts: Option<Receipts>) -> Result<Plan, Refusal> {
        let Some(receipts) = receipts else {
            return Ok(Plan::Ask(queue.intents.iter().map(|it| SmolStr::new(&it.id)).collect()));
        };
        let (mut trial, mut append, mut seen) = (self.trial(), None, queue.at);
        // Each intent's result, and whether that is already a fact.
        let mut outcomes = Vec::new();
        let mut failed = false;
        for intent in &queue.intents {
            let request = self.request(&queue.caller, &intent.command);
            outcomes.push(match receipts.get(intent.id.as_str()) {
                // It was sent before the connection broke, and only its answer was lost.
                Some(receipt) => {
                    if receipt.at == seen.with_seq(seen.seq.saturating_add(receipt.records.into())) {
                        seen = receipt.at;
                    }
                    (request.and_then(|request| receipt.clone().repeated_by(&intent.id, request)).map(|it| it.at), true)
                }
                None if failed => (Err(void()), true),
                None => match self.stage(queue, intent, seen, &mut trial, &mut append) {
                    Ok(at) => (Ok(at), false),
                    Err(refusal) if is_panic(&refusal) => return Err(refusal),
                    Err(refusal) => (Err(refusal), true),
                },
            });
            failed |= outcomes.last().is_some_and(|(outcome, _)| outcome.is_err());
        }
        let results = queue.intents.iter().zip(outcomes).map(|(intent, (outcome, settled))| {
            let outcome = if failed && !settled { Err(void()) } else { outcome };
            IntentResult { id: intent.id.as_str().into(), at: outcome.as_ref().ok().copied(), refused: outcome.err() }
        });
        let answer = Answer::Intents(results.collect());
        self.table.trial = (!failed).then_some(trial);
        Ok(match append.filter(|_| !failed) {
            Some(append) => Plan::Store(append, answer, None),
            None => Plan::Reply(Ok(answer)),
        })
    }

    fn stage(
        &mut self,
        queue: &Queue,
        intent: &Intent,
        seen: At,
        trial: &mut RoomState,
        append: &mut Option<Append>,
    ) -> Result<At, Refusal> {
        if seen.branch != self.table.head.at.branch {
            return Err(Refusal::new("IntentForked", "the room was rewound while you were away"));
        }
        let mut commit = self.commit(&intent.id, self.request(&queue.caller, &intent.command)?)?;
        let (decided, reads) = self.decide(trial, &queue.caller, intent.command.get());
        let staged =
            decided.and_then(|batch| batch.stage(&mut commit, trial, &Origin::new(&queue.caller.actor, self.now)));
        if !(Premise { at: seen, reads: Some(reads) }).holds(&self.table.head, &self.table.state) {
            return Err(Refusal::new("IntentStale", "something that it relied on changed while you were away"));
        }
        staged?;
        let head = append.as_ref().map_or(&self.table.head, Append::head);
        if commit.records().is_empty() {
            return Ok(head.at);
        }
        let next = commit.after(head)?;
        let at = next.head().at;
        match append {
            Some(append) => append.extend(next),
            None => *append = Some(next),
        }
        Ok(at)
    }
}

fn void() -> Refusal {
    Refusal::new("IntentVoid", "another intent of the same queue could not be applied")
}
