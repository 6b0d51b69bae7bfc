//! Querying a read model.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::Uri;
use axum::{Extension, Json};
use roomlog_core::{Code, Position, Refusal};
use roomlog_projections::{Query, RankQuery};
use roomlog_room_host::Rejection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::json_object::FlatRow;
use crate::server::auth::identity::Identity;
use crate::server::extract::{NameInPath, Params, WholeDatabase, only_parameters_of, parameters};
use crate::server::fairness::queues::Work;
use crate::server::problem::Problem;
use crate::server::state::ServerState;

const DEFAULT_WAIT: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// What a query waits for.
#[derive(Deserialize, JsonSchema)]
struct Wait {
    /// With `room`: first wait until the rows reflect this position of that room.
    at: Option<Position>,
    /// For how long: 5,000 unless given, and at most 30,000.
    wait_ms: Option<u64>,
}

/// The query string of a read model's route.
#[derive(JsonSchema)]
#[expect(
    dead_code,
    reason = "it describes the two halves, which are read apart"
)]
pub(super) struct RowsQuery {
    #[serde(flatten)]
    query: Query,
    #[serde(flatten)]
    wait: Wait,
}

/// A page of a read model.
#[derive(Serialize, JsonSchema)]
pub(super) struct Page {
    /// The version that the rows are of; null if no worker has started on it.
    version: Option<u32>,
    /// Each has `key` and the read model's fields, and `room` unless it is across rooms.
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    rows: Vec<FlatRow>,
    /// What to pass as `after` for the next page; null after the last.
    next: Option<String>,
}

pub(super) async fn rows(
    State(server): State<Arc<ServerState>>,
    Extension(identity): Extension<Identity>,
    Path(NameInPath { name }): Path<NameInPath>,
    uri: Uri,
) -> Result<Json<Page>, Problem> {
    only_parameters_of::<RowsQuery>(&uri)?;
    let mut query: Query = parameters(&uri)?;
    let Wait { at, wait_ms } = parameters(&uri)?;
    server.wake();
    let (projections, name) = server.read_model(name);

    query.room = identity.confine(query.room)?;
    let is_across_rooms = projections.is_across_rooms(&name);
    if is_across_rooms && identity.room.is_some() {
        let message = "this token is for one room, and that is about all of them";
        return Err(Refusal::new(Code::Forbidden, message).into());
    }

    if let Some(at) = at {
        let Some(room) = &query.room else {
            return Err(Refusal::invalid("`at` needs a `room`").into());
        };
        let at = projections.open_position(room, &at).await?;
        let wait = match wait_ms {
            Some(wait_ms) => Duration::from_millis(wait_ms).min(LONGEST_WAIT),
            None => DEFAULT_WAIT,
        };
        let started = Instant::now();
        server.wake_for(wait);

        let queueing = server.queues.acquire(Work::Wait, &identity.actor);
        let Ok(_permit) = tokio::time::timeout(wait, queueing).await else {
            let message = "too many queries are waiting for read models";
            return Err(Rejection::soon(Code::Overloaded, message).into());
        };
        let time_left = wait.saturating_sub(started.elapsed());
        projections.wait_for(&name, room, at, time_left).await?;
        // Rows across rooms have no room to filter by: `room` said only what to wait for.
        if is_across_rooms {
            query.room = None;
        }
    }

    let _permit = server.queues.acquire(Work::Query, &identity.actor).await;
    let found = projections.query(&name, &query).await?;
    let rows = found
        .rows
        .into_iter()
        .map(FlatRow::try_from)
        .collect::<Result<_, _>>()
        .map_err(Refusal::invalid)?;
    Ok(Json(Page {
        version: found.version,
        rows,
        next: found.next,
    }))
}

/// A row's place in an index.
#[derive(Serialize, JsonSchema)]
pub(super) struct Rank {
    /// From 1; null if the row is not in that index.
    rank: Option<u64>,
}

pub(super) async fn rank(
    State(server): State<Arc<ServerState>>,
    _: WholeDatabase,
    Path(NameInPath { name }): Path<NameInPath>,
    Params(query): Params<RankQuery>,
) -> Result<Json<Rank>, Problem> {
    server.wake();
    let (projections, name) = server.read_model(name);
    let rank = projections.rank(&name, &query).await?;
    Ok(Json(Rank { rank }))
}
