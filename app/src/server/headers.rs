//! Headers whose values are lists, such as the subprotocols that a WebSocket client offers.

use axum::http::{HeaderMap, HeaderName, header};

pub(super) const SUBPROTOCOL: &str = "roomlog";

pub(super) fn subprotocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    list_items(headers, header::SEC_WEBSOCKET_PROTOCOL)
}

/// A browser hides an answer that has a `Location` from the page, and follows it without the token.
pub(super) fn prefers_manual_redirect(headers: &HeaderMap) -> bool {
    list_items(headers, HeaderName::from_static("prefer")).any(|item| item == "redirect=manual")
}

/// In JSON an erased text is null, like any other absent value.
pub(super) fn prefers_erased_marked(headers: &HeaderMap) -> bool {
    list_items(headers, HeaderName::from_static("prefer")).any(|item| item == "erased=marked")
}

/// The comma-separated items of every header of this name.
pub(super) fn list_items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    headers
        .get_all(name)
        .into_iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(','))
        .map(str::trim)
}
