//! A room's one checkout candidate: asking for it, waiting for it, and its going stale.

use std::collections::VecDeque;
use std::time::Duration;

use rand::RngExt;
use roomlog_core::Code;
use roomlog_core::{Error, Origin, Refusal, Result, check_name};
use smol_str::SmolStr;

use super::candidate::command_id;
use super::loading::is_outage;
use super::{
    Answer, Blueprint, Candidate, Machine, Moment, Note, Op, Operation, Output, Phase, Ticket,
};
use crate::{Destination, Notice, Rejection};
use roomlog_core::Caller;

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Checkouts {
    wanted: Option<Wanted>,
    /// When the builds of the last minute began.
    builds: VecDeque<Moment>,
}

struct Wanted {
    caller: Caller,
    to: Destination,
    reason: Option<SmolStr>,
    /// The requests that wait for its preview.
    tickets: Vec<Ticket>,
    stage: Stage,
}

enum Stage {
    Debouncing(Moment),
    Building {
        op: Op,
        since: Moment,
        events: u64,
    },
    Ready {
        candidate: Box<Candidate>,
        expires: Moment,
    },
}

impl Checkouts {
    pub fn is_pending(&self) -> bool {
        self.wanted.is_some()
    }

    pub fn next_wake(&self) -> Option<Moment> {
        match self.wanted.as_ref()?.stage {
            Stage::Debouncing(due) | Stage::Ready { expires: due, .. } => Some(due),
            Stage::Building { .. } => None,
        }
    }
}

impl Machine {
    pub(super) fn prepare(
        &mut self,
        ticket: Ticket,
        caller: Caller,
        to: Destination,
        reason: Option<SmolStr>,
    ) -> Result<(), Rejection> {
        caller.must_be_gm()?;
        reason
            .as_ref()
            .map_or(Ok(()), |reason| check_name("reason", reason))?;
        let current = |candidate: &Candidate| matches!(&self.phase, Phase::Serving(table) if candidate.premise.holds(&table.head, &table.state));
        match self
            .checkouts
            .wanted
            .as_mut()
            .filter(|wanted| (wanted.to, &wanted.reason) == (to, &reason))
        {
            Some(Wanted {
                stage: Stage::Ready { candidate, .. },
                ..
            }) if current(candidate) => {
                let preview = candidate.preview.clone();
                self.answer(ticket, Ok(Answer::Preview(preview)));
            }
            Some(Wanted {
                stage: Stage::Debouncing(_) | Stage::Building { .. },
                tickets,
                ..
            }) => tickets.push(ticket),
            _ => {
                self.drop_checkout(
                    &Refusal::new(Code::CheckoutSuperseded, "a newer checkout was asked for")
                        .into(),
                );
                let stage = Stage::Debouncing(self.now + self.options.checkout_debounce);
                self.checkouts.wanted = Some(Wanted {
                    caller,
                    to,
                    reason,
                    tickets: vec![ticket],
                    stage,
                });
            }
        }
        Ok(())
    }

    pub(super) fn cancel_checkout(&mut self, ticket: Ticket) {
        self.drop_checkout(
            &Refusal::new(Code::CheckoutCancelled, "the checkout was cancelled").into(),
        );
        self.answer(ticket, Ok(Answer::Done));
    }

    /// Drops the candidate, at whatever stage, and says why.
    pub(super) fn drop_checkout(&mut self, why: &Rejection) {
        let Some(Wanted { tickets, stage, .. }) = self.checkouts.wanted.take() else {
            return;
        };
        tickets
            .into_iter()
            .for_each(|ticket| self.answer(ticket, Err(why.clone())));
        match stage {
            Stage::Debouncing(_) => {}
            Stage::Building { op, .. } => self.outputs.push(Output::Cancel(op)),
            Stage::Ready { candidate, .. } => self.outputs.push(Output::Discard(candidate)),
        }
        let reason = Refusal {
            code: why.kind(),
            message: why.to_string(),
        };
        self.tell_gms(&Notice::CheckoutDropped { reason });
    }

    pub(super) fn drop_built_checkout(&mut self) {
        let built = self
            .checkouts
            .wanted
            .as_ref()
            .is_some_and(|wanted| !matches!(wanted.stage, Stage::Debouncing(_)));
        if built {
            self.drop_checkout(
                &Refusal::new(
                    Code::CheckoutCandidateInvalidated,
                    "the room was loaded again: prepare it again",
                )
                .into(),
            );
        }
    }

    pub(super) fn advance_checkout(&mut self) {
        match self.checkouts.wanted.as_ref().map(|wanted| &wanted.stage) {
            Some(Stage::Debouncing(due)) if self.now >= *due => self.build(),
            // Nothing was promised, so nobody is told.
            Some(Stage::Ready { expires, .. }) if self.now >= *expires => {
                self.outputs.extend(
                    self.checkouts
                        .wanted
                        .take()
                        .map(|wanted| Output::Discard(Box::new(wanted))),
                );
            }
            _ => {}
        }
    }

