//! The `Idempotency-Key` header, which gives a command its id.

use axum::http::HeaderMap;
use roomlog_core::{Refusal, check_name};

use crate::server::auth::identity::Identity;
use crate::server::problem::Problem;
use crate::server::state::ServerState;

pub(super) const IDEMPOTENCY_KEY: &str = "Idempotency-Key";

/// The id of a request's command. The IETF's draft writes a key as a quoted string; a bare one is
/// the same key.
pub(super) async fn command_id(
    server: &ServerState,
    room: &str,
    identity: &Identity,
    headers: &HeaderMap,
) -> Result<String, Problem> {
    let written = header(headers)?;
    // 0.1.0 kept a key's quotes, so a retry of its command must keep them too. It had no visitors,
    // and looking would tell one that the room exists.
    if written.starts_with('"')
        && !identity.is_visitor()
        && is_stored(server, room, written).await?
    {
        return Ok(written.into());
    }
    Ok(key(headers)?)
}

/// The id of a request's command, on a route that 0.1.0 did not have.
pub(super) fn key(headers: &HeaderMap) -> Result<String, Refusal> {
    let written = header(headers)?;
    if written.starts_with('"') {
        return unquote(written);
    }
    Ok(written.into())
}

fn unquote(quoted: &str) -> Result<String, Refusal> {
    if let Ok(item) = sfv::Parser::new(quoted).parse::<sfv::Item>()
        && let Some(key) = item.bare_item.as_string()
    {
        return Ok(key.as_str().into());
    }
    Err(Refusal::invalid(format_args!(
        "a quoted {IDEMPOTENCY_KEY} must be one string of printable ASCII (RFC 9651)"
    )))
}

fn header(headers: &HeaderMap) -> Result<&str, Refusal> {
    let values: Vec<_> = headers.get_all(IDEMPOTENCY_KEY).iter().collect();
    match values[..] {
        [] => Err(Refusal::invalid(format_args!(
            "send an {IDEMPOTENCY_KEY} header, so that a retry is safe"
        ))),
        [value] => str::from_utf8(value.as_bytes())
            .map_err(|_| Refusal::invalid(format_args!("the {IDEMPOTENCY_KEY} is not UTF-8"))),
        _ => Err(Refusal::invalid(format_args!(
            "send only one {IDEMPOTENCY_KEY}"
        ))),
    }
}

/// Whether the room has a command under this id, quotes and all, which is how 0.1.0 stored a quoted
/// key.
async fn is_stored(server: &ServerState, room: &str, id: &str) -> Result<bool, Problem> {
    if check_name("command id", id).is_err() {
        return Ok(false);
    }

    // Taking the room first fences its last host, which could else still store the command after
    // this look.
    let _hold = server.host.hold(room).await?;
    let store = server.store();
    let receipt = store.journal().receipt(store.key(room), id).await?;
    Ok(receipt.is_some())
}
