//! Who is in the room or waits to see it, and showing each of them their view.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use roomlog_core::{At, Caller, Refusal, Time};

use super::client::Client;
use super::clocks::{Clocks, Moment};
use super::explored::Delivery;
use super::frames::Frames;
use super::io::{Answer, Ticket};
use super::job::SendersView;
use super::lateness::OwnCommits;
use super::note::{Note, Trouble};
use super::outbox::Outbox;
use super::room::LoadedRoom;
use super::roster::Roster;
use super::waiting::{Waiter, WaitingList, Wanted};
use crate::access::Requester;
use crate::messages::{Notice, Rejection};

/// How long a view waits for a recheck. A slow database must not keep people from seeing the room.
const PATIENCE: Duration = Duration::from_millis(250);

pub(super) struct Audience {
    pub waiting: WaitingList,
    pub roster: Roster,
    holds: BTreeSet<Ticket>,
    frames: Frames,
    /// Where the room was when the clients' admission was last checked.
    admitted_at: Option<At>,
    has_presence_changed: bool,
    next_tick: Option<Moment>,
    /// How long the room stays Active after someone has hidden or left.
    grace: Duration,
    grace_until: Moment,
}

/// Which clients a pass serves.
#[derive(Clone, Copy)]
struct Pass {
    /// Those who want a whole view.
    whole_views: bool,
    /// The others in the foreground.
    changes: bool,
}

impl Audience {
    pub fn new(grace: Duration, now: Moment) -> Self {
        Self {
            waiting: WaitingList::default(),
            roster: Roster::default(),
            holds: BTreeSet::new(),
            frames: Frames::default(),
            admitted_at: None,
            has_presence_changed: false,
            next_tick: None,
            grace,
            grace_until: now,
        }
    }

    pub fn has_clients(&self) -> bool {
        !self.roster.is_empty()
    }

    pub fn has_holds(&self) -> bool {
        !self.holds.is_empty()
    }

    pub fn has_foreground(&self) -> bool {
        self.roster.foreground().next().is_some()
    }

    pub fn is_in_grace(&self, now: Moment) -> bool {
        now < self.grace_until
    }

    pub fn start_grace(&mut self, now: Moment) {
        self.grace_until = now + self.grace;
    }

    /// The frame that a command which was made just now should have been made on; none if it was
    /// held up, or its client is shown nothing.
    pub fn expected_view(&self, view: SendersView, now: Moment) -> Option<At> {
        if now >= view.on_time_until {
            return None;
        }
        self.roster.get(view.client)?.received(now)
    }

    /// None once the client has left.
    pub fn own_commits(&mut self, client: Ticket) -> Option<&mut OwnCommits> {
        let client = self.roster.get_mut(client)?;
        Some(&mut client.own_commits)
    }

    pub fn join(&mut self, ticket: Ticket, client: Client, now: Moment) -> Result<(), Rejection> {
        self.roster.add(ticket, client)?;
        self.waiting.add(ticket, Wanted::Admission, now);
        Ok(())
    }

    pub fn hold(&mut self, ticket: Ticket, now: Moment) {
        self.holds.insert(ticket);
        self.waiting.add(ticket, Wanted::Admission, now);
    }

    pub fn set_visible(
        &mut self,
        ticket: Ticket,
        visible: bool,
        room: Option<&mut LoadedRoom>,
        now: Moment,
    ) {
        let Some(client) = self.roster.get_mut(ticket) else {
            return;
        };
        if client.visible == visible {
            return;
        }

        client.visible = visible;
        if visible {
            client.want_whole_view(now);
            return;
        }
        let viewer = client.viewer.clone();
        self.forget_frame_unless_shown(&viewer);
        self.start_grace(now);
        if let Some(room) = room {
            room.explored.forget(ticket);
        }
    }

    pub fn leave(
        &mut self,
        ticket: Ticket,
        room: Option<&mut LoadedRoom>,
        now: Moment,
        outbox: &mut Outbox,
    ) {
        self.holds.remove(&ticket);
        if let Some(room) = room {
            room.explored.forget(ticket);
        }
        // One who gives up during a load must not keep their place among those who wait for it.
        self.waiting.remove(ticket);
        outbox.answer(ticket, Answer::Done);

        if let Some(client) = self.roster.remove(ticket) {
            self.has_presence_changed = true;
            if client.visible {
                self.start_grace(now);
            }
            self.forget_frame_unless_shown(&client.viewer);
        }
    }

    pub fn close_all(&mut self, why: &Rejection, outbox: &mut Outbox) {
        for (ticket, _) in self.roster.iter() {
            outbox.close(ticket, why.clone());
        }
        *self = Self {
            grace_until: self.grace_until,
            ..Self::new(self.grace, Moment::LONG_AGO)
        };
    }

