//! The routes by which players start games.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, Path, State};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum::response::Response;
use axum::{Extension, Json};
use roomlog_core::{Admission, Caller, Cartridge, Code, Entrance, Position, Refusal, Time};
use roomlog_room_host::Acknowledged;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::idempotency;
use super::named_list::named_list;
use super::rooms::Command;
use crate::server::auth::identity::Identity;
use crate::server::extract::{JsonBody, NoParams, Params, RoomName, WholeDatabase};
use crate::server::lobby::creating::Creation;
use crate::server::lobby::index::{self, Filter, OpenRooms};
use crate::server::lobby::{invitations, matching};
use crate::server::problem::Problem;
use crate::server::state::ServerState;

/// The cartridge in a request's path, which has a lobby.
pub(super) struct LobbyOf(Cartridge);

impl FromRequestParts<Arc<ServerState>> for LobbyOf {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        server: &Arc<ServerState>,
    ) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct InPath {
            cartridge: String,
        }
        WholeDatabase::from_request_parts(parts, server).await?;
        let Path(path) = Path::<InPath>::from_request_parts(parts, server)
            .await
            .map_err(|invalid| Refusal::invalid(invalid.body_text()))?;

        let cartridge = server.cartridges().get(&path.cartridge)?;
        if !cartridge.has_lobby() {
            let message = format!("{} has no lobby", cartridge.name());
            return Err(Refusal::new(Code::NotFound, message).into());
        }
        Ok(Self(cartridge.clone()))
    }
}

/// Which open rooms to list.
#[derive(Deserialize, JsonSchema)]
pub(super) struct OpenRoomsQuery {
    /// A JSON object: only the rooms whose listings have these values.
    filter: Option<String>,
    /// The `next` of the page before.
    after: Option<String>,
}

/// A seat to find in any open room.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct MatchRequest {
    /// One of the cartridge's commands for joining.
    command: Box<RawValue>,
    /// Only in a room whose listing has these values.
    #[serde(default)]
    filter: Filter,
}

/// A seat to take in this room.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Join {
    /// One of the cartridge's commands for joining.
    command: Box<RawValue>,
    /// Needed unless the room is listed.
    invitation: Option<String>,
}

/// The room that took the command.
#[derive(Serialize, JsonSchema)]
pub(super) struct Entered {
    room: String,
    /// Where the command left it.
    at: Position,
}

/// An invitation to make.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Invite {
    /// How long it is good for: a day unless given, and at most 30.
    seconds: Option<u64>,
}

/// With it, anyone may join until it expires.
#[derive(Serialize, JsonSchema)]
pub(super) struct Invitation {
    invitation: String,
    expires: Time,
}

pub(super) async fn open_rooms(
    State(server): State<Arc<ServerState>>,
    LobbyOf(cartridge): LobbyOf,
    Params(query): Params<OpenRoomsQuery>,
) -> Result<Json<OpenRooms>, Problem> {
    let filter = serde_json::from_str(query.filter.as_deref().unwrap_or("{}"))
        .map_err(|_| Refusal::invalid("`filter` must be a JSON object"))?;
    let page = index::open_rooms(&server, cartridge.name(), &filter, query.after).await?;
    Ok(Json(page))
}

pub(super) async fn own_rooms(
    State(server): State<Arc<ServerState>>,
    LobbyOf(cartridge): LobbyOf,
    Extension(identity): Extension<Identity>,
    _: Params<NoParams>,
) -> Result<Response, Problem> {
    let rooms = index::entered_rooms(&server, cartridge.name(), &identity.actor).await?;
    Ok(named_list("rooms", rooms))
}

pub(super) async fn create(
    State(server): State<Arc<ServerState>>,
    LobbyOf(cartridge): LobbyOf,
    Extension(identity): Extension<Identity>,
    headers: HeaderMap,
    JsonBody(Command { command }): JsonBody<Command>,
) -> Result<Json<Entered>, Problem> {
    let id = idempotency::key(&headers)?;
    let caller = identity.caller();
    let creation = Creation {
        server: &server,
        cartridge: &cartridge,
        caller: &caller,
        id: &id,
        command: &command,
    };
    let (room, done) = creation.run().await?;
    Ok(entered(&server, room, &caller, &id, done).await)
}

pub(super) async fn find_seat(
    State(server): State<Arc<ServerState>>,
    LobbyOf(cartridge): LobbyOf,
    Extension(identity): Extension<Identity>,
    headers: HeaderMap,
    JsonBody(MatchRequest { command, filter }): JsonBody<MatchRequest>,
) -> Result<Json<Entered>, Problem> {
    let id = idempotency::key(&headers)?;
    let caller = identity.caller();
    let (room, done) =
        matching::find_seat(&server, &cartridge, &caller, &id, &command, &filter).await?;
    Ok(entered(&server, room, &caller, &id, done).await)
}

pub(super) async fn join(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Extension(identity): Extension<Identity>,
    headers: HeaderMap,
    JsonBody(Join {
        command,
        invitation,
    }): JsonBody<Join>,
) -> Result<Json<Entered>, Problem> {
    let id = idempotency::key(&headers)?;
    let entrance = match invitation {
        Some(invitation) => {
            invitations::check(server.store(), &room, &invitation)?;
            Entrance::Invited
        }
        None => Entrance::Listed,
    };

    let caller = identity.caller();
    let host = server.host_for(&identity);
    let done = host.enter(&room, &caller, &id, command, entrance).await?;
    Ok(entered(&server, room, &caller, &id, done).await)
}

pub(super) async fn invite(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Extension(identity): Extension<Identity>,
    JsonBody(Invite { seconds }): JsonBody<Invite>,
) -> Result<Json<Invitation>, Problem> {
    let lifetime = seconds.map_or(invitations::USUAL_LIFETIME, Duration::from_secs);
    if lifetime > invitations::LONGEST_LIFETIME {
        return Err(Refusal::invalid("an invitation is good for 30 days at most").into());
    }

    let caller = identity.caller();
    let (_, state) = server.host_for(&identity).state_for(&room, &caller).await?;
    if identity.is_visitor() && state.admit(&caller) != Admission::Play {
        return Err(Refusal::new(Code::Forbidden, "only a player of the room may invite").into());
    }

    let expires = server.store().now() + lifetime;
    let invitation = invitations::issue(server.store(), &room, expires);
    Ok(Json(Invitation {
        invitation,
        expires,
    }))
}

async fn entered(
    server: &ServerState,
    room: String,
    caller: &Caller,
    id: &str,
    done: Acknowledged,
) -> Json<Entered> {
    index::wait_to_show(server, &room, done.at).await;
    let at = server.positions(&room, caller).of_command(id, done);
    Json(Entered { room, at })
}
