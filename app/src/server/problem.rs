//! Errors as `application/problem+json` (RFC 9457).

use std::time::Duration;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use roomlog_core::{Code, Error, Refusal};
use roomlog_room_host::Rejection;
use schemars::JsonSchema;
use serde::Serialize;

/// Why a request failed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Problem {
    /// The HTTP status.
    status: u16,
    /// That status's name.
    title: &'static str,
    /// A stable name for programs to match on.
    code: String,
    /// A sentence for people.
    detail: String,
    /// For `Moved`: the base URL of the host that has the room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// How long to wait before sending it again. Absent if that will not help.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
}

impl Problem {
    pub(super) fn no_such_route() -> Self {
        Refusal::new(
            Code::NotFound,
            "there is no such route; /openapi.json lists them",
        )
        .into()
    }

    /// As the last event of a stream.
    pub(super) fn to_event(&self) -> Event {
        Event::default()
            .event("problem")
            .json_data(self)
            .expect("a problem is JSON")
    }
}

fn status_of(rejection: &Rejection) -> StatusCode {
    let is_for_now = matches!(rejection, Rejection::Later(..) | Rejection::OutcomeUnknown);
    match rejection.kind() {
        Code::Moved => StatusCode::TEMPORARY_REDIRECT,
        Code::RateLimited | Code::CheckoutRateLimited | Code::QuotaExceeded => {
            StatusCode::TOO_MANY_REQUESTS
        }
        _ if is_for_now => StatusCode::SERVICE_UNAVAILABLE,
        Code::NotCaughtUp => StatusCode::SERVICE_UNAVAILABLE,
        Code::InvalidInput => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::Forbidden => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        Code::RequestTimeout => StatusCode::REQUEST_TIMEOUT,
        Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Code::Panicked | Code::RoomUnreadable => StatusCode::INTERNAL_SERVER_ERROR,
        Code::RoomExists
        | Code::NotOpen
        | Code::RoomParked
        | Code::VersionChanged
        | Code::EffectStale
        | Code::CheckoutCandidateInvalidated
        | Code::CheckoutSuperseded
        | Code::CheckoutCancelled => StatusCode::CONFLICT,
        _ => StatusCode::UNPROCESSABLE_ENTITY,
    }
}

impl From<Rejection> for Problem {
    fn from(rejection: Rejection) -> Self {
        let status = status_of(&rejection);
        let owner = match &rejection {
            Rejection::Moved(owner) => Some(owner.to_string()),
            _ => None,
        };
        let retry_after = match &rejection {
            Rejection::Refused(_) | Rejection::Moved(_) => None,
            Rejection::Later(_, wait) => Some(*wait),
            Rejection::OutcomeUnknown => Some(Duration::ZERO),
        };

        Self {
            status: status.as_u16(),
            title: status.canonical_reason().unwrap_or_default(),
            code: rejection.code().into(),
            detail: rejection.to_string(),
            owner,
            retry_after_ms: retry_after.map(|wait| wait.as_millis() as u64),
        }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Rejection::from(refusal).into()
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        if !matches!(error, Error::Refused(_) | Error::NotFound(_)) {
            tracing::warn!("a request failed: {error}");
        }
        Rejection::from(error).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or_default();
        let content_type = [(header::CONTENT_TYPE, "application/problem+json")];
        let mut response = (status, content_type, Json(&self)).into_response();

        let headers = response.headers_mut();
        if let Some(wait_ms) = self.retry_after_ms {
            headers.insert(header::RETRY_AFTER, wait_ms.div_ceil(1000).into());
        }
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }

        // The guard knows the request's path, and adds the `Location` of a redirect.
        response.extensions_mut().insert(self);
        response
    }
}
