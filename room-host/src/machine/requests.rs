//! The requests that are in progress. They outlive a reload.

use std::sync::Arc;

use roomlog_core::cartridge::Dice;
use roomlog_core::{Code, Refusal, Result};

use super::audience::Audience;
use super::candidate::Candidate;
use super::checkout::{CheckoutRequest, Checkouts};
use super::client::Client;
use super::clocks::{Clocks, Moment};
use super::io::{Answer, Op, Request, Ticket};
use super::job::{Job, SendersView, Task};
use super::next::Next;
use super::note::LivenessReason;
use super::outbox::Outbox;
use super::presence::PresenceTriggers;
use super::queue::JobQueue;
use super::room::LoadedRoom;
use super::waiting::Wanted;
use crate::messages::Rejection;
use crate::options::HostOptions;

/// Each request belongs to one of these parts, until it is answered or leaves.
pub(super) struct Requests {
    pub jobs: JobQueue,
    pub audience: Audience,
    pub checkouts: Checkouts,
    pub presence: PresenceTriggers,
}

impl Requests {
    pub fn new(options: &Arc<HostOptions>, now: Moment) -> Self {
        Self {
            jobs: JobQueue::default(),
            audience: Audience::new(options.dormant_after, now),
            checkouts: Checkouts::new(options),
            presence: PresenceTriggers::default(),
        }
    }

    /// Hands a request to its part.
    pub fn admit(
        &mut self,
        ticket: Ticket,
        request: Request,
        connected: bool,
        room: Option<&LoadedRoom>,
        now: Moment,
        outbox: &mut Outbox,
    ) -> Result<(), Rejection> {
        let (request, is_visitor) = match request {
            Request::Visiting(inner) => (*inner, true),
            plain => (plain, false),
        };

        if is_visitor && let Some(room) = room {
            self.jobs.check_room_for_outsider(&request, &room.state)?;
        }

        let starts_grace = !matches!(
            request,
            Request::Effect { .. } | Request::Join { .. } | Request::Expel { .. } | Request::Hold
        );
        if starts_grace && !connected {
            self.audience.start_grace(now);
        }

        match request {
            Request::Command {
                caller,
                id,
                command,
            } => {
                let task = Task::command(caller, id, command)?;
                self.jobs.enqueue(ticket, task, is_visitor);
            }
            Request::CommandFromView {
                caller,
                id,
                command,
                client,
                seen,
            } => {
                let task = Task::command(caller, id, command)?;
                let job = self.jobs.enqueue(ticket, task, is_visitor);
                job.client = Some(client);
                job.view = Some(SendersView::new(client, seen, now));
            }
            Request::Enter {
                caller,
                id,
                command,
                entrance,
            } => {
                let task = Task::command(caller, id, command)?;
                self.jobs.enqueue(ticket, task, is_visitor).entrance = Some(entrance);
            }
            Request::Intents {
                caller,
                at,
                intents,
            } => {
                let task = Task::intents(caller, at, Vec::new(), intents)?;
                self.jobs.enqueue(ticket, task, is_visitor);
            }
            Request::IntentsAfter {
                caller,
                at,
                after,
                intents,
                client,
            } => {
                let task = Task::intents(caller, at, after, intents)?;
                self.jobs.enqueue(ticket, task, is_visitor).client = Some(client);
            }
            Request::Effect {
                actor,
                id,
                premise,
                batch,
            } => {
                let task = Task::effect(actor, id, premise, batch)?;
                self.jobs.enqueue(ticket, task, is_visitor);
            }
            Request::Confirm { caller, candidate } => {
                let task = Task::confirm(caller, &candidate)?;
                self.jobs.enqueue(ticket, task, is_visitor);
            }
            Request::Prepare { caller, to, reason } => {
                let request = CheckoutRequest::new(caller, to, reason)?;
                self.checkouts
                    .prepare(ticket, request, room, &self.audience, now, outbox);
            }
            Request::Cancel(caller) => {
                caller.must_be_gm()?;
                let why = Refusal::new(Code::CheckoutCancelled, "the checkout was cancelled");
                self.drop_checkout(&why.into(), outbox);
                outbox.answer(ticket, Answer::Done);
            }
            Request::View(viewer) => {
                let wanted = Wanted::View { viewer, is_visitor };
                self.audience.waiting.add(ticket, wanted, now);
            }
            Request::ReadFor(caller) => {
                let wanted = Wanted::StateFor { caller, is_visitor };
                self.audience.waiting.add(ticket, wanted, now);
            }
            Request::Expel { actor, until } => {
                let wanted = Wanted::Expulsion { actor, until };
                self.audience.waiting.add(ticket, wanted, now);
            }
            Request::Read => self.audience.waiting.add(ticket, Wanted::State, now),
            Request::Join { viewer, visible } => {
                let client = Client::new(viewer, is_visitor, visible, now);
                self.audience.join(ticket, client, now)?;
            }
            Request::Hold => self.audience.hold(ticket, now),
            Request::Visiting(_) => return Err(Refusal::invalid("a visit is not nested").into()),
        }
        Ok(())
    }

