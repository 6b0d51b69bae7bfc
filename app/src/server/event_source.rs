//! What a browser's `EventSource` needs that other readers of an event stream do not.
//!
//! It can set no header, so it signs in by a cookie: a token in its URL would land in every proxy's
//! log. And it gives up for good at any status but 200, while it reconnects for ever to a stream
//! that merely ends.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::{HeaderMap, header};
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use roomlog_core::Refusal;

use super::problem::Problem;

pub(super) const COOKIE: &str = "roomlog_events";

/// The largest cookie that every browser keeps (RFC 6265, section 6.1).
const COOKIE_BYTES: usize = 4096;

/// What a cookie's value cannot hold, and the escape itself.
const NOT_IN_COOKIE: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b',')
    .add(b';')
    .add(b'\\')
    .add(b'%');

/// The id of an event after which reconnecting is of no use. It comes back as `Last-Event-ID`, and
/// is answered with 204.
pub(super) const ENDED: &str = "ended";

/// How soon to reconnect.
pub(super) const RETRY: Duration = Duration::from_secs(1);

/// Whether the request is an `EventSource`'s. A program that can send a header can also read a
/// status.
pub(super) fn is_asking(headers: &HeaderMap) -> bool {
    let wants_events = headers
        .get(header::ACCEPT)
        .is_some_and(|accept| accept == "text/event-stream");
    wants_events && !headers.contains_key(header::AUTHORIZATION)
}

/// A problem that will pass goes as a stream of that one event, so that the browser tries again.
pub(super) fn refuse(problem: Problem) -> Response {
    let Some(wait) = problem.retry_after_ms else {
        return problem.into_response();
    };
    let wait = RETRY.max(Duration::from_millis(wait));
    let event = problem.to_event().retry(wait);
    Sse::new(stream::iter([Ok::<Event, Infallible>(event)])).into_response()
}

/// The `Set-Cookie` value that sends this token to one room's event stream, and nowhere else.
pub(super) fn cookie_for(token: &str, request_headers: &HeaderMap) -> Result<String, Refusal> {
    let value = utf8_percent_encode(token, NOT_IN_COOKIE);
    // With no `Path`, it is the request's less the last segment: the stream's, under whatever
    // prefix a proxy has added.
    let mut cookie = format!("{COOKIE}={value}; HttpOnly");

    // Behind a proxy, only the page's origin tells whether there is TLS.
    let origin = request_headers.get(header::ORIGIN);
    let has_tls = origin.is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let site = request_headers.get("sec-fetch-site");
    if site.is_some_and(|site| site == "cross-site") {
        // It goes only with the requests of pages on the site that signed in.
        cookie.push_str("; SameSite=None; Secure; Partitioned");
    } else if has_tls {
        cookie.push_str("; SameSite=Strict; Secure");
    } else {
        cookie.push_str("; SameSite=Strict");
    }

    if cookie.len() > COOKIE_BYTES {
        return Err(Refusal::invalid(format_args!(
            "the token does not fit a cookie of {COOKIE_BYTES} bytes"
        )));
    }
    Ok(cookie)
}

/// The token that [`cookie_for`] left with the browser.
pub(super) fn token(headers: &HeaderMap) -> Option<String> {
    let (_, value) = headers
        .get_all(header::COOKIE)
        .into_iter()
        .flat_map(|line| line.as_bytes().split(|byte| *byte == b';'))
        .filter_map(name_and_value)
        .find(|(name, _)| *name == COOKIE)?;
    let token = percent_decode_str(value).decode_utf8().ok()?;
    Some(token.into_owned())
}

fn name_and_value(cookie: &[u8]) -> Option<(&str, &str)> {
    let cookie = str::from_utf8(cookie).ok()?;
    cookie.trim().split_once('=')
}