    fn build(&mut self) {
        let (Phase::Serving(table), Some(wanted)) = (&self.phase, &self.checkouts.wanted) else {
            return;
        };
        self.checkouts
            .builds
            .retain(|began| self.now < *began + MINUTE);
        if self.checkouts.builds.len() >= self.options.checkouts_a_minute as usize {
            let wait = self
                .checkouts
                .builds
                .front()
                .map_or(MINUTE, |oldest| (*oldest + MINUTE).since(self.now));
            let refusal = Refusal::new(
                Code::CheckoutRateLimited,
                "too many checkouts in a minute: pause play, and try again",
            );
            return self.drop_checkout(&Rejection::Later(refusal, wait));
        }
        let (to, now) = (wanted.to, self.now);
        let blueprint = Blueprint {
            head: table.head.clone(),
            to,
            id: format!("{:016x}", self.dice.random::<u64>()),
            origin: Origin::new(&wanted.caller.actor, self.time),
            reason: wanted.reason.clone(),
            current: table.state.clone(),
            current_texts: table.texts.clone(),
            fog: table.fog.clone(),
            viewers: self.audience.viewers(),
            limits: self.options.limits,
        };
        let op = self.start(Operation::Build(Box::new(blueprint)));
        self.checkouts.builds.push_back(now);
        self.checkouts.wanted.iter_mut().for_each(|wanted| {
            wanted.stage = Stage::Building {
                op,
                since: now,
                events: 0,
            }
        });
        self.tell_gms(&Notice::CheckoutPreparing {
            to: to.at(),
            progress: 0.0,
        });
    }

    pub(super) fn build_progressed(&mut self, done_by: Op, more: u64) {
        let Some(Wanted {
            to,
            stage: Stage::Building { op, events, .. },
            ..
        }) = &mut self.checkouts.wanted
        else {
            return;
        };
        if *op == done_by {
            let (to, so_far) = (to.at(), *events);
            *events += more;
            let [before, after] =
                [so_far, so_far + more].map(|events| (events * 20 / to.seq.max(1)).min(20));
            if after > before {
                self.tell_gms(&Notice::CheckoutPreparing {
                    to,
                    progress: after as f32 / 20.0,
                });
            }
        }
    }

    pub(super) fn built(&mut self, done: Op, candidate: Result<Box<Candidate>>) {
        let Some(wanted) = &mut self.checkouts.wanted else {
            return;
        };
        let Stage::Building { op, since, .. } = wanted.stage else {
            return;
        };
        match candidate {
            _ if op != done => {}
            Ok(candidate) => {
                let (preview, tickets) = (
                    candidate.preview.clone(),
                    std::mem::take(&mut wanted.tickets),
                );
                wanted.stage = Stage::Ready {
                    candidate,
                    expires: self.now + self.options.candidate_ttl,
                };
                self.note(Note::Prepared(self.now.since(since)));
                self.tell_gms(&Notice::CheckoutReady(preview.clone()));
                tickets
                    .into_iter()
                    .for_each(|ticket| self.answer(ticket, Ok(Answer::Preview(preview.clone()))));
            }
            // It is built again once the room is loaded, unless its requests are sent to another host.
            Err(Error::Fenced(_)) => {
                wanted.stage = Stage::Debouncing(self.now);
                self.reload("another writer has taken the room");
            }
            Err(error) => {
                if is_outage(&error) {
                    // It cost nothing, and must not keep the GM waiting once the database is back.
                    self.checkouts.builds.pop_back();
                }
                self.note(Note::Trouble("checkout_failed", error.to_string()));
                self.drop_checkout(&error.into());
            }
        }
    }

    /// The candidate that is confirmed under this command id, if it is still current. A stale one is built again.
    pub(super) fn take_candidate(&mut self, id: &str) -> Result<Box<Candidate>, Rejection> {
        let named = |wanted: &mut Wanted| matches!(&wanted.stage, Stage::Ready { candidate, .. } if command_id(&candidate.preview.candidate) == id);
        let (
            Phase::Serving(table),
            Some(Wanted {
                caller,
                to,
                reason,
                stage: Stage::Ready { candidate, .. },
                ..
            }),
        ) = (&self.phase, self.checkouts.wanted.take_if(named))
        else {
            return Err(Refusal::new(
                Code::CheckoutCandidateInvalidated,
                "that candidate has expired or been replaced",
            )
            .into());
        };
        if candidate.premise.holds(&table.head, &table.state) {
            return Ok(candidate);
        }
        let (was, is) = (candidate.premise.at, table.head.at);
        let message = format!(
            "the room went from {was} to {is} while you were reviewing; review the new candidate and confirm that"
        );
        let stale = Refusal::new(Code::CheckoutCandidateInvalidated, message);
        self.outputs.push(Output::Discard(candidate));
        self.note(Note::Invalidated);
        self.tell_gms(&Notice::CheckoutDropped {
            reason: stale.clone(),
        });
        self.checkouts.wanted = Some(Wanted {
            caller,
            to,
            reason,
            tickets: Vec::new(),
            stage: Stage::Debouncing(self.now),
        });
        self.build();
        Err(stale.into())
    }
}
