//! Giving anyone a token.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use roomlog_core::{Code, Refusal, Time};
use schemars::JsonSchema;
use serde::Serialize;

use crate::server::auth::bearer;
use crate::server::auth::guests::{is_guest, new_guest};
use crate::server::auth::identity::{Access, wall_clock};
use crate::server::problem::Problem;
use crate::server::sign_in::SignIn;
use crate::server::state::ServerState;

/// An anonymous player.
#[derive(Serialize, JsonSchema)]
pub(super) struct Guest {
    token: String,
    actor: String,
    expires: Time,
}

pub(super) async fn issue(
    State(server): State<Arc<ServerState>>,
    Extension(sign_in): Extension<Arc<SignIn>>,
    mut request: Parts,
) -> Result<Response, Problem> {
    let (Some(guests), Some(rate)) = (&server.options.guests, &server.guest_rate) else {
        let message = "this host takes no guests: it needs --guests";
        return Err(Refusal::new(Code::NotFound, message).into());
    };

    let actor = if bearer::token(&request.headers).is_some() {
        let identity = sign_in.identify(&mut request, None).await?;
        if !is_guest(&identity) || identity.room.is_some() {
            return Err(
                Refusal::new(Code::Forbidden, "only a guest's token is renewed here").into(),
            );
        }
        sign_in.quotas.count_request(&identity)?;
        identity.actor.into()
    } else {
        sign_in.origins.check(&request.headers, false)?;
        rate.count(&request)?;
        new_guest()
    };

    let expires = wall_clock() + guests.lifetime;
    let token = guests
        .tokens
        .issue(&actor, Access::Visitor, None, expires)?;
    let guest = Guest {
        token,
        actor,
        expires,
    };
    Ok(([(header::CACHE_CONTROL, "no-store")], Json(guest)).into_response())
}
