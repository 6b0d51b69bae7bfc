//! Errors as `application/problem+json` (RFC 9457).

use std::time::Duration;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use roomlog_event_store::{Error, Refusal};
use roomlog_room_host::Rejection;

/// Why a request failed.
#[derive(Clone, Debug, serde::Serialize, schemars::JsonSchema)]
pub(super) struct Problem {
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
    /// As the last event of a stream.
    pub fn to_event(&self) -> Event {
        Event::default()
            .event("problem")
            .json_data(self)
            .expect("a problem is JSON")
    }
}

fn status_of(rejection: &Rejection) -> StatusCode {
    match (rejection, rejection.code()) {
        (Rejection::Moved(_), _) => StatusCode::TEMPORARY_REDIRECT,
        (Rejection::Later(..), "RateLimited" | "CheckoutRateLimited") => {
            StatusCode::TOO_MANY_REQUESTS
        }
        (Rejection::Later(..) | Rejection::OutcomeUnknown, _) | (_, "NotCaughtUp") => {
            StatusCode::SERVICE_UNAVAILABLE
        }
        (_, "InvalidInput") => StatusCode::BAD_REQUEST,
        (_, "Unauthenticated") => StatusCode::UNAUTHORIZED,
        (_, "Forbidden") => StatusCode::FORBIDDEN,
        (_, "NotFound") => StatusCode::NOT_FOUND,
        (_, "MethodNotAllowed") => StatusCode::METHOD_NOT_ALLOWED,
        (_, "RequestTimeout") => StatusCode::REQUEST_TIMEOUT,
        (_, "TooLarge") => StatusCode::PAYLOAD_TOO_LARGE,
        (_, "RoomParked" | "VersionChanged") => StatusCode::CONFLICT,
        (_, "Panicked" | "RoomUnreadable") => StatusCode::INTERNAL_SERVER_ERROR,
        (
            _,
            "RoomExists"
            | "script:stale"
            | "CheckoutCandidateInvalidated"
            | "CheckoutSuperseded"
            | "CheckoutCancelled",
        ) => StatusCode::CONFLICT,
        _ => StatusCode::UNPROCESSABLE_ENTITY,
    }
}

impl From<Rejection> for Problem {
    fn from(rejection: Rejection) -> Self {
        let (status, code, detail) = (
            status_of(&rejection),
            rejection.code().into(),
            rejection.to_string(),
        );
        let (owner, retry_after) = match rejection {
            Rejection::Refused(_) => (None, None),
            Rejection::Moved(owner) => (Some(owner.to_string()), None),
            Rejection::Later(_, wait) => (None, Some(wait)),
            Rejection::OutcomeUnknown => (None, Some(Duration::ZERO)),
        };
        let (title, retry_after_ms) = (
            status.canonical_reason().unwrap_or_default(),
            retry_after.map(|wait| wait.as_millis() as u64),
        );
        Self {
            status: status.as_u16(),
            title,
            code,
            detail,
            owner,
            retry_after_ms,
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
        let mut response = (
            status,
            [(header::CONTENT_TYPE, "application/problem+json")],
            axum::Json(&self),
        )
            .into_response();
        if let Some(wait) = self.retry_after_ms {
            response
                .headers_mut()
                .insert(header::RETRY_AFTER, wait.div_ceil(1000).into());
        }
        if status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        // The guard knows the request's path, and adds the `Location` of a redirect.
        response.extensions_mut().insert(self);
        response
    }
}
