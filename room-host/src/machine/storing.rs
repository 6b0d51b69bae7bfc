//! The append or probe under way, and what follows when it ends.

use std::sync::Arc;
use std::time::Duration;

use roomlog_core::Code;
use roomlog_core::{Append, Error, Head, Receipt, Refusal, Result, Submission};
use roomlog_event_store::Appended;
use smol_str::SmolStr;

use super::jobs::{Job, Task};
use super::{Answer, Candidate, Liveness, Machine, Moment, Note, Op, Operation, Table};
use crate::{Applied, Notice, Rejection};

/// A job is given up after other writers have got in first this often.
const MOST_SETBACKS: u32 = 3;

/// Texts that a room gathers before it looks for those that its state no longer refers to.
const SPARE_TEXTS: usize = 256;

/// How long a timer or a recheck waits after the database failed it.
const RETRY: Duration = Duration::from_secs(1);

/// A view is given without a recheck if the room was known to be this host's this recently.
pub(super) const FRESH: Duration = Duration::from_secs(1);

pub(super) struct Busy {
    op: Op,
    since: Moment,
    /// None for a recheck.
    job: Option<Job>,
    awaited: Awaited,
}

enum Awaited {
    Append(Arc<Append>, Answer, Option<Box<Candidate>>),
    /// With a request's digest: the answer to give unless that command is stored.
    Probe(Option<(Submission, Result<Answer, Rejection>)>),
}

impl Busy {
    pub fn has_job(&self) -> bool {
        self.job.is_some()
    }
}

impl Machine {
    /// Whether the state is still in the terms of earlier rules.
    pub(super) fn is_migrating(&self) -> bool {
        let super::Phase::Serving(table) = &self.phase else {
            return false;
        };
        let under_way = table.busy.as_ref().and_then(|busy| busy.job.as_ref());
        under_way
            .or(self.queue.front())
            .is_some_and(|job| matches!(job.task, Task::Migrate))
    }

    pub(super) fn store(
        &mut self,
        job: Job,
        append: Arc<Append>,
        answer: Answer,
        candidate: Option<Box<Candidate>>,
    ) {
        self.begin(
            Operation::Append(append.clone()),
            Some(job),
            Awaited::Append(append, answer, candidate),
        );
    }

    pub(super) fn probe_for(
        &mut self,
        job: Job,
        ids: Vec<SmolStr>,
        otherwise: Option<(Submission, Result<Answer, Rejection>)>,
    ) {
        self.begin(Operation::Probe(ids), Some(job), Awaited::Probe(otherwise));
    }

    fn begin(&mut self, operation: Operation, job: Option<Job>, awaited: Awaited) {
        let busy = Busy {
            op: self.start(operation),
            since: self.now,
            job,
            awaited,
        };
        self.phase
            .table()
            .expect("only a loaded room has jobs")
            .busy = Some(busy);
    }

    fn end(&mut self, op: Op) -> Option<(Busy, &mut Table)> {
        let table = self.phase.table()?;
        Some((table.busy.take_if(|busy| busy.op == op)?, table))
    }

    pub(super) fn appended(&mut self, op: Op, appended: Result<Appended>) {
        let now = self.now;
        let Some((
            Busy {
                since,
                job: Some(job),
                awaited: Awaited::Append(append, answer, candidate),
                ..
            },
            table,
        )) = self.end(op)
        else {
            return;
        };
        if appended != Ok(Appended::Stored) {
            table.trial = None;
        }
        let known = table.head.at;
        self.note(Note::Appended(label(&appended), now.since(since)));
        match appended {
            Ok(Appended::Stored) => {
                let answer = match job.view {
                    Some(view) => {
                        self.note_own_commit(view, &append);
                        Answer::Applied(Applied {
                            at: append.head().at,
                            up_to_date: view.at == known,
                        })
                    }
                    None => answer,
                };
                self.conclude(job, Ok(answer));
                self.follow(&append, since, candidate);
            }
            Ok(Appended::Repeated(..)) if matches!(job.task, Task::Intents(_)) => {
                self.retry(job, "an intent was stored meanwhile")
            }
            Ok(Appended::Repeated(_, receipt)) => {
                self.conclude(job, Ok(Answer::At(receipt.at)));
                // The store reports a repeat ahead of fencing. A timer would otherwise stay due here for ever.
                if receipt.at > known {
                    self.reload("another writer has taken the room");
                }
            }
            Err(lost @ (Error::Conflict { .. } | Error::Fenced(_))) => {
                self.retry(job, &lost.to_string())
            }
            // Taking a new epoch settles it: the append has landed by then, or never will.
            Err(unknown @ Error::OutcomeUnknown(_)) => {
                job.ticket
                    .into_iter()
                    .for_each(|ticket| self.answer(ticket, Err(Rejection::OutcomeUnknown)));
                self.reload(&unknown.to_string());
            }
            Err(Error::Refused(reused)) if reused.code == Code::CommandIdReused => {
                self.conclude(job, Err(reused.into()))
            }
            Err(error) => {
                self.note(Note::Trouble("append_failed", error.to_string()));
                // Its candidate is spent, so sending the same again would not help.
                let spent = candidate.map(|_| {
                    Refusal::new(
                        Code::CheckoutCandidateInvalidated,
                        "it could not be stored: prepare it again",
                    )
                });
                spent.iter().for_each(|reason| {
                    self.tell_gms(&Notice::CheckoutDropped {
                        reason: reason.clone(),
                    })
                });
                self.conclude(job, Err(spent.map_or_else(|| error.into(), Into::into)));
            }
        }
    }

