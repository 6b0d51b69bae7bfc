//! What a test's kit asks for. `script/js/kit.js` writes these.

use roomlog_core::{At, Caller};
use serde::Deserialize;
use serde_json::value::RawValue;

pub(super) type Event = (String, Box<RawValue>);
/// With the version that it is stored as, unless that is the current one.
pub(super) type GivenEvent = (String, Box<RawValue>, Option<u32>);
type Command = Box<RawValue>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Request {
    Given {
        events: Vec<GivenEvent>,
        seed: u64,
    },
    Twins {
        viewer: Who,
        left: Vec<GivenEvent>,
        right: Vec<GivenEvent>,
    },
    Rows {
        name: String,
        rooms: Vec<usize>,
    },
    /// A text for a given event to refer to.
    Personal {
        subject: String,
        value: Box<RawValue>,
    },
    /// The test has expected a refusal.
    Expected {},
    Room(usize, RoomStep),
    Both(usize, TwinsStep),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum RoomStep {
    When {
        caller: Who,
        command: Command,
        entrance: Option<Entrance>,
    },
    Send {
        caller: Who,
        command: Command,
    },
    Outcome {
        ticket: u64,
    },
    GoOffline {
        caller: Who,
    },
    SendIntents {
        caller: Who,
        at: At,
        commands: Vec<Command>,
    },
    Connect {
        caller: Who,
    },
    Disconnect {
        client: u64,
    },
    Advance {
        ms: u64,
    },
    Restart {},
    At {},
    Checkout {
        at: At,
    },
    State {},
    Events {},
    View {
        caller: Who,
    },
    AssertNeverReceived {
        actor: String,
        text: String,
    },
    Listing {},
    Admit {
        caller: Who,
    },
    Review {
        caller: Who,
    },
    RefusedInBackground {},
}

impl RoomStep {
    pub fn caller(&self) -> Option<&Who> {
        match self {
            Self::When { caller, .. }
            | Self::Send { caller, .. }
            | Self::GoOffline { caller }
            | Self::SendIntents { caller, .. }
            | Self::Connect { caller }
            | Self::View { caller } => Some(caller),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum TwinsStep {
    When {
        caller: Who,
        command: Command,
    },
    WhenEach {
        caller: Who,
        commands: [Command; 2],
    },
    Only {
        twin: Side,
        caller: Who,
        command: Command,
    },
    GoOffline {},
    ComeBack {
        commands: Vec<Command>,
    },
    Advance {
        ms: u64,
    },
    Restart {},
    AssertSame {},
}

impl TwinsStep {
    pub fn caller(&self) -> Option<&Who> {
        match self {
            Self::When { caller, .. }
            | Self::WhenEach { caller, .. }
            | Self::Only { caller, .. } => Some(caller),
            _ => None,
        }
    }

    pub fn commands_for_both(&self) -> &[Command] {
        match self {
            Self::When { command, .. } => std::slice::from_ref(command),
            Self::WhenEach { commands, .. } => commands,
            Self::ComeBack { commands } => commands,
            _ => &[],
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Entrance {
    Create,
    Listed,
    Invited,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Side {
    Left,
    Right,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "a caller is a player's name, or what gm() or visitor() gives"
)]
pub(super) enum Who {
    Player(String),
    InRole { actor: String, role: Role },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Role {
    Player,
    Gm,
    Visitor,
}

impl Who {
    pub fn actor(&self) -> &str {
        match self {
            Self::Player(actor) | Self::InRole { actor, .. } => actor,
        }
    }

    pub fn is_visitor(&self) -> bool {
        matches!(
            self,
            Self::InRole {
                role: Role::Visitor,
                ..
            }
        )
    }
}

impl From<Who> for Caller {
    fn from(who: Who) -> Self {
        match who {
            Who::InRole {
                actor,
                role: Role::Gm,
            } => Self::gm(&actor),
            Who::InRole { actor, .. } | Who::Player(actor) => Self::player(&actor),
        }
    }
}
