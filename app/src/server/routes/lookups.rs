//! Running one of a game's lookups.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use axum::Extension;
use axum::extract::{Path, State};
use axum::http::{Uri, header};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use roomlog_core::text::excerpt;
use roomlog_core::{Code, Refusal};
use roomlog_projections::Projections;
use roomlog_room_host::Rejection;

use crate::server::auth::identity::Identity;
use crate::server::extract::{NameInPath, RoomName};
use crate::server::limits;
use crate::server::lookups::Lookup;
use crate::server::problem::Problem;
use crate::server::state::ServerState;

pub(super) async fn in_room(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Extension(mut identity): Extension<Identity>,
    Path(NameInPath { name }): Path<NameInPath>,
    uri: Uri,
) -> Result<Response, Problem> {
    let (lookup, read_models) = find(&server, &name)?;
    if identity.is_visitor() && !lookup.is_public {
        let host = server.host_for(&identity);
        match host.state_for(&room, &identity.caller()).await {
            // `Moved` too means that the rules admit them, and any host has the read models. From
            // here on they count as having a token for this room only.
            Ok(_) | Err(Rejection::Moved(_)) => identity.room = Some(room.as_str().into()),
            Err(rejection) => return Err(rejection.into()),
        }
    } else if !lookup.is_public {
        server
            .host
            .check_not_expelled(&room, &identity.actor)
            .await?;
    }
    answer(&server, &lookup, read_models, &identity, Some(&room), &uri).await
}

pub(super) async fn public(
    State(server): State<Arc<ServerState>>,
    Extension(identity): Extension<Identity>,
    Path(NameInPath { name }): Path<NameInPath>,
    uri: Uri,
) -> Result<Response, Problem> {
    let (lookup, read_models) = find(&server, &name)?;
    if !lookup.is_public {
        let message =
            format!("the lookup {name} is asked in a room, at /v1/rooms/ROOM/lookups/{name}");
        return Err(Refusal::new(Code::NotFound, message).into());
    }
    answer(&server, &lookup, read_models, &identity, None, &uri).await
}

/// The lookup of this name, and the read models that it is to be run on.
fn find(server: &ServerState, name: &str) -> Result<(Lookup, Projections), Refusal> {
    if let Some((read_models, model)) = server.watched.find(name)
        && model.is_public
    {
        return Ok((Lookup::of_read_model(model.definition.name()), read_models));
    }
    let Some(lookup) = server.lookups.iter().find(|lookup| lookup.name == name) else {
        let message = format!("there is no lookup {}", excerpt(name));
        return Err(Refusal::new(Code::NotFound, message));
    };
    Ok((lookup.clone(), server.projections.clone()))
}

async fn answer(
    server: &ServerState,
    lookup: &Lookup,
    read_models: Projections,
    identity: &Identity,
    room: Option<&str>,
    uri: &Uri,
) -> Result<Response, Problem> {
    server.wake();

    let caller = identity.caller();
    let read_models = read_models.for_request(identity.room.as_deref());
    let mut read_models = read_models.in_room(room);
    if !caller.is_gm() {
        read_models = read_models.for_player(server.cartridges());
    }
    let running = lookup.run(read_models.clone(), caller, uri);
    let running = AssertUnwindSafe(running).catch_unwind();
    let Ok(ended) = tokio::time::timeout(limits::LOOKUP_TIME, running).await else {
        return Err(Rejection::soon(Code::Overloaded, "the lookup took too long").into());
    };
    let Ok(answered) = ended else {
        // The panic's message may quote what the caller is not to know.
        let message = "the lookup failed; the host's log has the cause";
        return Err(Refusal::new(Code::Panicked, message).into());
    };

    let json = read_models.resolve(answered?).await?;
    Ok(([(header::CONTENT_TYPE, "application/json")], json).into_response())
}
