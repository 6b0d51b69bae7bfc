use std::collections::BTreeMap;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::time::Duration;

use roomlog_core::migration;
use roomlog_core::{At, Commit, Origin, Record, RequestDigest};
use roomlog_sdk::{cartridge, decode_event, game_of};
use serde_json::Value;

use super::{MemoryJournal, Rig};
use crate::Rejection;
use crate::machine::{Answer, Input, Request, TICK, Ticket};
use roomlog_core::{Caller, wire};
use roomlog_sdk::Rules;

/// One room of your cartridge, for tests that read as given, when, then. It needs no database, runtime or sleep.
///
/// Its methods panic where a test should fail.
pub struct TestRoom<C> {
    /// The machine underneath.
    pub rig: Rig,
    /// Everything that each actor was sent in answer to a request.
    answered: BTreeMap<String, Vec<String>>,
    clients: Vec<(Client, String)>,
    commands: u64,
    sent: BTreeMap<Ticket, (Caller, String)>,
    cartridge: PhantomData<fn() -> C>,
}

/// A connection to a [`TestRoom`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Client(pub Ticket);

/// What a command came to.
#[must_use = "say what should have happened"]
pub struct Then<C: Rules> {
    outcome: Result<(), Rejection>,
    events: Vec<C::Event>,
}

impl<C: Rules> Default for TestRoom<C> {
    fn default() -> Self {
        Self::with_seed(0)
    }
}

impl<C: Rules> TestRoom<C> {
    /// An empty room whose dice follow from `seed`.
    pub fn with_seed(seed: u64) -> Self {
        let journal = MemoryJournal::new(cartridge::<C>().expect("a sound cartridge"));
        Self {
            rig: Rig::new(journal, seed),
            answered: BTreeMap::new(),
            clients: Vec::new(),
            commands: 0,
            sent: BTreeMap::new(),
            cartridge: PhantomData,
        }
    }

    /// A room in which these events have happened, as one commit.
    pub fn given(events: impl IntoIterator<Item = C::Event>) -> Self {
        Self::default().and(events)
    }

    /// The same room after these events too. Use it before any command or connection.
    pub fn and(mut self, events: impl IntoIterator<Item = C::Event>) -> Self {
        let mut head = self.rig.journal.take();
        let origin = Origin::new("given", self.rig.now());
        let mut state = self
            .rig
            .journal
            .state_at(head.at)
            .expect("the room can be read");
        let migration = migration(&head, &mut state, origin.time, self.rig.options.limits);
        if let Some(append) = migration.expect("the room can be migrated") {
            self.rig
                .journal
                .append(&append)
                .expect("the room was just taken");
            head = append.head().clone();
        }
        let mut commit =
            Commit::new(&self.next_id(), RequestDigest::default()).expect("a valid id");
        for event in events {
            commit
                .event(&mut state, &origin, &event)
                .expect("the fold accepts the given event");
        }
        if let Ok(append) = commit.after(&head) {
            self.rig
                .journal
                .append(&append)
                .expect("the room was just taken");
        }
        self
    }

    /// Sends a command, and lets time pass until it is answered.
    pub fn when(&mut self, caller: &Caller, command: C::Command) -> Then<C> {
        let ticket = self.send(caller, command);
        self.outcome(ticket)
    }

    /// Sends a command and does not wait, so that another can be sent within the same tick.
    pub fn send(&mut self, caller: &Caller, command: C::Command) -> Ticket {
        let (id, command) = (
            self.next_id(),
            wire::encode(&command).expect("the command has a wire form"),
        );
        let ticket = self.rig.request(
            Request::Command {
                caller: caller.clone(),
                id: id.as_str().into(),
                command,
            },
            false,
        );
        self.sent.insert(ticket, (caller.clone(), id));
        ticket
    }

    /// Lets time pass until a command from [`send`](Self::send) is answered.
    pub fn outcome(&mut self, ticket: Ticket) -> Then<C> {
        let (caller, id) = self.sent[&ticket].clone();
        let outcome = self.wait_for(&caller, ticket).map(drop);
        Then {
            events: decode::<C>(
                self.rig
                    .journal
                    .records()
                    .iter()
                    .filter(|record| record.command == id),
            ),
            outcome,
        }
    }

    /// The state, by replaying what is stored.
    pub fn state(&self) -> C {
        let state = self
            .rig
            .journal
            .state_at(self.at())
            .expect("the room can be read");
        game_of::<C>(&state)
            .expect("the room is played with this type")
            .clone()
    }

    /// The room's head.
    pub fn at(&self) -> At {
        self.rig.journal.head().at
    }

    /// The whole journal, as for running a projection over it.
    pub fn records(&self) -> &[Record] {
        self.rig.journal.records()
    }

    /// Every stored event of the cartridge, on all branches.
    pub fn events(&self) -> Vec<C::Event> {
        decode::<C>(self.rig.journal.records().iter())
    }

    /// Moves the clock on. Timers and effects come due, and clients get their frames.
    pub fn advance(&mut self, duration: Duration) {
        self.rig.advance(duration);
    }

    /// Kills the host, and loads the room again from what is stored. Connections are lost.
    pub fn crash_and_reload(&mut self) {
        self.rig.crash();
        self.rig.request(Request::Read, false);
    }

