//! One room of a pair of twins.

use std::time::Duration;

use roomlog_core::Caller;

use super::messages::Messages;
use super::received::{Received, Transcript, WayOut};
use super::room::{Client, Offline, TestRoom};
use crate::machine::{TICK, Ticket};
use crate::messages::Intent;

/// One of the two rooms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Twin {
    /// The one that was given first.
    Left,
    /// The other.
    Right,
}

/// One room, and the viewer's dealings with it.
pub(super) struct Side<C> {
    pub twin: Twin,
    pub room: TestRoom<C>,
    presence: Presence,
    /// Requests that have no answer yet, each with its sender.
    unanswered: Vec<(Ticket, Caller, WayOut)>,
    pub received: Vec<Received>,
}

enum Presence {
    Connected(Connection),
    Offline(Offline),
}

/// A client, and how much of what it was sent has been written down.
struct Connection {
    client: Client,
    frames: usize,
    notices: usize,
    is_closed: bool,
}

impl<C: Messages> Side<C> {
    pub fn new(twin: Twin, mut room: TestRoom<C>, viewer: &Caller) -> Self {
        // A test's checkouts follow each other faster than any GM's.
        room.rig.options.checkouts_a_minute = u32::MAX;
        // A hidden timer that fired meanwhile would make the candidate of one room stale.
        room.rig.options.checkout_debounce = Duration::ZERO;
        Self {
            twin,
            presence: Presence::Connected(Connection::open(&mut room, viewer)),
            room,
            unanswered: Vec::new(),
            received: Vec::new(),
        }
    }

    pub fn is_offline(&self) -> bool {
        matches!(self.presence, Presence::Offline(_))
    }

    pub fn is_waiting(&self) -> bool {
        !self.unanswered.is_empty()
    }

    /// Notes a request whose answer is still to be written down.
    pub fn expect(&mut self, ticket: Ticket, caller: &Caller, way_out: WayOut) {
        self.unanswered.push((ticket, caller.clone(), way_out));
    }

    pub fn set_visible(&mut self, visible: bool) {
        if let Presence::Connected(connection) = &self.presence {
            self.room.set_visible(connection.client, visible);
        }
    }

    pub fn crash_and_reload(&mut self, viewer: &Caller) {
        self.room.crash_and_reload();
        if let Presence::Connected(connection) = &mut self.presence {
            *connection = Connection::open(&mut self.room, viewer);
        }
    }

    pub fn go_offline(&mut self, viewer: &Caller) {
        self.presence = Presence::Offline(self.room.go_offline(viewer));
    }

    pub fn come_back(&mut self, intents: &[Intent]) {
        let Presence::Offline(offline) = &self.presence else {
            panic!("the viewer is not offline: call `go_offline` first");
        };
        let offline = offline.clone();
        self.presence = Presence::Connected(Connection::open(&mut self.room, &offline.caller));

        if !intents.is_empty() {
            // A client has its first view before it sends its queue.
            self.room.advance(TICK);
            let ticket = self.room.send_queue(&offline, intents.to_vec());
            self.expect(ticket, &offline.caller, WayOut::Intents);
            self.wait_for_latest();
        }
    }

    pub fn wait_for_latest(&mut self) {
        if let Some((ticket, caller, _)) = self.unanswered.last() {
            // The answer stays in the rig until it is written down.
            let _ = self.room.wait_for(caller, *ticket);
        }
    }

    pub fn wait_for_all(&mut self) {
        for (ticket, caller, _) in &self.unanswered {
            let _ = self.room.wait_for(caller, *ticket);
        }
    }

    /// The cause of a panic that is about to be written down, in a command or in the view.
    pub fn panic_cause(&self) -> Option<&str> {
        let rig = &self.room.rig;
        if let Presence::Connected(connection) = &self.presence
            && !connection.is_closed
            && let Some(cause) = rig.panic_cause(connection.client.0)
        {
            return Some(cause);
        }
        let mut requests = self.unanswered.iter();
        requests.find_map(|(ticket, ..)| rig.panic_cause(*ticket))
    }

    pub fn write_down(&mut self, viewer: &Caller, step: usize, has_positions: bool) {
        let rig = &self.room.rig;
        let mut transcript = Transcript {
            received: &mut self.received,
            step,
            has_positions,
        };

        let is_answered = |(ticket, ..): &mut (Ticket, _, _)| rig.answers.contains_key(ticket);
        for (ticket, caller, way_out) in self.unanswered.extract_if(.., is_answered) {
            if caller.actor == viewer.actor {
                transcript.answer(way_out, &rig.answers[&ticket]);
            }
        }
        if let Presence::Connected(connection) = &mut self.presence {
            connection.write_down(&self.room, &mut transcript);
        }
    }
}

impl Connection {
    fn open<C: Messages>(room: &mut TestRoom<C>, viewer: &Caller) -> Self {
        Self {
            client: room.connect(viewer),
            frames: 0,
            notices: 0,
            is_closed: false,
        }
    }

    fn write_down<C>(&mut self, room: &TestRoom<C>, transcript: &mut Transcript) {
        let Client(ticket) = self.client;
        if let Some(frames) = room.rig.frames.get(&ticket) {
            for frame in &frames[self.frames..] {
                transcript.frame(frame);
            }
            self.frames = frames.len();
        }
        if let Some(notices) = room.rig.notices.get(&ticket) {
            for notice in &notices[self.notices..] {
                transcript.notice(notice);
            }
            self.notices = notices.len();
        }
        if let Some(why) = room.rig.closed.get(&ticket)
            && !self.is_closed
        {
            transcript.rejection(WayOut::Notice, why);
            self.is_closed = true;
        }
    }
}
