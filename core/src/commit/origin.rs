//! Who and what caused a record.

use std::fmt;

use smol_str::{SmolStr, ToSmolStr};

use crate::caller::ENGINE_ACTOR;
use crate::journal::{At, check_name};
use crate::refusal::Refusal;
use crate::time::Time;

/// Who caused a record, when, and through what.
#[derive(Clone, Debug)]
pub struct Origin {
    /// An opaque id. It is hashed and never erased, so keep names and addresses out of it.
    pub actor: SmolStr,
    /// When it happened.
    pub time: Time,
    /// The timer, effect or event behind it.
    pub cause: Option<SmolStr>,
}

impl Origin {
    /// An actor's own doing, at `time`.
    pub fn new(actor: &str, time: Time) -> Self {
        Self {
            actor: actor.into(),
            time,
            cause: None,
        }
    }

    pub(super) fn check(&self) -> Result<(), Refusal> {
        check_name("actor", &self.actor)?;
        self.time.check()?;
        if let Some(cause) = &self.cause {
            check_name("cause", cause)?;
        }
        Ok(())
    }
}

/// The causes that the engine gives. A writer or an import may give any other text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The timer that the event at this address set.
    Timer(At),
    /// An effect batch that was decided with the room at this address.
    Effect(At),
    /// The migration of the state at this address to a later major version.
    Migration(At),
    /// Someone's coming or going, with the room at this address.
    Presence(At),
    /// A checkout that abandoned the state at this address, and carried something of it over.
    Carried(At),
    /// Rules that do not list the state at this address, which earlier ones did.
    Unlisted(At),
}

impl Cause {
    /// The cause that a record's text names, if it is one of the engine's.
    pub fn parse(text: &str) -> Option<Self> {
        let (kind, at) = text.split_once(':')?;
        let at = at.parse().ok()?;
        match kind {
            "timer" => Some(Self::Timer(at)),
            "effect" => Some(Self::Effect(at)),
            "migration" => Some(Self::Migration(at)),
            "presence" => Some(Self::Presence(at)),
            "carried" => Some(Self::Carried(at)),
            "unlisted" => Some(Self::Unlisted(at)),
            _ => None,
        }
    }

    /// The address that it names.
    pub fn at(self) -> At {
        match self {
            Self::Timer(at)
            | Self::Effect(at)
            | Self::Migration(at)
            | Self::Presence(at)
            | Self::Carried(at)
            | Self::Unlisted(at) => at,
        }
    }

    /// The origin of an actor's records with this cause.
    pub fn origin(self, actor: &str, time: Time) -> Origin {
        Origin {
            actor: actor.into(),
            time,
            cause: Some(self.to_smolstr()),
        }
    }

    /// The id of the command that the engine itself stores for it.
    pub fn command_id(self) -> String {
        format!("{ENGINE_ACTOR}:{self}")
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Timer(at) => write!(f, "timer:{at}"),
            Self::Effect(at) => write!(f, "effect:{at}"),
            Self::Migration(at) => write!(f, "migration:{at}"),
            Self::Presence(at) => write!(f, "presence:{at}"),
            Self::Carried(at) => write!(f, "carried:{at}"),
            Self::Unlisted(at) => write!(f, "unlisted:{at}"),
        }
    }
}
