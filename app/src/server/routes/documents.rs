//! Clearing a document, and taking other hosts' news of one. Its WebSocket is in `document_socket`.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use roomlog_core::{Code, Refusal};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::for_players::ANYONE_WHO_PLAYS;
use crate::server::auth::bearer;
use crate::server::auth::identity::{Access, Identity};
use crate::server::document_socket;
use crate::server::documents::limits::NEWS_BYTES;
use crate::server::documents::relay_secret;
use crate::server::extract::{NameInPath, NoParams, Params, RoomName};
use crate::server::problem::Problem;
use crate::server::route::{Answer, Route};
use crate::server::state::ServerState;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get(
            "/v1/rooms/{room}/documents/{name}",
            document_socket::upgrade,
        )
        .summary("A WebSocket to a shared document, which speaks y-websocket")
        .open_to(ANYONE_WHO_PLAYS)
        .takes_web_socket("The WebSocket is open. What is wrong is told in its close frame"),
        Route::delete("/v1/rooms/{room}/documents/{name}", clear)
            .summary("Clear a document for good")
            .open_to(&[Access::Gm, Access::Operator])
            .answers(204, Answer::Empty("It is empty"))
            .fails_with(&[404, 500]),
        Route::post("/v1/rooms/{room}/document-news", news)
            .summary("Only for other hosts: a document has changed, or a cursor has moved")
            .public()
            .answers(204, Answer::Empty("It is taken"))
            .fails_with(&[400, 401, 404]),
    ]
}

async fn clear(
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
struct RoomInPath {
    room: String,
}

async fn news(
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
