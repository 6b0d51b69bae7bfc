//! The messages of the live WebSocket. Each is one JSON object with a `type`.
//!
//! The doc comments on these types are in the OpenAPI document, line breaks and all.

use std::sync::Arc;

use roomlog_core::{Position, Refusal, Role, Time};
use roomlog_room_host::{Destination, Frame, Intent, Notice, Rejection};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::positions::Positions;
use super::problem::Problem;

/// The version of these messages.
pub const PROTOCOL: u32 = 1;

/// What a client sends.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum ClientMessage {
    /// Answered with `ack` or `refused`. Send it again with the same id until it is.
    Command {
        /// Unique in the room.
        id: String,
        /// One of the cartridge's commands.
        command: Box<RawValue>,
        /// The `at` of the view that it was made on. If it comes late, it is then judged as an intent from there.
        at: Option<Position>,
        /// With `at`: when it was made, in milliseconds since the host sent `welcome`.
        made_ms: Option<u64>,
    },
    /// Answered with `pong`, even while the room loads. It keeps no room Active.
    Ping {
        /// Comes back in the answer.
        id: Option<String>,
    },
    /// A fresh token for the same actor and role, so that the connection outlives its first. Answered with `renewed`, or `refused`.
    Renew {
        /// Comes back in a `refused`.
        id: Option<String>,
        /// The token.
        token: String,
    },
    /// Whether the client is in the foreground. It counts as so until it says otherwise.
    Visibility {
        /// False in a background tab.
        visible: bool,
    },
    /// Commands made while offline, void together if one is stale. Answered with `intents`, or `refused`.
    Intents {
        /// Comes back in a `refused` for the whole queue.
        id: Option<String>,
        /// The `at` of the view that they were made against.
        at: Position,
        /// The ids of at most 256 of the client's own commands that were applied, and that this view may not show. What they changed makes no intent stale.
        #[serde(default)]
        after: Vec<String>,
        /// In order.
        intents: Vec<Intent>,
    },
    /// For a GM: build a candidate. Answered with `checkout_ready`, or `refused` with no id. All GMs also get the notices.
    Checkout(Checkout),
    /// For a GM: commit a candidate. Answered with `ack` or `refused`, under the candidate as its id.
    Confirm {
        /// From `checkout_ready`.
        candidate: String,
    },
    /// For a GM: drop the candidate.
    CancelCheckout,
}

/// A checkout to prepare.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Checkout {
    /// The position to continue from.
    to: Position,
    /// Whether a position inside a commit stands for that commit's end. Otherwise it is refused.
    #[serde(default)]
    snap: bool,
    /// Why, for the journal.
    pub reason: Option<String>,
}

impl Checkout {
    pub fn destination(&self, positions: &Positions) -> Result<Destination, Refusal> {
        let to = positions.open_target(&self.to)?;
        if self.snap {
            Ok(Destination::EndOfCommit(to))
        } else {
            Ok(Destination::Exactly(to))
        }
    }
}

/// A whole view.
#[derive(Serialize, JsonSchema)]
pub(super) struct View {
    /// Where the room was.
    at: Position,
    /// The server's time.
    time: Time,
    /// What the caller sees, in the cartridge's own shape.
    view: Arc<RawValue>,
    /// True on a WebSocket if play has been taken back since the last `view` or `patch`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub checked_out: bool,
}

impl View {
    pub fn new(frame: &Frame, positions: &Positions, time: Time) -> Self {
        Self {
            at: positions.of_frame(frame),
            time,
            view: Arc::clone(&frame.view),
            checked_out: false,
        }
    }
}

/// What became of an intent.
#[derive(Serialize, JsonSchema)]
pub(super) struct IntentResult {
    /// Its command id.
    pub id: String,
    /// Where it left the room, if it was applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Position>,
    /// Why it was not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<Refusal>,
}

/// What a client receives.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum ServerMessage {
    /// The first message.
    Welcome {
        /// The host's protocol.
        protocol: u32,
        /// A client below this gets no views. It may send its `intents`, and is then told to update.
        min_protocol: u32,
        /// A larger message ends the connection.
        max_message_bytes: usize,
        /// Who the token says that the client is.
        actor: String,
        /// Their seat.
        role: Role,
        /// How long until the token expires, if it does.
        expires_in_ms: Option<u64>,
    },
    /// The connection goes by the new token now.
    Renewed {
        /// How long until that expires, if it does.
        expires_in_ms: Option<u64>,
    },
    /// The whole view: on joining, on returning to the foreground, after a checkout, and after falling behind.
    View(View),
    /// What changed since the last `view` or `patch`.
    Patch {
        /// Where the room was.
        at: Position,
        /// The server's time.
        time: Time,
        /// A JSON Patch (RFC 6902).
        patch: Arc<RawValue>,
    },
    /// A command is durable.
    Ack {
        /// Its id.
        id: String,
        /// Where it left the room.
        at: Position,
        /// For a command that had an `at`: as in `pong`.
        #[serde(skip_serializing_if = "Option::is_none")]
        elapsed_ms: Option<u64>,
    },
    /// The answer to a `ping`.
    Pong {
        /// The ping's id, if it had one.
        id: Option<String>,
        /// The server's time.
        time: Time,
        /// Milliseconds since `welcome`, to set the clock for `made_ms` by.
        elapsed_ms: u64,
    },
    /// A message was not carried out.
    Refused {
        /// The command's id, if it had one.
        id: Option<String>,
        /// Why.
        #[serde(flatten)]
        problem: Problem,
    },
    /// What became of each intent.
    Intents {
        /// In the order sent.
        results: Vec<IntentResult>,
    },
    /// Another host has the room. The connection closes.
    Moved {
        /// That host's base URL.
        owner: String,
    },
    /// The client's protocol is too old. The connection closes.
    UpdateRequired {
        /// The oldest that the host takes.
        min_protocol: u32,
    },
    /// The connection closes. Connect again if there is a `retry_after_ms`.
    Closing(Problem),
    /// A notice.
    #[serde(untagged)]
    Notice(Notice),
}

impl ServerMessage {
    pub fn refused(id: Option<String>, rejection: Rejection) -> Self {
        Self::Refused {
            id,
            problem: rejection.into(),
        }
    }

    /// The bytes of a room's contents in it. All else in a message is small.
    pub fn content_bytes(&self) -> usize {
        match self {
            Self::View(whole) => whole.view.get().len(),
            Self::Patch { patch, .. } => patch.get().len(),
            Self::Notice(Notice::CheckoutReady(preview)) => {
                let values = preview
                    .diff
                    .iter()
                    .flat_map(|change| [&change.value, &change.was]);
                values.flatten().map(|value| value.get().len()).sum()
            }
            _ => 0,
        }
    }
}