    pub fn tell_gms(&self, notice: &Notice, outbox: &mut Outbox) {
        for (ticket, _) in self.roster.gms() {
            outbox.tell(ticket, notice.clone());
        }
    }

    pub fn is_tick_due(&self, now: Moment) -> bool {
        self.next_tick.is_some_and(|due| due <= now)
    }

    /// Whether any request or client waits for a view to be made from nothing.
    pub fn wants_whole_views(&self) -> bool {
        let wants_one = |client: &Client| client.wants_whole_view_since().is_some();
        self.waiting.wants_view() || self.roster.clients().any(wants_one)
    }

    pub fn schedule_tick(&mut self, now: Moment) {
        if self.next_tick.is_none() && self.has_foreground() {
            self.next_tick = Some(now.next_tick());
        }
    }

    pub fn cancel_tick(&mut self) {
        self.next_tick = None;
    }

    /// Forgets every frame, so that each client in the foreground gets a whole view at once.
    /// Returns the frames.
    pub fn start_over(&mut self) -> Frames {
        for client in self.roster.foreground_mut() {
            client.want_whole_view(Moment::LONG_AGO);
        }
        self.admitted_at = None;
        self.has_presence_changed = true;
        self.cancel_tick();
        self.frames.take_all()
    }

    /// Takes frames that were made ahead of time, for those who are still in the foreground.
    pub fn adopt_frames(&mut self, frames: Frames, at: At, time: Time) {
        let present = self.roster.foreground_viewers();
        self.frames
            .adopt(frames, |viewer| present.contains(viewer), at, time);
    }

    /// Whether any request waits, or any client wants a whole view.
    pub fn wants_views(&self) -> bool {
        self.wants_views_since().is_some()
    }

    pub fn next_wake(&self, is_migrating: bool, now: Moment) -> Option<Moment> {
        let grace_ends = self.is_in_grace(now).then_some(self.grace_until);
        let wakes = [grace_ends, self.next_tick, self.patience_ends(is_migrating)];
        wakes.into_iter().flatten().min()
    }

    /// Answers those who wait, and runs the tick, as far as either is due.
    pub fn advance(
        &mut self,
        room: &mut LoadedRoom,
        is_migrating: bool,
        clocks: Clocks,
        outbox: &mut Outbox,
    ) {
        let now = clocks.monotonic;
        let whole_views = self
            .patience_ends(is_migrating)
            .is_some_and(|end| room.ownership.is_fresh(now) || now >= end);
        if whole_views {
            for waiter in self.waiting.take_all() {
                self.answer(waiter, room, clocks, outbox);
            }
        }
        self.follow_room(room, clocks, outbox);

        let tick = self.next_tick.take_if(|due| *due <= now);
        if let Some(due) = tick {
            outbox.note(Note::Ticked(now.since(due)));
        }

        let pass = Pass {
            whole_views,
            changes: tick.is_some(),
        };
        if pass.whole_views || pass.changes {
            self.show(pass, room, clocks, outbox);
        }
    }

    pub fn show_whole_views(&mut self, room: &mut LoadedRoom, clocks: Clocks, outbox: &mut Outbox) {
        self.follow_room(room, clocks, outbox);
        let pass = Pass {
            whole_views: true,
            changes: false,
        };
        self.show(pass, room, clocks, outbox);
    }

    fn wants_views_since(&self) -> Option<Moment> {
        self.roster
            .clients()
            .filter_map(Client::wants_whole_view_since)
            .chain(self.waiting.since())
            .min()
    }

    /// When those who wait for a view get one, recheck or not. A migration is waited for however
    /// long it takes.
    fn patience_ends(&self, is_migrating: bool) -> Option<Moment> {
        if is_migrating {
            return None;
        }
        Some(self.wants_views_since()? + PATIENCE)
    }

    /// Sends away those who may no longer be here, and notes who is.
    pub fn follow_room(&mut self, room: &mut LoadedRoom, clocks: Clocks, outbox: &mut Outbox) {
        // Rules are not asked about a state that is in the terms of earlier ones.
        if !room.state.is_outdated() && self.admitted_at != Some(room.head.at) {
            self.admitted_at = Some(room.head.at);
            for (ticket, refusal) in self.roster.review(room, clocks.database) {
                outbox.close(ticket, refusal.into());
                self.leave(ticket, Some(room), clocks.monotonic, outbox);
            }
        }

        if std::mem::take(&mut self.has_presence_changed) {
            room.connected = Arc::new(self.roster.connected());
            if self.frames.are_behind(room.head.at, &room.connected) {
                self.schedule_tick(clocks.monotonic);
            }
        }
    }

