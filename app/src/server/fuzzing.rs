//! What `ci/fuzz-targets` needs of this module's private parsers.

use axum::http::{HeaderMap, Uri};
use roomlog_core::{Refusal, Time, wire};
use roomlog_event_store::Store;
use roomlog_projections::Query;

pub use super::auth::fuzzing::*;
pub use super::documents::fuzzing::*;
use super::lobby::invitations;
use super::origins::{Origins, PageOrigin};
use super::protocol::ClientMessage;
pub use super::routes::fuzzing::*;
pub use super::websocket::fuzzing::*;
use super::{event_source, extract};

/// Reads a message of the live WebSocket.
pub fn client_message(text: &str) -> Result<(), Refusal> {
    wire::decode::<ClientMessage>(text).map(drop)
}

/// Reads a read model's query from a request's URL.
pub fn query(uri: &Uri) -> Result<Query, Refusal> {
    extract::only_parameters_of::<Query>(uri)?;
    extract::parameters(uri)
}

/// The token in a request's cookies.
pub fn cookie_token(headers: &HeaderMap) -> Option<String> {
    event_source::token(headers)
}

/// The `Set-Cookie` value for a token.
pub fn cookie_for(token: &str, headers: &HeaderMap) -> Result<String, Refusal> {
    event_source::cookie_for(token, headers)
}

/// Checks the page that a request with no token is from.
pub fn check_origin(allowed: &[PageOrigin], headers: &HeaderMap) -> Result<(), Refusal> {
    let origins = Origins::new(allowed, "https://host.example.com");
    origins.check(headers, false).map(drop)
}

/// An invitation to a room.
pub fn issue_invitation(store: &Store, room: &str, expires: Time) -> String {
    invitations::issue(store, room, expires)
}

/// Checks one.
pub fn check_invitation(store: &Store, room: &str, invitation: &str) -> Result<(), Refusal> {
    invitations::check(store, room, invitation)
}
