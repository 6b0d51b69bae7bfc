//! Commands that a client made while offline.
//!
//! One stale premise voids the whole queue, and that is judged before anything is applied. From then on each intent is
//! an ordinary command, and a refusal undoes none before it. Otherwise a player could end a queue with a command that
//! is refused unless the dice fell well, or unless a hidden number is what they guess, and try for free until it is.

use std::collections::BTreeSet;

use roomlog_core::Code;
use roomlog_core::cartridge::Decision;
use roomlog_core::{Append, At, Origin, Reads, Refusal, RoomState};
use smol_str::SmolStr;

use super::Answer;
use super::jobs::{Plan, Planner, Receipts, Task, check_id, is_panic};
use super::lateness::OwnCommits;
use crate::{Intent, IntentResult};
use roomlog_core::Caller;

/// Intents in one queue. All of them are decided before the room does anything else.
const LONGEST_QUEUE: usize = 256;

pub(super) struct Queue {
    caller: Caller,
    /// Where the client last saw the room.
    at: At,
    intents: Vec<Intent>,
}

impl Queue {
    pub fn actor(&self) -> &SmolStr {
        &self.caller.actor
    }

    pub fn contains(&self, id: &str) -> bool {
        self.intents.iter().any(|intent| intent.id == id)
    }
}

impl Task {
    pub fn intents(caller: Caller, at: At, intents: Vec<Intent>) -> Result<Self, Refusal> {
        if intents.len() > LONGEST_QUEUE {
            return Err(Refusal::invalid(format_args!(
                "a queue holds at most {LONGEST_QUEUE} intents"
            )));
        }
        intents.iter().try_for_each(|intent| check_id(&intent.id))?;
        if intents
            .iter()
            .map(|intent| &intent.id)
            .collect::<BTreeSet<_>>()
            .len()
            < intents.len()
        {
            return Err(Refusal::invalid("two intents have the same id"));
        }
        Ok(Self::Intents(Queue {
            caller,
            at,
            intents,
        }))
    }
}

impl Planner<'_> {
    pub fn intents(&mut self, queue: &Queue, receipts: Option<Receipts>) -> Result<Plan, Refusal> {
        let Some(receipts) = receipts else {
            return Ok(Plan::Ask(
                queue
                    .intents
                    .iter()
                    .map(|it| SmolStr::new(&it.id))
                    .collect(),
            ));
        };
        let (seen, state) = (seen_at(queue, &receipts), self.table.state.clone());
        let mut faults = Vec::new();
        for intent in &queue.intents {
            let is_new = !receipts.contains_key(intent.id.as_str());
            let fault = if is_new {
                self.check_intent(queue, intent, &state, seen).err()
            } else {
                None
            };
            faults.push(fault);
        }
        let mut void = faults.iter().any(Option::is_some);

        let (mut staged, mut results) = (
            Staged {
                trial: self.trial(),
                append: None,
            },
            Vec::new(),
        );
        for (intent, fault) in queue.intents.iter().zip(faults) {
            let outcome = match (receipts.get(intent.id.as_str()), fault) {
                // It was sent before the connection broke, and only its answer was lost.
                (Some(receipt), _) => {
                    let request = self.read(&queue.caller, &intent.command);
                    request
                        .and_then(|(_, request)| receipt.clone().repeated_by(&intent.id, &request))
                        .map(|first| first.at)
                }
                (None, Some(fault)) => Err(fault),
                (None, None) if void => Err(Refusal::new(
                    Code::IntentVoid,
                    "another intent of the same queue is stale",
                )),
                (None, None) => self.stage(&queue.caller, intent, seen, &mut staged),
            };
            match &outcome {
                Err(refusal) if is_panic(refusal) => return Err(refusal.clone()),
                Err(refusal) => void |= refusal.code == Code::IntentStale,
                Ok(_) => {}
            }
            results.push(IntentResult {
                id: intent.id.as_str().into(),
                at: outcome.as_ref().ok().copied(),
                refused: outcome.err(),
            });
        }
        self.table.trial = Some(staged.trial);
        Ok(match staged.append {
            Some(append) => Plan::Store(append, Answer::Intents(results), None),
            None => Plan::Reply(Ok(Answer::Intents(results))),
        })
    }

    /// Whether the intent's premise holds. One that cannot be read has read nothing.
    fn check_intent(
        &mut self,
        queue: &Queue,
        intent: &Intent,
        state: &RoomState,
        seen: At,
    ) -> Result<(), Refusal> {
        let reads = match state.cartridge().read_command(intent.command.get()) {
            Ok(command) => {
                state
                    .decide(&command, &queue.caller, self.time, self.dice)
                    .reads
            }
            Err(_) => Reads::default(),
        };
        self.check_premise(seen, &reads, &OwnCommits::default())
    }

    /// Refuses a position that does not lead to the room as it is.
    pub fn check_history(&self, seen: At) -> Result<(), Refusal> {
        let head = self.table.head.at;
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

    pub fn check_premise(&self, seen: At, reads: &Reads, own: &OwnCommits) -> Result<(), Refusal> {
        self.check_history(seen)?;
        if !own.are_all_changes(&self.table.state, seen, reads) {
            return Err(Refusal::new(
                Code::IntentStale,
                "something that it relied on changed before it arrived",
            ));
        }
        Ok(())
    }

    fn stage(
        &mut self,
        caller: &Caller,
        intent: &Intent,
        seen: At,
        staged: &mut Staged,
    ) -> Result<At, Refusal> {
        let (command, submission) = self.read(caller, &intent.command)?;
        let mut commit = self.commit(&intent.id, submission)?;
        let Decision { batch, reads } = staged.trial.decide(&command, caller, self.time, self.dice);
        // After the intents before it, it may read more than it did on its own.
        self.check_premise(seen, &reads, &OwnCommits::default())?;
        staged.trial.check_open(self.time)?;
        if let Err(refusal) = commit.add(
            &mut staged.trial,
            &Origin::new(&caller.actor, self.time),
            &batch?,
        ) {
            staged.trial = RoomState::clone(&self.table.state);
            staged
                .trial
                .fold_records(staged.append.as_ref().map_or(&[], Append::records))?;
            return Err(refusal);
        }
        let head = staged
            .append
            .as_ref()
            .map_or(&self.table.head, Append::head);
        if commit.records().is_empty() {
            return Ok(head.at);
        }
        let next = commit.after(head)?;
        let at = next.head().at;
        match &mut staged.append {
            Some(append) => append.extend(next),
            None => staged.append = Some(next),
        }
        Ok(at)
    }
}

/// The intents that have been accepted so far, and the state after them.
struct Staged {
    trial: RoomState,
    append: Option<Append>,
}

/// What the client knew of: its last view, and its own commands that were stored straight after that.
fn seen_at(queue: &Queue, receipts: &Receipts) -> At {
    let stored = queue
        .intents
        .iter()
        .filter_map(|intent| receipts.get(intent.id.as_str()));
    stored.fold(queue.at, |seen, own| {
        if own.at == seen.with_seq(seen.seq.saturating_add(own.records.into())) {
            own.at
        } else {
            seen
        }
    })
}
