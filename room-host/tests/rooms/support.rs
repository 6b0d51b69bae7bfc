//! Rooms to start from, requests to send, and ways to look at the outcome.

use std::sync::Arc;
use std::time::Duration;

use roomlog_core::Batch;
use roomlog_core::{At, Error, Reads};
use roomlog_core::{Caller, wire};
use roomlog_room_host::machine::{
    Answer, Input, Liveness, Note, Operation, Outcome, Request, Ticket,
};
use roomlog_room_host::testing::{Client, TestRoom};
use roomlog_room_host::{Frame, Premise, Preview, Rejection};
use roomlog_sdk::Rules;
use serde_json::Value;

use crate::arena::{Arena, Command, set};

pub type Room = TestRoom<Arena>;

pub const GRACE: Duration = seconds(120);

pub const fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn ann() -> Caller {
    Caller::player("ann")
}

pub fn gm() -> Caller {
    Caller::gm("gm")
}

pub fn at(text: &str) -> At {
    text.parse().unwrap()
}

pub fn outage() -> Error {
    Error::Unavailable("the database is down".into())
}

/// An orc and an elf with 8 HP each, at `1@2`.
pub fn skirmish() -> Room {
    Room::given([set("orc", 8), set("elf", 8)])
}

/// A skirmish that is loaded, with Ann watching.
pub fn watched() -> (Room, Client) {
    let mut room = skirmish();
    let client = room.connect(&ann());
    (room, client)
}

pub fn dormant() -> (Room, Client) {
    let (mut room, client) = watched();
    room.set_visible(client, false);
    room.advance(GRACE);
    assert_eq!(room.liveness().0, Liveness::Dormant);
    (room, client)
}

pub fn command(id: &str, command: &Command) -> Request {
    Request::Command {
        caller: ann(),
        id: id.into(),
        command: wire::encode(command).unwrap(),
    }
}

/// An outside script's batch, which read nothing.
pub fn effect(at: At) -> Request {
    let premise = Premise {
        at,
        reads: Some(Reads::default()),
    };
    let batch = Batch::of(&[set("orc", 3)]).unwrap();
    Request::Effect {
        actor: "script".into(),
        id: "effect".into(),
        premise,
        batch,
    }
}

pub fn prepare(to: &str) -> Request {
    Request::Prepare {
        caller: gm(),
        to: at(to).into(),
        reason: None,
    }
}

pub fn confirm(preview: &Preview) -> Request {
    Request::Confirm {
        caller: gm(),
        candidate: preview.candidate.as_str().into(),
    }
}

pub fn json(frame: &Frame) -> Value {
    frame.view.get().parse().unwrap()
}

pub trait Inspect {
    fn ask(&mut self, request: Request) -> Ticket;
    /// A position, a rejection's code, `ok`, or `waiting`.
    fn answer(&self, ticket: Ticket) -> String;
    fn result_of(&mut self, request: Request) -> String;
    fn preview(&mut self, to: &str) -> Arc<Preview>;
    fn frames(&self, client: Client) -> &[Arc<Frame>];
    fn count(&self, wanted: impl Fn(&Note) -> bool) -> usize;
    fn loads(&self) -> usize;
    fn liveness(&self) -> (Liveness, &'static str);
    /// Ends the oldest operation with an error, without carrying it out.
    fn fail(&mut self, error: Error);
    fn assert_memory_equals_replay(&mut self);
}

impl<C: Rules> Inspect for TestRoom<C> {
    fn ask(&mut self, request: Request) -> Ticket {
        self.rig.request(request, false)
    }

    fn answer(&self, ticket: Ticket) -> String {
        match self.rig.answers.get(&ticket) {
            Some(Ok(Answer::At(at) | Answer::Unchanged(at))) => at.to_string(),
            Some(answer) => answer
                .as_ref()
                .map_or_else(Rejection::code, |_| "ok")
                .into(),
            None => "waiting".into(),
        }
    }

    fn result_of(&mut self, request: Request) -> String {
        let ticket = self.ask(request);
        self.answer(ticket)
    }

    fn preview(&mut self, to: &str) -> Arc<Preview> {
        let ticket = self.ask(prepare(to));
        self.advance(self.rig.options.checkout_debounce);
        let Ok(Answer::Preview(preview)) = &self.rig.answers[&ticket] else {
            panic!("{}", self.answer(ticket))
        };
        preview.clone()
    }

    fn frames(&self, client: Client) -> &[Arc<Frame>] {
        self.rig.frames.get(&client.0).map_or(&[], Vec::as_slice)
    }

    fn count(&self, wanted: impl Fn(&Note) -> bool) -> usize {
        self.rig
            .notes
            .iter()
            .filter(|(_, note)| wanted(note))
            .count()
    }

    fn loads(&self) -> usize {
        self.count(|note| matches!(note, Note::Loaded { .. }))
    }

    fn liveness(&self) -> (Liveness, &'static str) {
        let mut latest_first = self.rig.notes.iter().rev();
        latest_first
            .find_map(|(_, note)| {
                if let Note::Became(to, why) = note {
                    Some((*to, why.as_str()))
                } else {
                    None
                }
            })
            .unwrap()
    }

    fn fail(&mut self, error: Error) {
        let (op, operation) = self.rig.pending.pop_front().unwrap();
        let outcome = match operation {
            Operation::Load => Outcome::Loaded(Err(error)),
            Operation::Append(_) => Outcome::Appended(Err(error)),
            Operation::Probe(_) => Outcome::Probed(Err(error)),
            Operation::StoreExplored(..) => Outcome::ExploredStored(Err(error)),
            other => panic!("{other:?} was not expected"),
        };
        self.rig.input(Input::Done(op, outcome));
    }

    fn assert_memory_equals_replay(&mut self) {
        let ticket = self.ask(Request::Read);
        let Ok(Answer::State(at, held)) = &self.rig.answers[&ticket] else {
            panic!("{}", self.answer(ticket))
        };
        let replayed = self.rig.journal.state_at(self.at()).unwrap();
        assert_eq!((*at, held.engine()), (self.at(), replayed.engine()));
        assert_eq!(
            held.to_json().unwrap().get(),
            replayed.to_json().unwrap().get()
        );
    }
}
