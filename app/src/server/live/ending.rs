//! Every way in which a WebSocket ends, with its last message and its close code.

use roomlog_core::Code;
use roomlog_core::Refusal;
use roomlog_room_host::Rejection;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use crate::server::protocol::ServerMessage;

// Where RFC 6455 and its registry have no code, ours is 4000 plus the HTTP status that means the same.
const MOVED: CloseCode = CloseCode::Library(4307);
const NOT_FOUND: CloseCode = CloseCode::Library(4404);
const TIMED_OUT: CloseCode = CloseCode::Library(4408);
const UPDATE_REQUIRED: CloseCode = CloseCode::Library(4426);
const TOO_MANY_MESSAGES: CloseCode = CloseCode::Library(4429);

pub(super) enum Ending {
    /// The client has closed the connection, or it has broken.
    Gone,
    /// The room is not to be had here, or not now.
    Rejected(Rejection),
    Outdated {
        min_protocol: u32,
    },
    TokenExpired,
    Flooding,
    Silent,
    SlowReader,
    TooLarge,
    Binary,
    NotUtf8,
    InvalidFrame,
}

pub(super) struct LastWords {
    pub message: ServerMessage,
    pub close: CloseFrame,
}

impl Ending {
    /// None if there is nobody to hear them.
    pub fn last_words(self) -> Option<LastWords> {
        let for_good = |code, message: &str| Rejection::from(Refusal::new(code, message));
        let (code, rejection) = match self {
            Self::Gone => return None,
            Self::Outdated { min_protocol } => {
                let close = CloseFrame {
                    code: UPDATE_REQUIRED,
                    reason: "UpdateRequired".into(),
                };
                return Some(LastWords {
                    message: ServerMessage::UpdateRequired { min_protocol },
                    close,
                });
            }
            Self::Rejected(rejection) => (close_code(&rejection), rejection),
            Self::TokenExpired => (
                CloseCode::Policy,
                for_good(Code::Unauthenticated, "the token has expired"),
            ),
            Self::Flooding => (
                TOO_MANY_MESSAGES,
                Rejection::soon(Code::RateLimited, "you keep sending too much"),
            ),
            Self::Silent => (
                TIMED_OUT,
                Rejection::soon(Code::Silent, "you have sent nothing, and answered no ping"),
            ),
            Self::SlowReader => (
                TIMED_OUT,
                Rejection::soon(Code::SlowReader, "you are not reading what you are sent"),
            ),
            Self::TooLarge => (
                CloseCode::Size,
                for_good(
                    Code::TooLarge,
                    "a message was too large, or in too many frames",
                ),
            ),
            Self::Binary => (
                CloseCode::Unsupported,
                for_good(Code::InvalidInput, "messages are JSON text, not binary"),
            ),
            Self::NotUtf8 => (
                CloseCode::Invalid,
                for_good(Code::InvalidInput, "a message was not UTF-8"),
            ),
            Self::InvalidFrame => (
                CloseCode::Protocol,
                for_good(Code::InvalidInput, "a frame broke RFC 6455"),
            ),
        };
        let close = CloseFrame {
            code,
            reason: rejection.code().into(),
        };
        let message = match rejection {
            Rejection::Moved(owner) => ServerMessage::Moved {
                owner: owner.to_string(),
            },
            other => ServerMessage::Closing(other.into()),
        };
        Some(LastWords { message, close })
    }
}

fn close_code(rejection: &Rejection) -> CloseCode {
    match (rejection, rejection.kind()) {
        (Rejection::Moved(_), _) => MOVED,
        (Rejection::Later(..), Code::Draining) => CloseCode::Away,
        (Rejection::Later(..) | Rejection::OutcomeUnknown, _) => CloseCode::Again,
        // No room can have a name that is invalid.
        (Rejection::Refused(_), Code::NotFound | Code::InvalidInput) => NOT_FOUND,
        (Rejection::Refused(_), _) => CloseCode::Error,
    }
}
