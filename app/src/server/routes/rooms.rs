//! The routes for playing without a WebSocket.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::{Extension, Json};
use roomlog_core::Position;
use roomlog_room_host::Preview;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::idempotency;
use crate::server::auth::identity::Identity;
use crate::server::extract::{JsonBody, RoomName};
use crate::server::problem::Problem;
use crate::server::protocol::{Checkout, View};
use crate::server::state::ServerState;

/// A room to create.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct NewRoom {
    /// The name of its cartridge.
    cartridge: String,
}

/// A command to run.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Command {
    /// One of the cartridge's commands: its `type` and its fields.
    pub command: Box<RawValue>,
}

/// A commit that is durable.
#[derive(Serialize, JsonSchema)]
pub(super) struct Stored {
    /// Where it left the room.
    at: Position,
}

#[derive(Deserialize)]
pub(super) struct CandidateInPath {
    candidate: String,
}

pub(super) async fn create(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    JsonBody(new): JsonBody<NewRoom>,
) -> Result<Json<NewRoom>, Problem> {
    server.host.create(&room, &new.cartridge).await?;
    Ok(Json(new))
}

pub(super) async fn command(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Extension(identity): Extension<Identity>,
    headers: HeaderMap,
    JsonBody(Command { command }): JsonBody<Command>,
) -> Result<Json<Stored>, Problem> {
    let id = idempotency::command_id(&server, &room, &identity, &headers).await?;
    let caller = identity.caller();
    let host = server.host_for(&identity);
    let done = host.submit(&room, &caller, &id, command).await?;
    let at = server.positions(&room, &caller).of_command(&id, done);
    Ok(Json(Stored { at }))
}

pub(super) async fn view(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Extension(identity): Extension<Identity>,
) -> Result<Json<View>, Problem> {
    let caller = identity.caller();
    let frame = server.host_for(&identity).view(&room, &caller).await?;
    let positions = server.positions(&room, &caller);
    Ok(Json(View::new(&frame, &positions, server.store().now())))
}

pub(super) async fn prepare_checkout(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Extension(identity): Extension<Identity>,
    JsonBody(checkout): JsonBody<Checkout>,
) -> Result<Json<Arc<Preview>>, Problem> {
    let caller = identity.caller();
    let reason = checkout.reason.as_deref();
    let to = checkout.destination(&server.positions(&room, &caller))?;
    let preview = server
        .host
        .prepare_checkout(&room, &caller, to, reason)
        .await?;
    Ok(Json(preview))
}

pub(super) async fn commit_checkout(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Extension(identity): Extension<Identity>,
    Path(CandidateInPath { candidate }): Path<CandidateInPath>,
) -> Result<Json<Stored>, Problem> {
    let caller = identity.caller();
    let at = server
        .host
        .commit_checkout(&room, &caller, &candidate)
        .await?;
    Ok(Json(Stored { at: at.into() }))
}
