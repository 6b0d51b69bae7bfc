//! Every way in which a WebSocket ends, with its last message and its close code.

use roomlog_core::{Code, Refusal};
use roomlog_room_host::Rejection;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use crate::server::auth::identity::token_expired;
use crate::server::protocol::ServerMessage;

// Where RFC 6455 and its registry have no code, ours is 4000 plus the HTTP status that means the
// same.
const MOVED: CloseCode = CloseCode::Library(4307);
const FORBIDDEN: CloseCode = CloseCode::Library(4403);
const NOT_FOUND: CloseCode = CloseCode::Library(4404);
const TIMED_OUT: CloseCode = CloseCode::Library(4408);
const UPDATE_REQUIRED: CloseCode = CloseCode::Library(4426);
const TOO_MANY_MESSAGES: CloseCode = CloseCode::Library(4429);

pub(in crate::server) enum Ending {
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

pub(in crate::server) struct FinalMessages {
    pub message: ServerMessage,
    pub close: CloseFrame,
}

impl Ending {
    /// None if there is nobody to send them to.
    pub fn final_messages(self) -> Option<FinalMessages> {
        let messages = match self {
            Self::Gone => return None,
            Self::Outdated { min_protocol } => FinalMessages {
                message: ServerMessage::UpdateRequired { min_protocol },
                close: CloseFrame {
                    code: UPDATE_REQUIRED,
                    reason: "UpdateRequired".into(),
                },
            },
            Self::Rejected(rejection) => FinalMessages::new(close_code(&rejection), rejection),
            Self::TokenExpired => FinalMessages::new(CloseCode::Policy, token_expired()),
            Self::Flooding => FinalMessages::new(
                TOO_MANY_MESSAGES,
                Rejection::soon(Code::RateLimited, "you keep sending too much"),
            ),
            Self::Silent => FinalMessages::new(
                TIMED_OUT,
                Rejection::soon(Code::Silent, "you have sent nothing, and answered no ping"),
            ),
            Self::SlowReader => FinalMessages::new(
                TIMED_OUT,
                Rejection::soon(Code::SlowReader, "you are not reading what you are sent"),
            ),
            Self::TooLarge => FinalMessages::new(
                CloseCode::Size,
                Refusal::new(
                    Code::TooLarge,
                    "a message was too large, or in too many frames",
                ),
            ),
            Self::Binary => FinalMessages::new(
                CloseCode::Unsupported,
                Refusal::new(Code::InvalidInput, "messages are JSON text, not binary"),
            ),
            Self::NotUtf8 => FinalMessages::new(
                CloseCode::Invalid,
                Refusal::new(Code::InvalidInput, "a message was not UTF-8"),
            ),
            Self::InvalidFrame => FinalMessages::new(
                CloseCode::Protocol,
                Refusal::new(Code::InvalidInput, "a frame broke RFC 6455"),
            ),
        };
        Some(messages)
    }
}

impl FinalMessages {
    fn new(code: CloseCode, cause: impl Into<Rejection>) -> Self {
        let rejection = cause.into();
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
        Self { message, close }
    }
}

fn close_code(rejection: &Rejection) -> CloseCode {
    match (rejection, rejection.kind()) {
        (Rejection::Moved(_), _) => MOVED,
        (Rejection::Later(..), Code::Draining) => CloseCode::Away,
        (Rejection::Later(..) | Rejection::OutcomeUnknown, _) => CloseCode::Again,
        // No room can have a name that is invalid.
        (Rejection::Refused(_), Code::NotFound | Code::InvalidInput) => NOT_FOUND,
        (Rejection::Refused(_), Code::Forbidden) => FORBIDDEN,
        (Rejection::Refused(_), _) => CloseCode::Error,
    }
}
