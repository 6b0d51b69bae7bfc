//! Who may be in a room: the rules say so of visitors, and an operator may expel anyone.

use std::collections::BTreeMap;

use roomlog_core::{Admission, Caller, Code, Entrance, Refusal, RoomState, Time};
use roomlog_event_store::Blob;
use smol_str::SmolStr;

/// The kind of the blobs that say until when an actor is kept out. The key is the actor. They have
/// no seq, so no checkout lets anyone back in.
const EXPELLED: &str = "roomlog.expelled";

#[derive(Debug, Default)]
pub(crate) struct Door {
    expelled_until: BTreeMap<SmolStr, Time>,
}

/// Someone who asks for something of a room.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Asker<'a> {
    pub caller: &'a Caller,
    /// Whether the rules must let them in.
    pub is_visitor: bool,
}

impl Door {
    /// From any of the room's blobs.
    pub fn new(blobs: &[Blob]) -> Self {
        let mut door = Self::default();
        for blob in blobs.iter().filter(|blob| blob.kind == EXPELLED) {
            // One that cannot be read keeps its actor out.
            let micros = blob.bytes[..]
                .try_into()
                .map_or(i64::MAX, i64::from_be_bytes);
            door.expel(blob.key.as_str().into(), Time::from_micros(micros));
        }
        door
    }

    pub fn expulsion(actor: &str, until: Time) -> Blob {
        Blob {
            kind: EXPELLED.into(),
            key: actor.into(),
            bytes: until.micros().to_be_bytes().into(),
        }
    }

    pub fn expel(&mut self, actor: SmolStr, until: Time) {
        self.expelled_until.insert(actor, until);
    }

    pub fn check_not_expelled(&self, actor: &str, now: Time) -> Result<(), Refusal> {
        match self.expelled_until.get(actor) {
            Some(until) if now < *until => Err(Refusal::new(
                Code::Forbidden,
                "an operator has put you out of this room",
            )),
            _ => Ok(()),
        }
    }

    /// Refuses someone who may not even watch.
    pub fn admit(&self, state: &RoomState, asker: Asker, now: Time) -> Result<Admission, Refusal> {
        self.check_not_expelled(&asker.caller.actor, now)?;
        if !asker.is_visitor {
            return Ok(Admission::Play);
        }
        match state.admit(asker.caller) {
            Admission::No => Err(Admission::no_such_room()),
            admission => Ok(admission),
        }
    }

    /// Refuses someone who may not send a command in this way.
    pub fn admit_command(
        &self,
        state: &RoomState,
        asker: Asker,
        entrance: Option<Entrance>,
        now: Time,
    ) -> Result<(), Refusal> {
        self.check_not_expelled(&asker.caller.actor, now)?;
        match entrance {
            None => match self.admit(state, asker, now)? {
                Admission::Play => Ok(()),
                _ => Err(Refusal::new(
                    Code::Forbidden,
                    "you may only watch this room",
                )),
            },
            Some(Entrance::Create) if state.seq() == 0 => Ok(()),
            Some(Entrance::Create) => Err(Refusal::new(Code::RoomExists, "the room has begun")),
            Some(Entrance::Invited) => Ok(()),
            Some(Entrance::Listed) => {
                let is_listed = matches!(state.listing(), Ok(Some(_)));
                if is_listed || self.admit(state, asker, now) == Ok(Admission::Play) {
                    return Ok(());
                }
                Err(Entrance::not_open())
            }
        }
    }
}
