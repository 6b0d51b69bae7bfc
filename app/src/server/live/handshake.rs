//! The opening handshake (RFC 6455, section 4.2). tungstenite's own checks neither the key nor lists in headers.

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, Version, header};
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use roomlog_core::Refusal;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;

pub(in crate::server) const SUBPROTOCOL: &str = "roomlog";

const KEY_BYTES: usize = 16;

pub(in crate::server) fn subprotocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    listed(headers, header::SEC_WEBSOCKET_PROTOCOL)
}

pub(super) fn accept(request: &Request) -> Result<Response, Refusal> {
    let key = check(request)
        .map_err(|lack| Refusal::invalid(format_args!("this route takes a WebSocket: {lack}")))?;
    let mut response = Response::builder()
        .status(StatusCode::SWITCHING_PROTOCOLS)
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_ACCEPT, derive_accept_key(key));
    if let Some(chosen) = choose_subprotocol(request.headers()) {
        response = response.header(header::SEC_WEBSOCKET_PROTOCOL, chosen);
    }
    Ok(response
        .body(Body::empty())
        .expect("the values came from headers"))
}

/// Returns the client's key.
fn check(request: &Request) -> Result<&[u8], &'static str> {
    let headers = request.headers();
    let lists =
        |name, wanted: &str| listed(headers, name).any(|item| item.eq_ignore_ascii_case(wanted));
    if request.method() != Method::GET
        || request.version() < Version::HTTP_11
        || !headers.contains_key(header::HOST)
    {
        return Err("send a GET in HTTP/1.1, with a Host");
    }
    if !lists(header::CONNECTION, "upgrade") || !lists(header::UPGRADE, "websocket") {
        return Err(
            "Connection: Upgrade or Upgrade: websocket is missing. Does a proxy drop them?",
        );
    }
    if !lists(header::SEC_WEBSOCKET_VERSION, "13") {
        return Err("Sec-WebSocket-Version must be 13");
    }
    let key = headers
        .get(header::SEC_WEBSOCKET_KEY)
        .map(|key| key.as_bytes());
    key.filter(|key| {
        STANDARD
            .decode(key)
            .is_ok_and(|bytes| bytes.len() == KEY_BYTES)
    })
    .ok_or("Sec-WebSocket-Key must be 16 bytes in base64")
}

/// A browser fails the connection unless one of its subprotocols comes back, even if it offered only its token.
fn choose_subprotocol(headers: &HeaderMap) -> Option<&str> {
    let ours = subprotocols(headers).find(|offered| *offered == SUBPROTOCOL);
    let token = subprotocols(headers)
        .next()
        .filter(|_| !headers.contains_key(header::AUTHORIZATION));
    ours.or(token)
}

fn listed(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let values = headers
        .get_all(name)
        .into_iter()
        .filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).map(str::trim)
}
