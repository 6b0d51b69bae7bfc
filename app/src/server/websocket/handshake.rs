//! The opening handshake (RFC 6455, section 4.2). tungstenite's own checks neither the key nor
//! lists in headers.

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, Version, header};
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use roomlog_core::Refusal;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;

use crate::server::headers::{SUBPROTOCOL, list_items, subprotocols};

const KEY_BYTES: usize = 16;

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

    if request.method() != Method::GET
        || request.version() < Version::HTTP_11
        || !headers.contains_key(header::HOST)
    {
        return Err("send a GET in HTTP/1.1, with a Host");
    }
    if !has_item(headers, header::CONNECTION, "upgrade")
        || !has_item(headers, header::UPGRADE, "websocket")
    {
        return Err(
            "Connection: Upgrade or Upgrade: websocket is missing. Does a proxy drop them?",
        );
    }
    if !has_item(headers, header::SEC_WEBSOCKET_VERSION, "13") {
        return Err("Sec-WebSocket-Version must be 13");
    }

    match headers.get(header::SEC_WEBSOCKET_KEY) {
        Some(key) if is_valid_key(key.as_bytes()) => Ok(key.as_bytes()),
        _ => Err("Sec-WebSocket-Key must be 16 bytes in base64"),
    }
}

fn has_item(headers: &HeaderMap, name: HeaderName, wanted: &str) -> bool {
    list_items(headers, name).any(|item| item.eq_ignore_ascii_case(wanted))
}

fn is_valid_key(key: &[u8]) -> bool {
    let decoded = STANDARD.decode(key);
    decoded.is_ok_and(|bytes| bytes.len() == KEY_BYTES)
}

/// A browser fails the connection unless one of its subprotocols comes back, even if it offered
/// only its token.
fn choose_subprotocol(headers: &HeaderMap) -> Option<&str> {
    if subprotocols(headers).any(|offered| offered == SUBPROTOCOL) {
        return Some(SUBPROTOCOL);
    }
    if headers.contains_key(header::AUTHORIZATION) {
        return None;
    }
    // The first is the token.
    subprotocols(headers).next()
}