    /// Prepares and confirms a checkout, and returns the new head.
    pub fn checkout(&mut self, to: At) -> At {
        let gm = Caller::gm("gm");
        let ticket = self.rig.request(
            Request::Prepare {
                caller: gm.clone(),
                to: to.into(),
                reason: None,
            },
            false,
        );
        let Ok(Answer::Preview(preview)) = self.wait_for(&gm, ticket) else {
            panic!("{:?}", self.rig.answers[&ticket])
        };
        let ticket = self.rig.request(
            Request::Confirm {
                caller: gm.clone(),
                candidate: preview.candidate.as_str().into(),
            },
            false,
        );
        self.wait_for(&gm, ticket)
            .expect("nothing happened meanwhile");
        self.at()
    }

    /// Connects someone, in the foreground.
    pub fn connect(&mut self, viewer: &Caller) -> Client {
        let client = Client(self.rig.request(
            Request::Join {
                viewer: viewer.clone(),
                visible: true,
            },
            true,
        ));
        self.clients.push((client, viewer.actor.to_string()));
        client
    }

    /// Sends a client to the background, or brings it back.
    pub fn set_visible(&mut self, client: Client, visible: bool) {
        self.rig.input(Input::Visible(client.0, visible));
    }

    /// Disconnects a client.
    pub fn disconnect(&mut self, client: Client) {
        self.rig.input(Input::Leave(client.0));
    }

    /// The client's view after the next tick.
    pub fn view(&mut self, client: Client) -> Value {
        self.advance(TICK);
        let frame = self
            .rig
            .frames
            .get(&client.0)
            .and_then(|frames| frames.last())
            .expect("the client has had a view");
        frame.view.get().parse().expect("a view is JSON")
    }

    /// Fails if `text` was in any view, patch, notice or answer that was sent to this actor, up to the next tick.
    #[track_caller]
    pub fn assert_never_received(&mut self, actor: &str, text: &str) {
        self.advance(TICK);
        let (rig, mut sent) = (
            &self.rig,
            self.answered.get(actor).cloned().unwrap_or_default(),
        );
        for (Client(ticket), _) in self
            .clients
            .iter()
            .filter(|(_, connected)| connected == actor)
        {
            let frames = rig.frames.get(ticket).into_iter().flatten();
            sent.extend(
                frames
                    .flat_map(|frame| {
                        frame
                            .patch
                            .iter()
                            .map(|(_, patch)| patch)
                            .chain([&frame.view])
                    })
                    .map(ToString::to_string),
            );
            sent.extend(
                rig.notices
                    .get(ticket)
                    .into_iter()
                    .flatten()
                    .map(|notice| serde_json::json!(notice).to_string()),
            );
            sent.extend(rig.closed.get(ticket).map(ToString::to_string));
        }
        for (ticket, _) in self
            .sent
            .iter()
            .filter(|(_, (caller, _))| caller.actor == actor)
        {
            sent.extend(
                rig.answers
                    .get(ticket)
                    .and_then(|answer| answer.as_ref().err())
                    .map(ToString::to_string),
            );
        }
        assert!(
            !sent.is_empty(),
            "{actor} was sent nothing at all: connect them first"
        );
        let escaped = Value::from(text).to_string();
        let leak = sent
            .iter()
            .find(|sent| sent.contains(text) || sent.contains(&escaped[1..escaped.len() - 1]));
        assert!(
            leak.is_none(),
            "{actor} received {text:?} in {}",
            leak.map_or("", String::as_str)
        );
    }

    fn wait_for(&mut self, caller: &Caller, ticket: Ticket) -> Result<Answer, Rejection> {
        while !self.rig.answers.contains_key(&ticket) {
            let due = self
                .rig
                .next_wake()
                .filter(|_| !self.rig.paused)
                .expect("the request will be answered");
            self.advance(due.since(self.rig.now()));
        }
        let answer = self.rig.answers[&ticket].clone();
        let text = match &answer {
            Ok(Answer::Preview(preview)) => serde_json::json!(preview).to_string(),
            Ok(_) => String::new(),
            Err(rejection) => format!("{}: {rejection}", rejection.code()),
        };
        self.answered
            .entry(caller.actor.to_string())
            .or_default()
            .push(text);
        answer
    }

    fn next_id(&mut self) -> String {
        self.commands += 1;
        format!("test-{}", self.commands)
    }
}

fn decode<'a, C: Rules>(records: impl Iterator<Item = &'a Record>) -> Vec<C::Event> {
    let (cartridge, mut events) = (cartridge::<C>().expect("a sound cartridge"), Vec::new());
    for record in records.filter(|record| record.checkout().is_none()) {
        let keep = |kind: &str, data: &str| {
            decode_event::<C>(kind, data).map(|event| events.extend(event))
        };
        cartridge
            .upcast(record.event(), keep)
            .expect("a stored event can be read");
    }
    events
}

impl<C: Rules> Then<C> {
    /// The command was accepted, and stored exactly these events.
    #[track_caller]
    pub fn then(self, expected: impl IntoIterator<Item = C::Event>) {
        let json =
            |events: Vec<C::Event>| serde_json::to_string_pretty(&events).expect("events are JSON");
        let (stored, expected) = (json(self.accepted()), json(expected.into_iter().collect()));
        assert!(
            stored == expected,
            "the command stored {stored}\nbut the test expected {expected}"
        );
    }

    /// The command was accepted. Returns the events that it stored.
    #[track_caller]
    pub fn accepted(self) -> Vec<C::Event> {
        self.outcome.expect("the command was to be accepted");
        self.events
    }

    /// The command was refused with this code.
    #[track_caller]
    pub fn refused(self, code: &str) {
        assert_eq!(
            self.outcome.as_ref().map_err(Rejection::code),
            Err(code),
            "{:?}",
            self.outcome
        );
    }
}

impl<C: Rules> Debug for Then<C> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.outcome.fmt(f)
    }
}
