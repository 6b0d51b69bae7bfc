//! Errors as `application/problem+json` (RFC 9457).

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use roomlog_event_store::text::json_cause;
use roomlog_event_store::{Error, Refusal};
use roomlog_room_host::Rejection;

/// How long a client has to send a request's body.
const BODY_TIME: Duration = Duration::from_secs(30);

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
    retry_after_ms: Option<u64>,
}

fn status_of(rejection: &Rejection) -> StatusCode {
    match (rejection, rejection.code()) {
        (Rejection::Moved(_), _) => StatusCode::TEMPORARY_REDIRECT,
        (Rejection::Later(..), "RateLimited" | "CheckoutRateLimited") => StatusCode::TOO_MANY_REQUESTS,
        (Rejection::Later(..) | Rejection::OutcomeUnknown, _) | (_, "NotCaughtUp") => StatusCode::SERVICE_UNAVAILABLE,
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
            "RoomExists" | "script:stale" | "CheckoutCandidateInvalidated" | "CheckoutSuperseded" | "CheckoutCancelled",
        ) => StatusCode::CONFLICT,
        _ => StatusCode::UNPROCESSABLE_ENTITY,
    }
}

impl From<Rejection> for Problem {
    fn from(rejection: Rejection) -> Self {
        let (status, code, detail) = (status_of(&rejection), rejection.code().into(), rejection.to_string());
        let (owner, retry_after) = match rejection {
            Rejection::Refused(_) => (None, None),
            Rejection::Moved(owner) => (Some(owner.to_string()), None),
            Rejection::Later(_, wait) => (None, Some(wait)),
            Rejection::OutcomeUnknown => (None, Some(Duration::ZERO)),
        };
        let (title, retry_after_ms) =
            (status.canonical_reason().unwrap_or_default(), retry_after.map(|wait| wait.as_millis() as u64));
        Self { status: status.as_u16(), title, code, detail, owner, retry_after_ms }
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
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], axum::Json(&self)).into_response();
        if let Some(wait) = self.retry_after_ms {
            response.headers_mut().insert(header::RETRY_AFTER, wait.div_ceil(1000).into());
        }
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        // The guard knows the request's path, and adds the `Location` of a redirect.
        response.extensions_mut().insert(self);
        response
    }
}

/// A JSON body, whatever its `Content-Type` says. Unlike axum's, its errors are problems.
pub(super) struct Body<T>(pub T);

impl<T: serde::de::DeserializeOwned, S: Sync + Send> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let bytes = tokio::time::timeout(BODY_TIME, Bytes::from_request(request, state)).await;
        let bytes =
            bytes.map_err(|_| Refusal::new("RequestTimeout", "the body came too slowly"))?.map_err(|unread| {
                match unread.status() {
                    StatusCode::PAYLOAD_TOO_LARGE => {
                        Refusal::new("TooLarge", "the body is larger than an event may be")
                    }
                    _ => Refusal::invalid(unread.body_text()),
                }
            })?;
        let parsed = serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
        Ok(Self(
            parsed.map_err(|error| Refusal::invalid(format_args!("the body is not valid: {}", json_cause(&error))))?,
        ))
    }
}

/// A query string, whose errors are problems.
pub(super) fn parameters<T: serde::de::DeserializeOwned>(uri: &axum::http::Uri) -> Result<T, Refusal> {
    axum::extract::Query::try_from_uri(uri)
        .map(|query| query.0)
        .map_err(|invalid| Refusal::invalid(invalid.body_text()))
}

/// Refuses a parameter that `T` does not have. A misspelt filter would else give the wrong rows without a word.
pub(super) fn only_parameters_of<T: schemars::JsonSchema>(uri: &axum::http::Uri) -> Result<(), Refusal> {
    let (given, schema) = (parameters::<Vec<(String, String)>>(uri)?, schemars::schema_for!(T).to_value());
    match given.iter().find(|(name, _)| schema["properties"].get(name).is_none()) {
        Some((unknown, _)) => {
            Err(Refusal::invalid(format_args!("unknown parameter {}", roomlog_event_store::text::excerpt(unknown))))
        }
        None => Ok(()),
    }
}
