//! Who is asking, and what they may do.

use roomlog_core::{Caller, Code, ENGINE_ACTOR, Refusal, Role, Time, check_name};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// The time that tokens go by.
#[expect(
    clippy::disallowed_methods,
    reason = "a token's issuer sets its times by a wall clock, and knows no database"
)]
pub(crate) fn wall_clock() -> Time {
    Time::now()
}

/// Refuses an actor that the journal would refuse, or whose records would pass for the host's own.
pub(super) fn check_actor(actor: &str) -> Result<(), Refusal> {
    check_name("actor", actor)?;
    if actor == ENGINE_ACTOR {
        return Err(Refusal::invalid(format_args!(
            "the actor {actor:?} is reserved for the host itself"
        )));
    }
    Ok(())
}

pub(crate) fn token_expired() -> Refusal {
    Refusal::new(Code::Unauthenticated, "the token has expired")
}

/// What a token allows.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// Play or watch in the rooms whose rules admit them
    Visitor,
    /// View, command and connect
    Player,
    /// Also create rooms and check out
    Gm,
    /// Read events and read models
    Auditor,
    /// Also change releases, and put actors out of rooms
    Operator,
}

/// Who is asking.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Their opaque id. It is stored with what they do, for good.
    pub actor: SmolStr,
    /// What they may do.
    pub access: Access,
    /// The only room that they may do it in.
    pub room: Option<SmolStr>,
    /// When their open connections are closed.
    pub expires: Option<Time>,
}

impl Identity {
    /// Who they are to a room. An auditor or an operator counts as a player.
    pub fn caller(&self) -> Caller {
        let role = match self.access {
            Access::Gm => Role::Gm,
            Access::Visitor | Access::Player | Access::Auditor | Access::Operator => Role::Player,
        };
        Caller {
            actor: self.actor.clone(),
            role,
        }
    }

    /// Whether each room's rules must let them in.
    pub fn is_visitor(&self) -> bool {
        self.access == Access::Visitor
    }

    pub(crate) fn check_room(&self, room: &str) -> Result<(), Refusal> {
        if let Some(own) = &self.room
            && own != room
        {
            return Err(Refusal::new(
                Code::Forbidden,
                "this token is for another room",
            ));
        }
        Ok(())
    }

    /// The room that a query is to be about: a token's own, if it has one and the query names none.
    pub(crate) fn confine(&self, asked: Option<String>) -> Result<Option<String>, Refusal> {
        let Some(room) = asked else {
            return Ok(self.room.as_deref().map(String::from));
        };
        self.check_room(&room)?;
        Ok(Some(room))
    }

    /// Resolves when the identity runs out.
    pub(crate) async fn expiry(&self) {
        match self.expires {
            Some(expires) => tokio::time::sleep(expires.since(wall_clock())).await,
            None => std::future::pending().await,
        }
    }
}
