//! The routes that search, explain and verify history. They read the store, and wake no room.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use roomlog_audit::history::{self, Search};
use roomlog_audit::proof::{self, VerifyOptions};
use roomlog_core::Position;
use schemars::JsonSchema;
use serde::Deserialize;

use super::named_list::named_list;
use crate::server::auth::identity::Identity;
use crate::server::extract::{NoParams, Params, RoomName};
use crate::server::fairness::queues::Work;
use crate::server::problem::Problem;
use crate::server::state::ServerState;
use crate::viewing::{self, ViewerRole};

/// One position in a room's history.
#[derive(Deserialize, JsonSchema)]
pub(super) struct PositionQuery {
    /// On any branch. Required.
    at: Position,
}

/// A position, and whose view of it is wanted, if anyone's.
#[derive(Deserialize, JsonSchema)]
pub(super) struct StateQuery {
    /// On any branch. Required.
    at: Position,
    /// An actor, whose view is then given in place of the state.
    #[serde(rename = "as")]
    actor: Option<String>,
    /// With `as`: the role that they see it in; by default `player`.
    role: Option<ViewerRole>,
}

/// Two positions in a room's history.
#[derive(Deserialize, JsonSchema)]
pub(super) struct DiffQuery {
    /// On any branch. Required.
    from: Position,
    /// On any branch. Required.
    to: Position,
}

/// What to verify.
#[derive(Deserialize, JsonSchema)]
pub(super) struct VerifyQuery {
    /// Only this room.
    room: Option<String>,
}

pub(super) async fn search(
    State(server): State<Arc<ServerState>>,
    Extension(identity): Extension<Identity>,
    Params(mut search): Params<Search>,
) -> Result<Response, Problem> {
    search.room = identity.confine(search.room)?;

    // No index knows payloads, so a search by field may read every record.
    let work = match search.field {
        Some(_) => Work::Replay,
        None => Work::Search,
    };
    let _permit = server.queues.acquire(work, &identity.actor).await;

    let matches = history::search(server.store(), server.cartridges(), &search).await?;
    Ok(Json(matches).into_response())
}

pub(super) async fn branches(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    _: Params<NoParams>,
) -> Result<Response, Problem> {
    let branches = history::branches(server.store(), &room).await?;
    Ok(named_list("branches", branches))
}

pub(super) async fn explain(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Params(PositionQuery { at }): Params<PositionQuery>,
) -> Result<Response, Problem> {
    let at = server.store().position_key().open(&room, &at)?;
    let explanation = history::explain(server.store(), server.cartridges(), &room, at).await?;
    Ok(Json(explanation).into_response())
}

pub(super) async fn state(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Params(StateQuery { at, actor, role }): Params<StateQuery>,
) -> Result<Response, Problem> {
    let store = server.store();
    let at = store.position_key().open(&room, &at)?;
    let Some(viewer) = viewing::viewer(actor.as_deref(), role)? else {
        let state = history::state(store, server.cartridges(), &room, at).await?;
        return Ok(Json(state).into_response());
    };

    let head = store.head(&room).await?;
    let state = history::replay(store, server.cartridges(), &room, at).await?;
    let budget = server.options.host.visibility_budget_bytes;
    let view = viewing::view(store, &head, at, &state, &viewer, budget).await?;
    Ok(Json(view).into_response())
}

pub(super) async fn diff(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Params(DiffQuery { from, to }): Params<DiffQuery>,
) -> Result<Response, Problem> {
    let key = server.store().position_key();
    let from = key.open(&room, &from)?;
    let to = key.open(&room, &to)?;
    let changes = history::diff(server.store(), server.cartridges(), &room, from, to).await?;
    Ok(named_list("changes", changes))
}

pub(super) async fn verify(
    State(server): State<Arc<ServerState>>,
    Extension(identity): Extension<Identity>,
    Params(VerifyQuery { room }): Params<VerifyQuery>,
) -> Result<Response, Problem> {
    let options = VerifyOptions {
        room: identity.confine(room)?,
        ..Default::default()
    };
    let verification = proof::verify(server.store(), &options, &|_| {}).await?;
    Ok(Json(verification).into_response())
}
