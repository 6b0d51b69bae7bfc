//! The routes about the whole database: how projections and releases stand, and controlling a
//! release.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::response::Response;
use roomlog_core::{Refusal, Time, check_name};
use roomlog_snapshotter::{Gate, GateOptions, Release, ReleaseState, Releases, Scope};
use schemars::JsonSchema;
use serde::Deserialize;

use super::named_list::named_list;
use crate::server::extract::{JsonBody, NoParams, Params, WholeDatabase};
use crate::server::problem::Problem;
use crate::server::state::ServerState;

pub(super) async fn projections(
    State(server): State<Arc<ServerState>>,
    _: WholeDatabase,
    _: Params<NoParams>,
) -> Result<Response, Problem> {
    let statuses = server.projections.status().await?;
    Ok(named_list("projections", statuses))
}

pub(super) async fn releases(
    State(server): State<Arc<ServerState>>,
    _: WholeDatabase,
    _: Params<NoParams>,
) -> Result<Response, Problem> {
    let releases = Releases::of(&server.snapshots);
    let mut statuses = Vec::new();
    for release in releases.all().await? {
        statuses.push(releases.status(&release.name).await?);
    }

    // The open ones come first.
    statuses.sort_by_key(|status| !status.release.state.is_open());
    Ok(named_list("releases", statuses))
}

/// What the gate asks for.
#[derive(Deserialize, JsonSchema)]
pub(super) struct GateQuery {
    /// Only rooms whose last record is no older than this; every room unless given.
    active_since: Option<Time>,
    /// Only rooms of this cartridge.
    cartridge: Option<String>,
    /// A room is ready if loading it folds at most this many events: 1,000 unless given.
    max_tail: Option<u64>,
    /// The least share that must be ready, in percent: 100 unless given.
    #[schemars(range(min = 0, max = 100))]
    min_ready: Option<f64>,
}

pub(super) async fn gate(
    State(server): State<Arc<ServerState>>,
    _: WholeDatabase,
    Params(query): Params<GateQuery>,
) -> Result<Json<Gate>, Problem> {
    let defaults = GateOptions::default();
    let options = GateOptions {
        scope: Scope {
            active_since: query.active_since,
            cartridge: query.cartridge,
        },
        max_tail: query.max_tail.unwrap_or(defaults.max_tail),
        min_ready: query.min_ready.unwrap_or(defaults.min_ready),
        ..defaults
    };
    if !(0.0..=100.0).contains(&options.min_ready) {
        return Err(Refusal::invalid("`min_ready` must be from 0 to 100").into());
    }

    let gate = roomlog_snapshotter::gate(&server.snapshots, &options, &|_| {}).await?;
    Ok(Json(gate))
}

/// The release in a request's path, which the caller may change.
#[derive(Deserialize)]
pub(super) struct ReleaseInPath {
    release: String,
}

impl<S: Send + Sync> FromRequestParts<S> for ReleaseInPath {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        WholeDatabase::from_request_parts(parts, state).await?;
        Params::<NoParams>::from_request_parts(parts, state).await?;

        let Path(path) = Path::<Self>::from_request_parts(parts, state)
            .await
            .map_err(|invalid| Refusal::invalid(invalid.body_text()))?;
        check_name("release name", &path.release)?;
        Ok(path)
    }
}

pub(super) async fn pause(
    State(server): State<Arc<ServerState>>,
    path: ReleaseInPath,
) -> Result<Json<Release>, Problem> {
    let releases = Releases::of(&server.snapshots);
    let release = releases
        .set_state(&path.release, ReleaseState::Paused)
        .await?;
    Ok(Json(release))
}

pub(super) async fn resume(
    State(server): State<Arc<ServerState>>,
    path: ReleaseInPath,
) -> Result<Json<Release>, Problem> {
    let releases = Releases::of(&server.snapshots);
    let release = releases
        .set_state(&path.release, ReleaseState::Running)
        .await?;
    server.wake_for(Duration::ZERO);
    Ok(Json(release))
}

pub(super) async fn cancel(
    State(server): State<Arc<ServerState>>,
    path: ReleaseInPath,
) -> Result<Json<Release>, Problem> {
    let releases = Releases::of(&server.snapshots);
    let release = releases
        .set_state(&path.release, ReleaseState::Cancelled)
        .await?;
    Ok(Json(release))
}

/// A release's new rate.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("required" = ["rate"]))]
pub(super) struct Throttle {
    /// Events a second, for all workers together; null lifts the limit.
    // Naming the function makes the field required, so that an empty body lifts nothing.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schemars(range(max = u32::MAX))]
    rate: Option<NonZeroU32>,
}

pub(super) async fn throttle(
    State(server): State<Arc<ServerState>>,
    path: ReleaseInPath,
    JsonBody(Throttle { rate }): JsonBody<Throttle>,
) -> Result<Json<Release>, Problem> {
    let releases = Releases::of(&server.snapshots);
    let release = releases.throttle(&path.release, rate).await?;
    Ok(Json(release))
}
