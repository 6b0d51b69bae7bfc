//! Headers whose values are lists, such as the subprotocols that a WebSocket client offers.

use axum::http::{HeaderMap, HeaderName, header};

pub(super) const SUBPROTOCOL: &str = "roomlog";

pub(super) fn subprotocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    list_items(headers, header::SEC_WEBSOCKET_PROTOCOL)
}

/// Whether to leave out `Location`. A browser hides an answer that has one from the page, and
/// follows it without the token.
pub(super) fn prefers_manual_redirect(headers: &HeaderMap) -> bool {
    prefers(headers, "redirect=manual")
}

/// Whether to mark erased texts, which are otherwise null like any absent value.
pub(super) fn prefers_erased_marked(headers: &HeaderMap) -> bool {
    prefers(headers, "erased=marked")
}

fn prefers(headers: &HeaderMap, preference: &str) -> bool {
    list_items(headers, HeaderName::from_static("prefer")).any(|item| item == preference)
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
