//! Clearing a document, and taking other hosts' news of one. Its WebSocket is in `document_socket`.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use roomlog_core::{Code, Refusal};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::server::auth::bearer;
use crate::server::auth::identity::Identity;
use crate::server::documents::limits::NEWS_BYTES;
use crate::server::documents::relay_secret;
use crate::server::extract::{NameInPath, NoParams, Params, RoomName};
use crate::server::problem::Problem;
use crate::server::state::ServerState;

pub(super) async fn clear(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Extension(identity): Extension<Identity>,
    Path(NameInPath { name }): Path<NameInPath>,
    _: Params<NoParams>,
) -> Result<StatusCode, Problem> {
    server
        .host
        .check_not_expelled(&room, &identity.actor)
        .await?;
    server.documents.clear(&room, &name).await?;
    tracing::info!(%room, document = %name, by = %identity.actor, "cleared");
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
pub(super) struct RoomInPath {
    room: String,
}

pub(super) async fn news(
    State(server): State<Arc<ServerState>>,
    Path(RoomInPath { room }): Path<RoomInPath>,
    request: Request,
) -> Result<StatusCode, Problem> {
    // Comparing digests takes a time that says nothing of the secret.
    let offered = bearer::token(request.headers()).map(Sha256::digest);
    if offered != Some(Sha256::digest(relay_secret(server.store(), &room))) {
        return Err(Refusal::new(Code::Unauthenticated, "only another host may send that").into());
    }

    let body = axum::body::to_bytes(request.into_body(), NEWS_BYTES).await;
    let body = body.map_err(Refusal::invalid)?;
    let news = serde_json::from_slice(&body).map_err(Refusal::invalid)?;
    if !server.documents.tell(&room, news) {
        return Err(Refusal::new(Code::NotFound, "no document of that room is open here").into());
    }
    Ok(StatusCode::NO_CONTENT)
}