    pub fn next_wake(&self, room: &LoadedRoom, now: Moment) -> Option<Moment> {
        let wakes = [
            self.audience.next_wake(self.jobs.is_migrating(room), now),
            self.checkouts.next_wake(),
            self.jobs.next_wake(room, now),
            self.presence
                .next_due()
                .filter(|_| !room.in_flight.is_busy()),
        ];
        wakes.into_iter().flatten().min()
    }

    /// Follows what has changed of the room's state, and of who is there.
    pub fn follow_room(&mut self, room: &mut LoadedRoom, clocks: Clocks, outbox: &mut Outbox) {
        self.audience.follow_room(room, clocks, outbox);
        self.presence.update(room, clocks.monotonic, outbox);
    }

    pub fn advance_audience(&mut self, room: &mut LoadedRoom, clocks: Clocks, outbox: &mut Outbox) {
        let is_migrating = self.jobs.is_migrating(room);
        self.audience.advance(room, is_migrating, clocks, outbox);
        self.presence.update(room, clocks.monotonic, outbox);
        for note in room.fog.take_notes() {
            outbox.note(note);
        }
    }

    pub fn advance_checkout(
        &mut self,
        room: &LoadedRoom,
        clocks: Clocks,
        dice: &mut Dice,
        outbox: &mut Outbox,
    ) {
        self.checkouts
            .advance(room, &self.audience, clocks, dice, outbox);
    }

    pub fn build_progressed(&mut self, op: Op, events: u64, outbox: &mut Outbox) {
        self.checkouts
            .build_progressed(op, events, &self.audience, outbox);
    }

    pub fn build_ended(
        &mut self,
        op: Op,
        built: Result<Box<Candidate>>,
        now: Moment,
        outbox: &mut Outbox,
    ) -> Next {
        self.checkouts
            .build_ended(op, built, &self.audience, now, outbox)
    }

    pub fn drop_checkout(&mut self, why: &Rejection, outbox: &mut Outbox) {
        self.checkouts.drop_pending(why, &self.audience, outbox);
    }

    /// Lets go of all that depends on a room that is about to be loaded again.
    pub fn suspend(&mut self, room: &mut LoadedRoom, now: Moment, outbox: &mut Outbox) {
        // Its append has landed by the time the room is taken again, or never will. If it has, the
        // job finds that as any repeat does.
        if let Some(job) = room.in_flight.break_off() {
            self.jobs.push_front(job);
        }
        self.jobs.suspend(outbox);
        self.presence.run_again(now);

        // A candidate holds personal texts, and an erasure is one reason for a reload.
        if self.checkouts.has_begun_building() {
            let why = Refusal::new(
                Code::CheckoutCandidateInvalidated,
                "the room was loaded again: prepare it again",
            );
            self.drop_checkout(&why.into(), outbox);
        }

        for (ticket, wanted) in room.explored.break_off() {
            self.audience.waiting.add(ticket, wanted, now);
        }
    }

    /// Goes on with a room that has just been loaded.
    pub fn resume(&mut self, room: &LoadedRoom) {
        if room.state.is_outdated() {
            self.jobs.push_front(Job::internal(Task::Migrate));
        } else if room.state.is_wrongly_listed() {
            self.jobs.push_front(Job::internal(Task::Unlist));
        }
        self.audience.start_over();
    }

    /// Tells those who wait for an answer to ask again. Connections and holds stay.
    pub fn put_off(&mut self, outbox: &mut Outbox) -> Next {
        let unavailable = Rejection::unavailable();
        self.drop_checkout(&unavailable, outbox);

        let mut tickets = self.audience.waiting.take_reads();
        tickets.extend(self.jobs.clear(outbox));
        for ticket in tickets {
            outbox.reject(ticket, unavailable.clone());
        }

        if self.audience.has_clients() || self.audience.has_holds() {
            Next::Continue
        } else {
            Next::AbandonForNow(LivenessReason::Outage)
        }
    }

    /// Rejects every request and closes every connection.
    pub fn reject_all(&mut self, rejection: &Rejection, outbox: &mut Outbox) {
        self.drop_checkout(rejection, outbox);
        outbox.reject_all(rejection);
        self.audience.close_all(rejection, outbox);
        self.jobs.clear(outbox);
    }
}
