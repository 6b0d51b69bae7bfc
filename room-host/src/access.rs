//! Who may be in a room: the rules say so of visitors, and an operator may expel anyone.

use std::collections::BTreeMap;

use roomlog_core::{Admission, Caller, Code, Entrance, Refusal, RoomKey, RoomState, Time};
use roomlog_event_store::{Blob, Store};
use smol_str::SmolStr;

/// The kind of the blobs that say until when an actor is kept out. The key is the actor. They have
/// no seq, so no checkout lets anyone back in.
const EXPELLED: &str = "roomlog.expelled";

#[derive(Debug, Default)]
pub(crate) struct AccessControl {
    expelled_until: BTreeMap<SmolStr, Time>,
}

/// Someone who asks for something of a room.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Requester<'a> {
    pub caller: &'a Caller,
    /// Whether the rules must let them in.
    pub is_visitor: bool,
}

impl AccessControl {
    /// From any of the room's blobs.
    pub fn new(blobs: &[Blob]) -> Self {
        let mut access = Self::default();
        for blob in blobs.iter().filter(|blob| blob.kind == EXPELLED) {
            // One that cannot be read keeps its actor out.
            let micros = blob.bytes[..]
                .try_into()
                .map_or(i64::MAX, i64::from_be_bytes);
            access.expel(blob.key.as_str().into(), Time::from_micros(micros));
        }
        access
    }

    pub async fn load(store: &Store, room: RoomKey) -> roomlog_core::Result<Self> {
        let blobs = store.blobs().of_rooms(&[room], Some(EXPELLED)).await?;
        Ok(Self::new(&blobs.concat()))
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
    pub fn admit(
        &self,
        state: &RoomState,
        requester: Requester,
        now: Time,
    ) -> Result<Admission, Refusal> {
        self.check_not_expelled(&requester.caller.actor, now)?;
        if !requester.is_visitor {
            return Ok(Admission::Play);
        }
        match state.admit(requester.caller) {
            Admission::No => Err(Admission::no_such_room()),
            admission => Ok(admission),
        }
    }

    /// Refuses someone who may not send a command in this way.
    pub fn admit_command(
        &self,
        state: &RoomState,
        requester: Requester,
        entrance: Option<Entrance>,
        now: Time,
    ) -> Result<(), Refusal> {
        self.check_not_expelled(&requester.caller.actor, now)?;
        match entrance {
            None => match self.admit(state, requester, now)? {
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
                if state.is_listed() || self.admit(state, requester, now) == Ok(Admission::Play) {
                    return Ok(());
                }
                Err(Entrance::not_open())
            }
        }
    }
}