    /// Brings what is shown up to an append that is durable.
    fn follow(&mut self, append: &Append, sent: Moment, candidate: Option<Box<Candidate>>) {
        let Some(table) = self.phase.table() else {
            return;
        };
        (table.head, table.verified) = (append.head().clone(), sent);
        table.fog.current = false;
        table.unsaved += append.records().len() as u64;
        if let Some(candidate) = candidate {
            return self.swap(*candidate);
        }
        let folded = Arc::make_mut(&mut table.state).fold_records(append.records());
        table.texts.extend(
            append
                .records()
                .iter()
                .flat_map(|record| record.personal.iter().cloned()),
        );
        if table.texts.count() > table.texts_allowed + SPARE_TEXTS
            && let Ok(state) = table.state.to_json()
        {
            table.texts.keep_those_in(state.get());
            table.texts_allowed = 2 * table.texts.count();
        }
        match folded {
            Ok(()) => self.audience.changed(self.now),
            Err(refusal) => self.reload(&format!("the fold is not pure: {refusal}")),
        }
    }

    pub(super) fn probed(&mut self, op: Op, probed: Result<(Head, Vec<(SmolStr, Receipt)>)>) {
        let now = self.now;
        let Some((
            Busy {
                since,
                job,
                awaited: Awaited::Probe(otherwise),
                ..
            },
            table,
        )) = self.end(op)
        else {
            return;
        };
        table.probed = now;
        let ours = |head: &Head| (head.epoch, head.hash) == (table.head.epoch, table.head.hash);
        match (probed, job) {
            (Ok((head, receipts)), job) if ours(&head) => {
                table.verified = since;
                match (job, otherwise) {
                    (Some(job), Some((request, otherwise))) => {
                        let first = receipts
                            .into_iter()
                            .next()
                            .map(|(id, receipt)| receipt.repeated_by(&id, &request));
                        self.conclude(
                            job,
                            first.map_or(otherwise, |first| Ok(Answer::At(first?.at))),
                        );
                    }
                    (Some(job), None) => self.run(job, Some(receipts.into_iter().collect())),
                    (None, _) => {}
                }
            }
            (Ok(_) | Err(Error::NotFound(_)), Some(job)) => {
                self.retry(job, "another writer has taken the room")
            }
            (Ok(_) | Err(Error::NotFound(_)), None) => {
                self.reload("another writer has taken the room")
            }
            (Err(error), Some(job)) => self.conclude(job, Err(error.into())),
            (Err(_), None) => {}
        }
    }

    /// Decides the job again once the room has been loaded again.
    fn retry(&mut self, mut job: Job, reason: &str) {
        job.setbacks += 1;
        match job.setbacks > MOST_SETBACKS {
            true => self.conclude(job, Err(Error::Fenced(String::new()).into())),
            false => self.queue.push_front(job),
        }
        self.reload(reason);
    }

    pub(super) fn conclude(&mut self, job: Job, answer: Result<Answer, Rejection>) {
        if let (Task::Intents(queue), Ok(Answer::Intents(results))) = (&job.task, &answer) {
            for result in results.iter().filter(|result| result.refused.is_some()) {
                self.refused_intents.add(queue.actor(), &result.id);
            }
        }
        let (resume, migrates) = (self.now + RETRY, matches!(job.task, Task::Migrate));
        match (job.ticket, answer, self.phase.table()) {
            (Some(ticket), answer, _) => self.answer(ticket, answer),
            (None, Err(Rejection::Refused(cause)), Some(_)) if migrates => {
                self.fail_migration(&cause)
            }
            (None, Err(_), Some(_)) if migrates => self.abandon_for_now("outage"),
            (None, Err(_), Some(table)) => table.timers_resume = resume,
            _ => {}
        }
    }

    /// When an idle room next asks whether it is still this host's.
    pub(super) fn next_recheck(&self, table: &Table) -> Option<Moment> {
        let wanted_now = !self.waiting.is_empty() || self.audience.awaits_resync();
        let interval = if wanted_now {
            FRESH
        } else {
            self.options.recheck_interval
        };
        let after_failure = table.probed
            + if table.probed >= table.verified + FRESH {
                RETRY
            } else {
                Duration::ZERO
            };
        (self.liveness == Some(Liveness::Active))
            .then(|| (table.verified + interval).max(after_failure))
    }

    pub(super) fn recheck_or_save(&mut self) {
        let super::Phase::Serving(table) = &self.phase else {
            return;
        };
        let recheck =
            table.busy.is_none() && self.next_recheck(table).is_some_and(|due| due <= self.now);
        if table.saving.is_none() && table.unsaved >= self.options.snapshot_every {
            let op = self.start(Operation::Snapshot(table.head.clone(), table.state.clone()));
            self.phase
                .table()
                .into_iter()
                .for_each(|table| (table.saving, table.unsaved) = (Some(op), 0));
        }
        if recheck {
            self.begin(Operation::Probe(Vec::new()), None, Awaited::Probe(None));
        }
    }

    pub(super) fn note_fog(&mut self) {
        let Some(table) = self.phase.table() else {
            return;
        };
        for note in std::mem::take(&mut table.fog.notes) {
            self.note(note);
        }
    }

    pub(super) fn saved(&mut self, op: Op) {
        self.phase
            .table()
            .and_then(|table| table.saving.take_if(|saving| *saving == op));
    }
}

fn label(appended: &Result<Appended>) -> &'static str {
    match appended {
        Ok(Appended::Stored) => "stored",
        Ok(Appended::Repeated(..)) => "repeated",
        Err(Error::Refused(reused)) if reused.code == Code::CommandIdReused => "repeated",
        Err(Error::Conflict { .. } | Error::Fenced(_)) => "lost",
        Err(Error::OutcomeUnknown(_)) => "unknown",
        Err(_) => "failed",
    }
}
