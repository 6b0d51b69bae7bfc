//! Where in a request its token is.

use axum::http::{HeaderMap, header};

use super::live;

/// The bearer token, or from a browser's WebSocket, which can set no header, the subprotocol that is one.
pub(super) fn token(headers: &HeaderMap) -> Option<&str> {
    let authorization = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    if let Some((scheme, token)) = authorization
        && scheme.eq_ignore_ascii_case("bearer")
    {
        return Some(token.trim());
    }
    let offered = live::subprotocols(headers).find(|offered| *offered != live::SUBPROTOCOL)?;
    Some(offered.strip_prefix("bearer.").unwrap_or(offered))
}
