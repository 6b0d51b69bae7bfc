//! The routes for playing without a WebSocket.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::{Extension, Json};
use roomlog_core::At;
use roomlog_room_host::Preview;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::extract::Body;
use super::problem::Problem;
use super::protocol::{Checkout, View};
use super::routes::Room;
use super::{Identity, Server, idempotency};

type Answer<T> = Result<Json<T>, Problem>;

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
    command: Box<RawValue>,
}

/// A commit that is durable.
#[derive(Serialize, JsonSchema)]
pub(super) struct Stored {
    /// Where it left the room.
    at: At,
}

#[derive(Deserialize)]
pub(super) struct Candidate {
    candidate: String,
}

pub(super) async fn create(
    State(server): State<Server>,
    Extension(Room(room)): Extension<Room>,
    Body(new): Body<NewRoom>,
) -> Answer<NewRoom> {
    server.host().create(&room, &new.cartridge).await?;
    Ok(Json(new))
}

pub(super) async fn command(
    State(server): State<Server>,
    Extension(Room(room)): Extension<Room>,
    Extension(identity): Extension<Identity>,
    headers: HeaderMap,
    Body(Command { command }): Body<Command>,
) -> Answer<Stored> {
    let id = idempotency::command_id(&server, &room, &headers).await?;
    Ok(Json(Stored {
        at: server
            .host()
            .command(&room, &identity.caller(), &id, command)
            .await?,
    }))
}

pub(super) async fn view(
    State(server): State<Server>,
    Extension(Room(room)): Extension<Room>,
    Extension(identity): Extension<Identity>,
) -> Answer<View> {
    let frame = server.host().view(&room, &identity.caller()).await?;
    Ok(Json(View::new(&frame, server.store().now())))
}

pub(super) async fn prepare(
    State(server): State<Server>,
    Extension(Room(room)): Extension<Room>,
    Extension(identity): Extension<Identity>,
    Body(checkout): Body<Checkout>,
) -> Answer<Arc<Preview>> {
    Ok(Json(
        server
            .host()
            .prepare_checkout(
                &room,
                &identity.caller(),
                checkout.destination(),
                checkout.reason.as_deref(),
            )
            .await?,
    ))
}

pub(super) async fn confirm(
    State(server): State<Server>,
    Extension(Room(room)): Extension<Room>,
    Extension(identity): Extension<Identity>,
    Path(Candidate { candidate }): Path<Candidate>,
) -> Answer<Stored> {
    Ok(Json(Stored {
        at: server
            .host()
            .commit_checkout(&room, &identity.caller(), &candidate)
            .await?,
    }))
}
