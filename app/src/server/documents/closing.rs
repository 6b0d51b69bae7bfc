//! Why a connection to a document ends.

use std::fmt::Display;

use roomlog_core::{Code, Error, Refusal};
use roomlog_room_host::Rejection;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

/// All that a close frame has room for (RFC 6455, section 5.5).
const REASON_BYTES: usize = 123;

/// Why a connection is closed. y-websocket has no message for errors, so it goes in the close
/// frame.
#[derive(Clone, Debug)]
pub(crate) struct Closing(pub Rejection);

impl Closing {
    pub fn malformed(cause: impl Display) -> Self {
        Refusal::invalid(cause).into()
    }

    pub fn too_large(cause: impl Display) -> Self {
        Refusal::new(Code::TooLarge, cause).into()
    }

    pub fn forbidden(cause: &str) -> Self {
        Refusal::new(Code::Forbidden, cause).into()
    }

    /// y-websocket connects again after any code but 4400 to 4499.
    pub fn frame(&self) -> CloseFrame {
        let Self(rejection) = self;
        let code = match (rejection, rejection.kind()) {
            (_, Code::Draining) => CloseCode::Away,
            (_, Code::Unauthenticated) => CloseCode::Policy,
            (Rejection::Refused(_), Code::InvalidInput) => CloseCode::Library(4400),
            (Rejection::Refused(_), Code::Forbidden) => CloseCode::Library(4403),
            (Rejection::Refused(_), Code::NotFound) => CloseCode::Library(4404),
            (Rejection::Refused(_), Code::TooLarge) => CloseCode::Library(4413),
            (Rejection::Refused(_), _) => CloseCode::Error,
            _ => CloseCode::Again,
        };

        let mut reason = format!("{}: {rejection}", rejection.code());
        reason.truncate(reason.floor_char_boundary(REASON_BYTES));
        CloseFrame {
            code,
            reason: reason.into(),
        }
    }
}

impl From<Rejection> for Closing {
    fn from(rejection: Rejection) -> Self {
        Self(rejection)
    }
}

impl From<Refusal> for Closing {
    fn from(refusal: Refusal) -> Self {
        Self(refusal.into())
    }
}

impl From<Error> for Closing {
    fn from(error: Error) -> Self {
        if !matches!(error, Error::Refused(_) | Error::NotFound(_)) {
            tracing::warn!("a document could not be read or written: {error}");
        }
        Self(error.into())
    }
}

impl From<yrs::encoding::read::Error> for Closing {
    fn from(_: yrs::encoding::read::Error) -> Self {
        Self::malformed("a message is cut short, or is not of Yjs")
    }
}
