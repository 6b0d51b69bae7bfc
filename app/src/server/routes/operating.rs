//! The routes about the whole database: how projections and releases stand, and controlling a
//! release.

use std::num::NonZeroU32;
use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::response::Response;
use roomlog_core::{Refusal, Time, check_name};
use roomlog_snapshotter::{Gate, GateOptions, Release, ReleaseState, Releases, Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::named_list::named_list;
use crate::server::extract::{JsonBody, NameInPath, NoParams, Params, WholeDatabase};
use crate::server::problem::Problem;
use crate::server::state::ServerState;

pub(super) async fn projections(
    State(server): State<Arc<ServerState>>,
    _: WholeDatabase,
    _: Params<NoParams>,
) -> Result<Response, Problem> {
    // Someone who watches the lag expects it to fall.
    server.wake();
    let statuses = server.projections.status().await?;
    Ok(named_list("projections", statuses))
}

/// Which parked rooms to try again.
#[derive(Deserialize, JsonSchema)]
pub(super) struct RetryQuery {
    /// Only this one.
    room: Option<String>,
}

/// What a retry did.
#[derive(Serialize, JsonSchema)]
pub(super) struct Retried {
    /// The parked rooms that are due now.
    rooms: u64,
}

pub(super) async fn retry(
    State(server): State<Arc<ServerState>>,
    _: WholeDatabase,
    Path(NameInPath { name }): Path<NameInPath>,
    Params(RetryQuery { room }): Params<RetryQuery>,
) -> Result<Json<Retried>, Problem> {
    let rooms = server.projections.retry(&name, room.as_deref()).await?;
    server.wake();
    server.store().feed().wake_workers();
    Ok(Json(Retried { rooms }))
}

pub(super) async fn releases(
    State(server): State<Arc<ServerState>>,
    _: WholeDatabase,
    _: Params<NoParams>,
) -> Result<Response, Problem> {
    server.wake();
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
    /// Every room, however long it has been idle.
    all: Option<bool>,
    /// Only rooms whose last record is no older than this: `30d` unless another scope is given.
    active_within: Option<String>,
    /// Or no earlier than this.
    active_since: Option<Time>,
    /// Pass when no room is in scope.
    allow_empty: Option<bool>,
    /// Only rooms of this cartridge.
    cartridge: Option<String>,
    /// A room is ready if loading it folds at most this many events: 1,000 unless given.
    max_tail: Option<u64>,
    /// The least share that must be ready, in percent: 100 unless given.
    #[schemars(range(min = 0, max = 100))]
    min_ready: Option<f64>,
}

impl GateQuery {
    fn active_since(&self, now: Time) -> Result<Option<Time>, Refusal> {
        let all = self.all == Some(true);
        match (all, &self.active_within, self.active_since) {
            (true, None, None) => Ok(None),
            (false, None, None) => Ok(Some(now - Scope::DEFAULT_ACTIVE_WITHIN)),
            (false, None, since) => Ok(since),
            (false, Some(within), None) => match humantime::parse_duration(within) {
                Ok(within) => Ok(Some(now - within)),
                Err(_) => Err(Refusal::invalid(
                    "`active_within` must be a duration, such as 30d",
                )),
            },
            _ => Err(Refusal::invalid(
                "give only one of `all`, `active_within` and `active_since`",
            )),
        }
    }
}

pub(super) async fn gate(
    State(server): State<Arc<ServerState>>,
    _: WholeDatabase,
    Params(query): Params<GateQuery>,
) -> Result<Json<Gate>, Problem> {
    let defaults = GateOptions::default();
    let options = GateOptions {
        scope: Scope {
            active_since: query.active_since(server.store().now())?,
            cartridge: query.cartridge,
        },
        max_tail: query.max_tail.unwrap_or(defaults.max_tail),
        min_ready: query.min_ready.unwrap_or(defaults.min_ready),
        allow_empty: query.allow_empty == Some(true),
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
    set_state(&server, &path, ReleaseState::Paused).await
}

pub(super) async fn resume(
    State(server): State<Arc<ServerState>>,
    path: ReleaseInPath,
) -> Result<Json<Release>, Problem> {
    let release = set_state(&server, &path, ReleaseState::Running).await?;
    server.wake();
    Ok(release)
}

pub(super) async fn cancel(
    State(server): State<Arc<ServerState>>,
    path: ReleaseInPath,
) -> Result<Json<Release>, Problem> {
    set_state(&server, &path, ReleaseState::Cancelled).await
}

async fn set_state(
    server: &ServerState,
    path: &ReleaseInPath,
    state: ReleaseState,
) -> Result<Json<Release>, Problem> {
    let releases = Releases::of(&server.snapshots);
    Ok(Json(releases.set_state(&path.release, state).await?))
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
