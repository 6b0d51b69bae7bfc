//! Putting an actor out of a room, and letting them back in.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use roomlog_core::Time;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::server::auth::identity::Identity;
use crate::server::extract::{NoParams, Params, RoomName};
use crate::server::problem::Problem;
use crate::server::state::ServerState;

#[derive(Deserialize)]
pub(super) struct ActorInPath {
    actor: String,
}

/// How long to keep them out.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ExpelQuery {
    /// For good unless given.
    seconds: Option<u64>,
}

pub(super) async fn expel(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Extension(operator): Extension<Identity>,
    Path(ActorInPath { actor }): Path<ActorInPath>,
    Params(ExpelQuery { seconds }): Params<ExpelQuery>,
) -> Result<StatusCode, Problem> {
    let until = server.store().now() + seconds.map_or(Duration::MAX, Duration::from_secs);
    server.host.expel(&room, &actor, until).await?;
    #[cfg(feature = "documents")]
    server.documents.recheck(&room);
    tracing::info!(%room, %actor, by = %operator.actor, %until, "expelled");
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn readmit(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Extension(operator): Extension<Identity>,
    Path(ActorInPath { actor }): Path<ActorInPath>,
    _: Params<NoParams>,
) -> Result<StatusCode, Problem> {
    // An expulsion that ended in the past replaces the one in force.
    server.host.expel(&room, &actor, Time::default()).await?;
    tracing::info!(%room, %actor, by = %operator.actor, "readmitted");
    Ok(StatusCode::NO_CONTENT)
}
