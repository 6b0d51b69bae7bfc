//! The routes that search and explain history. They read the store, and wake no room.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::{Extension, Json};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use roomlog_audit::history::{self, CommitStep, Matches, Search, Stops, StoredRecord};
use roomlog_core::{Position, Refusal};
use roomlog_event_store::Store;
use schemars::JsonSchema;
use serde::Deserialize;

use super::named_list::named_list;
use crate::events_csv;
use crate::server::auth::identity::Identity;
use crate::server::extract::{AuditStore, NoParams, Params, RoomName};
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
    /// Allow a position inside a commit.
    inside: Option<bool>,
}

/// Two positions in a room's history.
#[derive(Deserialize, JsonSchema)]
pub(super) struct DiffQuery {
    /// On any branch. Required.
    from: Position,
    /// On any branch. Required.
    to: Position,
    /// Allow positions inside a commit.
    inside: Option<bool>,
}

/// A place in a room's journal.
#[derive(Deserialize, JsonSchema)]
pub(super) struct RecordQuery {
    /// From 1. Required.
    position: u64,
}

fn stops(inside: Option<bool>) -> Stops {
    match inside {
        Some(true) => Stops::AtAnyEvent,
        _ => Stops::BetweenCommits,
    }
}

pub(super) async fn search(
    State(server): State<Arc<ServerState>>,
    AuditStore(store): AuditStore,
    Extension(identity): Extension<Identity>,
    Params(search): Params<Search>,
) -> Result<Json<Matches>, Problem> {
    Ok(Json(find(&server, &store, &identity, search).await?))
}

/// Only the first page has the heading, so that pages can be joined.
pub(super) async fn search_as_csv(
    State(server): State<Arc<ServerState>>,
    Extension(identity): Extension<Identity>,
    Params(search): Params<Search>,
) -> Result<Response, Problem> {
    let is_first = search.after.is_none();
    let page = find(&server, server.store(), &identity, search).await?;
    let csv = events_csv::encode(&page.matches, is_first).map_err(Refusal::invalid)?;

    let mut headers = vec![("content-type", "text/csv; charset=utf-8".to_owned())];
    if let Some(next) = &page.next {
        headers.push((
            "roomlog-next",
            utf8_percent_encode(next, NON_ALPHANUMERIC).to_string(),
        ));
    }
    if !page.unreadable.is_empty() {
        headers.push(("roomlog-unreadable", page.unreadable.len().to_string()));
    }
    Ok((AppendHeaders(headers), Body::from(csv)).into_response())
}

async fn find(
    server: &ServerState,
    store: &Store,
    identity: &Identity,
    mut search: Search,
) -> Result<Matches, Problem> {
    search.room = identity.confine(search.room)?;

    // No index knows payloads, so a search by field may read every record.
    let work = match search.field {
        Some(_) => Work::Replay,
        None => Work::Search,
    };
    let _permit = server.queues.acquire(work, &identity.actor).await;
    Ok(history::search(store, server.cartridges(), &search).await?)
}

pub(super) async fn branches(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    _: Params<NoParams>,
) -> Result<Response, Problem> {
    let branches = history::branches(server.store(), &room).await?;
    Ok(named_list("branches", branches))
}

pub(super) async fn commit(
    State(server): State<Arc<ServerState>>,
    AuditStore(store): AuditStore,
    Extension(RoomName(room)): Extension<RoomName>,
    Params(PositionQuery { at }): Params<PositionQuery>,
) -> Result<Json<CommitStep>, Problem> {
    let at = store.position_key().open(&room, &at)?;
    Ok(Json(
        history::commit(&store, server.cartridges(), &room, at).await?,
    ))
}

pub(super) async fn record(
    AuditStore(store): AuditStore,
    Extension(RoomName(room)): Extension<RoomName>,
    Params(RecordQuery { position }): Params<RecordQuery>,
) -> Result<Json<StoredRecord>, Problem> {
    Ok(Json(history::record(&store, &room, position).await?))
}

pub(super) async fn explain(
    State(server): State<Arc<ServerState>>,
    AuditStore(store): AuditStore,
    Extension(RoomName(room)): Extension<RoomName>,
    Params(PositionQuery { at }): Params<PositionQuery>,
) -> Result<Response, Problem> {
    let at = store.position_key().open(&room, &at)?;
    let explanation = history::explain(&store, server.cartridges(), &room, at).await?;
    Ok(Json(explanation).into_response())
}

pub(super) async fn state(
    State(server): State<Arc<ServerState>>,
    AuditStore(store): AuditStore,
    Extension(RoomName(room)): Extension<RoomName>,
    Params(query): Params<StateQuery>,
) -> Result<Response, Problem> {
    let at = store.position_key().open(&room, &query.at)?;
    let stops = stops(query.inside);
    let Some(viewer) = viewing::viewer(query.actor.as_deref(), query.role)? else {
        let state = history::state(&store, server.cartridges(), &room, at, stops).await?;
        return Ok(Json(state).into_response());
    };

    let head = store.head(&room).await?;
    let state = history::replay(&store, server.cartridges(), &room, at, stops).await?;
    let budget = server.options.host.visibility_budget_bytes;
    let view = viewing::view(&store, &head, at, &state, &viewer, budget).await?;
    Ok(Json(view).into_response())
}

pub(super) async fn diff(
    State(server): State<Arc<ServerState>>,
    AuditStore(store): AuditStore,
    Extension(RoomName(room)): Extension<RoomName>,
    Params(query): Params<DiffQuery>,
) -> Result<Response, Problem> {
    let key = store.position_key();
    let from = key.open(&room, &query.from)?;
    let to = key.open(&room, &query.to)?;
    let stops = stops(query.inside);
    let changes = history::diff(&store, server.cartridges(), &room, from, to, stops).await?;
    Ok(named_list("changes", changes))
}
