//! Where in a request its token is.

use axum::http::{HeaderMap, header};

use crate::server::headers::{SUBPROTOCOL, subprotocols};

/// The bearer token, or from a browser's WebSocket, which can set no header, the subprotocol that
/// is one.
pub(crate) fn token(headers: &HeaderMap) -> Option<&str> {
    from_authorization(headers).or_else(|| from_subprotocol(headers))
}

fn from_authorization(headers: &HeaderMap) -> Option<&str> {
    let authorization = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = authorization.split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("bearer") {
        return None;
    }
    Some(token.trim())
}

fn from_subprotocol(headers: &HeaderMap) -> Option<&str> {
    let offered = subprotocols(headers).find(|offered| *offered != SUBPROTOCOL)?;
    Some(offered.strip_prefix("bearer.").unwrap_or(offered))
}