    /// Refuses a waiter who may not be in the room. A joining client is given its place.
    fn admit(&mut self, waiter: &Waiter, room: &LoadedRoom, time: Time) -> Result<(), Rejection> {
        match &waiter.wanted {
            Wanted::View {
                viewer: caller,
                is_visitor,
            }
            | Wanted::StateFor { caller, is_visitor } => {
                let requester = Requester {
                    caller,
                    is_visitor: *is_visitor,
                };
                room.access.admit(&room.state, requester, time)?;
            }
            Wanted::Admission => {
                // A hold has no client, and needs no place.
                if let Some(client) = self.roster.get(waiter.ticket) {
                    let admission = room.access.admit(&room.state, client.requester(), time)?;
                    self.roster.admit(waiter.ticket, admission)?;
                    self.has_presence_changed = true;
                }
            }
            Wanted::State | Wanted::Expulsion { .. } => {}
        }
        Ok(())
    }

    fn answer(
        &mut self,
        waiter: Waiter,
        room: &mut LoadedRoom,
        clocks: Clocks,
        outbox: &mut Outbox,
    ) {
        let ticket = waiter.ticket;
        if let Err(rejection) = self.admit(&waiter, room, clocks.database) {
            outbox.reject(ticket, rejection);
            self.leave(ticket, Some(room), clocks.monotonic, outbox);
            return;
        }

        match waiter.wanted {
            Wanted::Admission => outbox.answer(ticket, Answer::Done),
            Wanted::Expulsion { actor, until } => {
                room.access.expel(actor, until);
                self.admitted_at = None;
                outbox.answer(ticket, Answer::Done);
            }
            Wanted::State | Wanted::StateFor { .. } => {
                room.pin_state();
                outbox.answer(ticket, Answer::State(room.head.at, room.state.clone()));
            }
            Wanted::View { viewer, is_visitor } => {
                let frame = self
                    .frames
                    .once(&viewer, &mut room.present(clocks.database));
                match frame {
                    Ok(frame) => {
                        let delivery = Delivery::AsAnswer {
                            frame,
                            viewer: viewer.clone(),
                            is_visitor,
                        };
                        room.deliver(ticket, &viewer, delivery, outbox);
                    }
                    Err(panic) => {
                        let rejection = view_failed(panic, outbox);
                        outbox.reject(ticket, rejection);
                    }
                }
            }
        }
    }

    fn show(&mut self, mut pass: Pass, room: &mut LoadedRoom, clocks: Clocks, outbox: &mut Outbox) {
        if !self.roster.clients().any(|client| pass.serves(client)) {
            return;
        }
        // All frames move on together, so one that is wanted early brings the tick forward.
        pass.changes |= self.frames.are_behind(room.head.at, &room.connected);
        let due: Vec<Ticket> = self
            .roster
            .iter()
            .filter(|(_, client)| pass.serves(client))
            .map(|(ticket, _)| ticket)
            .collect();

        self.frames.advance(&mut room.present(clocks.database));
        for ticket in due {
            if let Err(panic) = self.show_client(ticket, room, clocks, outbox) {
                let rejection = view_failed(panic, outbox);
                outbox.close(ticket, rejection);
                self.leave(ticket, Some(room), clocks.monotonic, outbox);
            }
        }
    }

    fn show_client(
        &mut self,
        ticket: Ticket,
        room: &mut LoadedRoom,
        clocks: Clocks,
        outbox: &mut Outbox,
    ) -> Result<(), Refusal> {
        let Some(client) = self.roster.get_mut(ticket) else {
            return Ok(());
        };
        let current = self
            .frames
            .follow(&client.viewer, &mut room.present(clocks.database))?;
        if let Some(frame) = client.catch_up(current, clocks)? {
            room.deliver(ticket, &client.viewer, Delivery::ToClient(frame), outbox);
        }
        for notice in client.take_sight_notices(room) {
            outbox.tell(ticket, notice);
        }
        Ok(())
    }

    fn forget_frame_unless_shown(&mut self, viewer: &Caller) {
        let is_theirs = |client: &Client| client.viewer == *viewer;
        if !self.roster.foreground().any(is_theirs) {
            self.frames.forget(viewer);
        }
    }
}

impl Pass {
    fn serves(self, client: &Client) -> bool {
        if !client.is_admitted {
            false
        } else if client.wants_whole_view_since().is_some() {
            self.whole_views
        } else {
            self.changes && client.visible
        }
    }
}

/// A view changes nothing, so only its viewer is affected.
fn view_failed(panic: Refusal, outbox: &mut Outbox) -> Rejection {
    outbox.note_trouble(Trouble::ViewFailed, panic.message);
    Rejection::panicked()
}
