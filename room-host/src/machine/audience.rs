//! Who is in the room or waits to see it, and showing each of them their view.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use roomlog_core::{Admission, At, Caller, Code, Refusal, Time};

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
use super::waiting::{Waiter, WaitingList, Wanted};
use crate::access::Requester;
use crate::messages::{Notice, Rejection};

/// Connections to one room. A tick makes a view for each.
const MOST_CLIENTS: usize = 1024;

/// Of those, the ones that may only watch. The rest are kept for players.
const MOST_WATCHING: usize = 768;

/// One visitor's, so that no player can take the places of the others.
const MOST_OF_A_VISITOR: usize = 16;

/// How long a view waits for a recheck. A slow database must not keep people from seeing the room.
const PATIENCE: Duration = Duration::from_millis(250);

pub(super) struct Audience {
    pub waiting: WaitingList,
    clients: BTreeMap<Ticket, Client>,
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
            clients: BTreeMap::new(),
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
        !self.clients.is_empty()
    }

    pub fn has_holds(&self) -> bool {
        !self.holds.is_empty()
    }

    pub fn has_foreground(&self) -> bool {
        self.clients.values().any(|client| client.visible)
    }

    pub fn foreground_viewers(&self) -> BTreeSet<Caller> {
        self.clients
            .values()
            .filter(|client| client.visible)
            .map(|client| client.viewer.clone())
            .collect()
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
        self.clients.get(&view.client)?.received(now)
    }

    /// None once the client has left.
    pub fn own_commits(&mut self, client: Ticket) -> Option<&mut OwnCommits> {
        let client = self.clients.get_mut(&client)?;
        Some(&mut client.own_commits)
    }

    pub fn join(&mut self, ticket: Ticket, client: Client, now: Moment) -> Result<(), Rejection> {
        if self.clients.len() >= MOST_CLIENTS {
            return Err(Rejection::overloaded());
        }
        self.clients.insert(ticket, client);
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
        let Some(client) = self.clients.get_mut(&ticket) else {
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
        self.forget_frame_unless_watched(&viewer);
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

        if let Some(client) = self.clients.remove(&ticket) {
            self.has_presence_changed = true;
            if client.visible {
                self.start_grace(now);
            }
            self.forget_frame_unless_watched(&client.viewer);
        }
    }

    pub fn close_all(&mut self, why: &Rejection, outbox: &mut Outbox) {
        for client in self.clients.keys() {
            outbox.close(*client, why.clone());
        }
        *self = Self {
            grace_until: self.grace_until,
            ..Self::new(self.grace, Moment::LONG_AGO)
        };
    }

    /// The connections of GMs, hidden ones too.
    pub fn gms(&self) -> impl Iterator<Item = (Ticket, &Caller)> {
        let viewers = self
            .clients
            .iter()
            .filter(|(_, client)| client.is_admitted)
            .map(|(ticket, client)| (*ticket, &client.viewer));
        viewers.filter(|(_, viewer)| viewer.is_gm())
    }

    pub fn tell_gms(&self, notice: &Notice, outbox: &mut Outbox) {
        for (ticket, _) in self.gms() {
            outbox.tell(ticket, notice.clone());
        }
    }

    pub fn is_tick_due(&self, now: Moment) -> bool {
        self.next_tick.is_some_and(|due| due <= now)
    }

    /// Whether any request or client waits for a view to be made from nothing.
    pub fn wants_whole_views(&self) -> bool {
        let mut clients = self.clients.values();
        self.waiting.wants_view() || clients.any(|client| client.wants_whole_view_since().is_some())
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
        for client in self.clients.values_mut() {
            if client.visible {
                client.want_whole_view(Moment::LONG_AGO);
            }
        }
        self.admitted_at = None;
        self.has_presence_changed = true;
        self.cancel_tick();
        self.frames.take_all()
    }

    /// Takes frames that were made ahead of time, for those who are still in the foreground.
    pub fn adopt_frames(&mut self, frames: Frames, at: At, time: Time) {
        let present = self.foreground_viewers();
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
        self.clients
            .values()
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
        if !room.state.is_outdated() && self.admitted_at.replace(room.head.at) != Some(room.head.at)
        {
            self.dismiss_unwelcome(room, clocks, outbox);
        }

        if std::mem::take(&mut self.has_presence_changed) {
            let admitted = self.clients.values().filter(|client| client.is_admitted);
            let actors = admitted.map(|client| client.viewer.actor.clone());
            room.connected = Arc::new(actors.collect());
            if self.frames.are_behind(room.head.at, &room.connected) {
                self.schedule_tick(clocks.monotonic);
            }
        }
    }

    fn dismiss_unwelcome(&mut self, room: &mut LoadedRoom, clocks: Clocks, outbox: &mut Outbox) {
        let mut dismissed = Vec::new();
        for (ticket, client) in self
            .clients
            .iter_mut()
            .filter(|(_, client)| client.is_admitted)
        {
            match room
                .access
                .admit(&room.state, client.requester(), clocks.database)
            {
                Ok(admission) => client.is_watching = admission == Admission::Watch,
                // They know that there is such a room.
                Err(refusal) if refusal.code == Code::NotFound => {
                    let message = "the room's rules no longer let you in";
                    dismissed.push((*ticket, Refusal::new(Code::Forbidden, message)));
                }
                Err(refusal) => dismissed.push((*ticket, refusal)),
            }
        }
        for (ticket, refusal) in dismissed {
            outbox.close(ticket, refusal.into());
            self.leave(ticket, Some(room), clocks.monotonic, outbox);
        }
    }

    fn answer(
        &mut self,
        waiter: Waiter,
        room: &mut LoadedRoom,
        clocks: Clocks,
        outbox: &mut Outbox,
    ) {
        let ticket = waiter.ticket;
        let requester = match &waiter.wanted {
            Wanted::View {
                viewer: caller,
                is_visitor,
            }
            | Wanted::StateFor { caller, is_visitor } => {
                let is_visitor = *is_visitor;
                Some(Requester { caller, is_visitor })
            }
            Wanted::Admission => self.clients.get(&ticket).map(Client::requester),
            Wanted::State | Wanted::Expulsion { .. } => None,
        };
        let admission = match requester {
            Some(requester) => room.access.admit(&room.state, requester, clocks.database),
            None => Ok(Admission::Play),
        };
        let admitted = match (admission, &waiter.wanted) {
            (Ok(admission), Wanted::Admission) => self.admit_client(ticket, admission),
            (Ok(_), _) => Ok(()),
            (Err(refusal), _) => Err(refusal.into()),
        };
        if let Err(rejection) = admitted {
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
                match self
                    .frames
                    .once(&viewer, &mut room.present(clocks.database))
                {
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

    /// The ticket may be a hold's, which needs no place.
    fn admit_client(&mut self, ticket: Ticket, admission: Admission) -> Result<(), Rejection> {
        let Some(Requester { caller, is_visitor }) =
            self.clients.get(&ticket).map(Client::requester)
        else {
            return Ok(());
        };
        let admitted = || self.clients.values().filter(|client| client.is_admitted);
        let is_own = |client: &&Client| client.viewer.actor == caller.actor;
        if is_visitor && admitted().filter(is_own).count() >= MOST_OF_A_VISITOR {
            let message = "you have too many connections to this room";
            return Err(Rejection::soon(Code::RateLimited, message));
        }
        let is_watching = admission == Admission::Watch;
        if is_watching && admitted().filter(|client| client.is_watching).count() >= MOST_WATCHING {
            return Err(Rejection::overloaded());
        }

        if let Some(client) = self.clients.get_mut(&ticket) {
            client.is_admitted = true;
            client.is_watching = is_watching;
            self.has_presence_changed = true;
        }
        Ok(())
    }

    fn show(&mut self, mut pass: Pass, room: &mut LoadedRoom, clocks: Clocks, outbox: &mut Outbox) {
        if !self.clients.values().any(|client| pass.serves(client)) {
            return;
        }
        // All frames move on together, so one that is wanted early brings the tick forward.
        pass.changes |= self.frames.are_behind(room.head.at, &room.connected);
        let due: Vec<Ticket> = self
            .clients
            .iter()
            .filter(|(_, client)| pass.serves(client))
            .map(|(ticket, _)| *ticket)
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
        let Some(client) = self.clients.get_mut(&ticket) else {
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

    fn forget_frame_unless_watched(&mut self, viewer: &Caller) {
        let is_watching = |client: &Client| client.visible && client.viewer == *viewer;
        if !self.clients.values().any(is_watching) {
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
    outbox.note(Note::Trouble(Trouble::ViewFailed, panic.message));
    Rejection::panicked()
}
