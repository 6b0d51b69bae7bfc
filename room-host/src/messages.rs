//! What goes into a room and comes out of it.

use std::sync::Arc;
use std::time::Duration;

use roomlog_core::{At, Change, Code, Error, Refusal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;

/// Why a request to a room did not succeed, grouped by what the caller does next.
///
/// These reach players, so none but a rule's own refusal quotes the room's contents or the
/// database's words.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    /// Sending it again will not help. Nothing was stored.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Another host has the room: send it there.
    #[error("the room is hosted at {0}")]
    Moved(Arc<str>),
    /// Nothing was stored. Send it again after the wait.
    #[error("{0}")]
    Later(Refusal, Duration),
    /// It may have been stored. Send it again with the same id.
    #[error("it is unknown whether the command was stored: send it again with the same id")]
    OutcomeUnknown,
}

impl Rejection {
    /// A stable name for programs to match on.
    pub fn code(&self) -> &str {
        match self {
            Self::Refused(refusal) | Self::Later(refusal, _) => &refusal.code,
            Self::Moved(_) => "Moved",
            Self::OutcomeUnknown => "OutcomeUnknown",
        }
    }

    /// The same code, to match on.
    pub fn kind(&self) -> Code {
        match self {
            Self::Refused(refusal) | Self::Later(refusal, _) => refusal.code.clone(),
            Self::Moved(_) => Code::Moved,
            Self::OutcomeUnknown => Code::OutcomeUnknown,
        }
    }

    /// One to be sent again in a second.
    pub fn soon(code: Code, message: &str) -> Self {
        Self::Later(Refusal::new(code, message), Duration::from_secs(1))
    }

    pub(crate) fn overloaded() -> Self {
        Self::soon(Code::Overloaded, "the room has too much waiting already")
    }

    /// What a host that is shutting down says.
    pub fn draining() -> Self {
        Self::soon(Code::Draining, "this host is shutting down")
    }

    pub(crate) fn unavailable() -> Self {
        Self::soon(Code::Unavailable, "the database is not available")
    }

    pub(crate) fn contended() -> Self {
        Self::soon(Code::Contended, "another writer keeps taking the room")
    }

    pub(crate) fn panicked() -> Self {
        let message = "the cartridge failed; the host's log has the cause";
        Refusal::new(Code::Panicked, message).into()
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(refusal) if refusal.code == Code::NotPermitted => Self::unavailable(),
            Error::Refused(refusal) => refusal.into(),
            Error::NotFound(message) => Refusal::new(Code::NotFound, message).into(),
            Error::Unreadable { .. } => {
                let message = "this host cannot read the room's history";
                Refusal::new(Code::RoomUnreadable, message).into()
            }
            Error::Conflict { .. } | Error::Fenced(_) => Self::contended(),
            Error::Unavailable(_) => Self::unavailable(),
            Error::OutcomeUnknown(_) => Self::OutcomeUnknown,
        }
    }
}

/// A checkout that is ready to be confirmed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Preview {
    /// The id to confirm.
    pub candidate: String,
    /// Where the room was when it was built. If the room moves on, the candidate is stale.
    pub from: At,
    /// The target.
    pub to: At,
    /// What would change in the asker's view, migration included: the first thousand changes.
    pub diff: Vec<Change>,
    /// The number of changes in all.
    pub changes: usize,
    /// The types of the events that migrate the target to the current rules.
    pub migration: Vec<String>,
}

/// Something that a connected client is told. Only GMs hear of checkouts.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Notice {
    /// The host has reduced someone's sight to save memory, or restored it. A player hears only of
    /// their own.
    Sight {
        /// Whose; null for the party as a whole.
        actor: Option<String>,
        /// Whether it is reduced now.
        reduced: bool,
        /// In the game's own words.
        message: String,
    },
    /// A candidate is being built. Play goes on.
    CheckoutPreparing {
        /// Its target.
        to: At,
        /// From 0 to 1.
        progress: f32,
    },
    /// A candidate is ready.
    CheckoutReady(Arc<Preview>),
    /// A candidate will not be applied.
    CheckoutDropped {
        /// Why.
        #[serde(flatten)]
        reason: Refusal,
    },
}

/// The view that a command was made on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seen {
    /// Where the room was.
    pub at: At,
    /// How long ago the command was made, as far as is known.
    pub age: Duration,
}

/// A command that was carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Acknowledged {
    /// Where it left the room. It counts hidden events too, so it is not for a player's eyes unless
    /// the room [is public](Self::is_public).
    pub at: At,
    /// Whether it is in the journal, from now or from an earlier try. One with no events is not.
    pub is_stored: bool,
    /// Whether the cartridge declares that everyone sees all of its state.
    pub is_public: bool,
}

/// A command that was made while offline.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Intent {
    /// Its command id.
    pub id: String,
    /// The command.
    pub command: Box<RawValue>,
}

/// What became of an [`Intent`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct IntentResult {
    /// Its command id.
    #[schemars(with = "String")]
    pub id: SmolStr,
    /// Where it left the room, if it was applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<At>,
    /// Why it was not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<Refusal>,
}

/// Where a checkout is to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// Refused inside a commit.
    Exactly(At),
    /// The end of the commit that holds this event.
    EndOfCommit(At),
}

impl Destination {
    pub(crate) fn at(self) -> At {
        let (Self::Exactly(at) | Self::EndOfCommit(at)) = self;
        at
    }
}

impl From<At> for Destination {
    fn from(at: At) -> Self {
        Self::Exactly(at)
    }
}
