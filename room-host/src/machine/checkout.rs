//! A room's one checkout candidate: asking for it, waiting for it, and its going stale.

use std::collections::BTreeSet;
use std::sync::Arc;

use rand::RngExt;
use roomlog_core::cartridge::Dice;
use roomlog_core::{
    Caller, Code, Commit, Error, Origin, Refusal, RequestDigest, Result, check_name,
};
use smol_str::SmolStr;

use super::audience::Audience;
use super::build_rate::BuildRate;
use super::candidate::{Candidate, CandidateBuilder, command_id};
use super::clocks::{Clocks, Moment};
use super::io::{Answer, Op, Operation, Ticket};
use super::loading::is_outage;
use super::next::Next;
use super::note::{Note, Trouble};
use super::outbox::Outbox;
use super::room::LoadedRoom;
use crate::messages::{Destination, Notice, Rejection};
use crate::options::HostOptions;

/// GMs hear of a build's progress at most this many times.
const PROGRESS_STEPS: u64 = 20;

pub(super) struct Checkouts {
    pub rate: BuildRate,
    options: Arc<HostOptions>,
    pending: Option<PendingCheckout>,
}

pub(super) struct CheckoutRequest {
    caller: Caller,
    to: Destination,
    reason: Option<SmolStr>,
}

struct PendingCheckout {
    request: CheckoutRequest,
    /// The requests that wait for a preview.
    tickets: Vec<(Ticket, Caller)>,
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

impl CheckoutRequest {
    pub fn new(caller: Caller, to: Destination, reason: Option<SmolStr>) -> Result<Self, Refusal> {
        caller.must_be_gm()?;
        if let Some(reason) = &reason {
            check_name("reason", reason)?;
        }
        Ok(Self { caller, to, reason })
    }
}

impl Checkouts {
    pub fn new(options: &Arc<HostOptions>) -> Self {
        Self {
            rate: BuildRate::new(options.checkouts_a_minute),
            options: options.clone(),
            pending: None,
        }
    }

    pub fn is_pending(&self) -> bool {
        self.pending.is_some()
    }

    pub fn has_begun_building(&self) -> bool {
        matches!(
            self.stage(),
            Some(Stage::Building { .. } | Stage::Ready { .. })
        )
    }

    pub fn next_wake(&self) -> Option<Moment> {
        match self.stage()? {
            Stage::Debouncing(due) => Some(*due),
            Stage::Building { .. } => None,
            Stage::Ready { expires, .. } => Some(*expires),
        }
    }

    /// A request for the same checkout shares its candidate, unless that is stale. Any other
    /// replaces it.
    pub fn prepare(
        &mut self,
        ticket: Ticket,
        request: CheckoutRequest,
        room: Option<&LoadedRoom>,
        audience: &Audience,
        now: Moment,
        outbox: &mut Outbox,
    ) {
        if let Some(pending) = &mut self.pending
            && pending.request.to == request.to
            && pending.request.reason == request.reason
        {
            let Stage::Ready { candidate, .. } = &mut pending.stage else {
                pending.tickets.push((ticket, request.caller));
                return;
            };
            if room.is_some_and(|room| room.can_confirm(candidate)) {
                let preview = candidate.previews.of(&request.caller);
                outbox.answer(ticket, Answer::Preview(preview));
                return;
            }
        }

        let why = Refusal::new(Code::CheckoutSuperseded, "a newer checkout was asked for");
        self.drop_pending(&why.into(), audience, outbox);
        self.pending = Some(PendingCheckout {
            tickets: vec![(ticket, request.caller.clone())],
            request,
            stage: Stage::Debouncing(now + self.options.checkout_debounce),
        });
    }

    /// Drops the candidate, at whatever stage, and says why.
    pub fn drop_pending(&mut self, why: &Rejection, audience: &Audience, outbox: &mut Outbox) {
        let Some(pending) = self.pending.take() else {
            return;
        };
        for (ticket, _) in pending.tickets {
            outbox.reject(ticket, why.clone());
        }
        match pending.stage {
            Stage::Debouncing(_) => {}
            Stage::Building { op, .. } => outbox.cancel(op),
            Stage::Ready { candidate, .. } => outbox.discard(candidate),
        }

        let reason = Refusal {
            code: why.kind(),
            message: why.to_string(),
        };
        audience.tell_gms(&Notice::CheckoutDropped { reason }, outbox);
    }

    pub fn advance(
        &mut self,
        room: &LoadedRoom,
        audience: &Audience,
        clocks: Clocks,
        dice: &mut Dice,
        outbox: &mut Outbox,
    ) {
        let now = clocks.monotonic;
        match self.stage() {
            Some(Stage::Debouncing(due)) if now >= *due => {
                self.start_build(room, audience, clocks, dice, outbox);
            }
            // Nothing was promised, so nobody is told.
            Some(Stage::Ready { expires, .. }) if now >= *expires => {
                outbox.discard(Box::new(self.pending.take()));
            }
            _ => {}
        }
    }

    pub fn build_progressed(
        &mut self,
        reported_by: Op,
        more_events: u64,
        audience: &Audience,
        outbox: &mut Outbox,
    ) {
        let Some(pending) = &mut self.pending else {
            return;
        };
        let Stage::Building { op, events, .. } = &mut pending.stage else {
            return;
        };
        if *op != reported_by {
            return;
        }

        let to = pending.request.to.at();
        let step = |events: u64| (events * PROGRESS_STEPS / to.seq.max(1)).min(PROGRESS_STEPS);
        let before = step(*events);
        *events += more_events;
        let after = step(*events);
        if after > before {
            let progress = after as f32 / PROGRESS_STEPS as f32;
            audience.tell_gms(&Notice::CheckoutPreparing { to, progress }, outbox);
        }
    }

