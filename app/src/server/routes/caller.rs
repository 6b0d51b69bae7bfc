//! Telling a page who is signed in.

use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Serialize;

use crate::server::auth::identity::{Access, Identity};

/// Who a token is of, and what it allows.
#[derive(Serialize, JsonSchema)]
pub(super) struct SignedIn {
    actor: String,
    role: Access,
    /// The only room that it is good for.
    room: Option<String>,
}

pub(super) async fn me(Extension(identity): Extension<Identity>) -> Json<SignedIn> {
    Json(SignedIn {
        actor: identity.actor.into(),
        role: identity.access,
        room: identity.room.map(Into::into),
    })
}
