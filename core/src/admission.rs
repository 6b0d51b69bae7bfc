//! What the rules say of who may enter a room, see its past, and use its documents.

use serde::Serialize;

use crate::caller::Caller;
use crate::code::Code;
use crate::limits::GM_DOCUMENTS;
use crate::refusal::Refusal;

/// Whether a visitor may be in a room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    /// They are answered as if there were no such room.
    No,
    /// They get their view, and may send no command.
    Watch,
    /// They are a player.
    Play,
}

/// What someone may see of a room's past.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Review {
    /// Nothing.
    No,
    /// The view that they had, or would have had, at each step.
    OwnView,
    /// The whole state at each step, hidden fields included.
    Full,
}

/// What someone may do with one of a room's shared documents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DocumentAccess {
    /// Nothing.
    No,
    /// They get it, and others' edits.
    Read,
    /// They may edit it too.
    Write,
}

impl DocumentAccess {
    /// Everyone in the room may write, except that names which start with `gm.` are the GMs'.
    pub fn usual(name: &str, caller: &Caller) -> Self {
        if name.starts_with(GM_DOCUMENTS) && !caller.is_gm() {
            Self::No
        } else {
            Self::Write
        }
    }
}

/// How a command gets in without its sender being admitted first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entrance {
    /// It is the first of a new room.
    Create,
    /// It joins a room that the lobby lists.
    Listed,
    /// It joins with an invitation, which has been checked.
    Invited,
}

impl Admission {
    /// One refusal for a room that keeps a visitor out and for one that does not exist, so that
    /// nobody can tell which it is.
    pub fn no_such_room() -> Refusal {
        let message = "there is no such room, or its rules do not let you in";
        Refusal::new(Code::NotFound, message)
    }
}

impl Entrance {
    /// One refusal for a room that is not listed and for one that does not exist, so that nobody
    /// can tell which it is.
    pub fn not_open() -> Refusal {
        let message = "the room has no seat for you: it is full, private or gone";
        Refusal::new(Code::NotOpen, message)
    }
}