    pub fn build_ended(
        &mut self,
        ended: Op,
        built: Result<Box<Candidate>>,
        audience: &Audience,
        now: Moment,
        outbox: &mut Outbox,
    ) -> Next {
        let Some(pending) = &mut self.pending else {
            return Next::Continue;
        };
        let since = match pending.stage {
            Stage::Building { op, since, .. } if op == ended => since,
            _ => return Next::Continue,
        };

        match built {
            Ok(mut candidate) => {
                outbox.note(Note::Prepared(now.since(since)));
                for (client, gm) in audience.roster.gms() {
                    outbox.tell(client, Notice::CheckoutReady(candidate.previews.of(gm)));
                }
                for (ticket, gm) in pending.tickets.drain(..) {
                    outbox.answer(ticket, Answer::Preview(candidate.previews.of(&gm)));
                }
                pending.stage = Stage::Ready {
                    candidate,
                    expires: now + self.options.candidate_ttl,
                };
                Next::Continue
            }
            // It is built again once the room is loaded, unless its requests are sent to another
            // host.
            Err(Error::Fenced(_)) => {
                pending.stage = Stage::Debouncing(now);
                Next::reload_after_takeover()
            }
            Err(error) => {
                if is_outage(&error) {
                    // It cost nothing, and must not keep the GM waiting once the database is back.
                    self.rate.refund_latest();
                }
                outbox.note_trouble(Trouble::CheckoutFailed, error.to_string());
                self.drop_pending(&error.into(), audience, outbox);
                Next::Continue
            }
        }
    }

    /// The candidate that is confirmed under this command id, if it is still current. A stale one
    /// is built again.
    pub fn take_candidate(
        &mut self,
        id: &str,
        room: &LoadedRoom,
        audience: &Audience,
        clocks: Clocks,
        dice: &mut Dice,
        outbox: &mut Outbox,
    ) -> Result<Box<Candidate>, Rejection> {
        let Some(PendingCheckout {
            request,
            stage: Stage::Ready { candidate, .. },
            ..
        }) = self.pending.take_if(|pending| pending.is_ready_as(id))
        else {
            let gone = Refusal::new(
                Code::CheckoutCandidateInvalidated,
                "that candidate has expired or been replaced",
            );
            return Err(gone.into());
        };
        if room.can_confirm(&candidate) {
            return Ok(candidate);
        }

        let message = format!(
            "the room went from {} to {} while you were reviewing; \
             prepare the checkout again, and review that",
            candidate.preview().from,
            room.head.at
        );
        let stale = Refusal::new(Code::CheckoutCandidateInvalidated, message);
        outbox.discard(candidate);
        outbox.note(Note::Invalidated);
        let reason = stale.clone();
        audience.tell_gms(&Notice::CheckoutDropped { reason }, outbox);

        self.pending = Some(PendingCheckout {
            request,
            tickets: Vec::new(),
            stage: Stage::Debouncing(clocks.monotonic),
        });
        self.start_build(room, audience, clocks, dice, outbox);
        Err(stale.into())
    }

    fn start_build(
        &mut self,
        room: &LoadedRoom,
        audience: &Audience,
        clocks: Clocks,
        dice: &mut Dice,
        outbox: &mut Outbox,
    ) {
        let Some(pending) = &mut self.pending else {
            return;
        };
        let now = clocks.monotonic;
        let requester = &pending.request.caller.actor;
        let allowed = match room.access.check_not_expelled(requester, clocks.database) {
            Ok(()) => self.rate.admit(now),
            Err(expelled) => Err(expelled.into()),
        };
        if let Err(why) = allowed {
            self.drop_pending(&why, audience, outbox);
            return;
        }

        let id = format!("{:016x}", dice.random::<u64>());
        let commit = Commit::new(&command_id(&id), RequestDigest::default());
        let commit = commit.expect("the id is short and plain");

        let mut gms: BTreeSet<Caller> = audience.roster.gms().map(|(_, gm)| gm.clone()).collect();
        gms.extend(pending.tickets.iter().map(|(_, gm)| gm.clone()));

        let request = &pending.request;
        let builder = CandidateBuilder {
            head: room.head.clone(),
            to: request.to,
            id,
            commit: commit.within(self.options.limits),
            origin: Origin::new(&request.caller.actor, clocks.database),
            reason: request.reason.clone(),
            current: room.viewable(),
            fog: room.fog.clone(),
            viewers: audience.roster.foreground_viewers(),
            gms,
        };
        pending.stage = Stage::Building {
            op: outbox.start(Operation::Build(Box::new(builder))),
            since: now,
            events: 0,
        };

        let to = request.to.at();
        audience.tell_gms(&Notice::CheckoutPreparing { to, progress: 0.0 }, outbox);
    }

    fn stage(&self) -> Option<&Stage> {
        self.pending.as_ref().map(|pending| &pending.stage)
    }
}

impl PendingCheckout {
    fn is_ready_as(&self, id: &str) -> bool {
        match &self.stage {
            Stage::Ready { candidate, .. } => command_id(&candidate.preview().candidate) == id,
            _ => false,
        }
    }
}
