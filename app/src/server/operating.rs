//! The routes about the whole database: how projections and releases stand, and steering a release.

use std::num::NonZeroU32;
use std::time::Duration;

use axum::extract::{FromRequestParts, Path, State};
use axum::http::request::Parts;
use roomlog_core::{Refusal, Time};
use roomlog_snapshotter::{GateOptions, ReleaseState, Scope};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Server;
use super::auditing::{Answer, answer, list};
use super::extract::{Asked, Body, Nothing, WholeDatabase};
use super::problem::Problem;

pub(super) async fn projections(
    State(server): State<Server>,
    _: WholeDatabase,
    _: Asked<Nothing>,
) -> Answer {
    list("projections", server.projections().status().await?)
}

pub(super) async fn releases(
    State(server): State<Server>,
    _: WholeDatabase,
    _: Asked<Nothing>,
) -> Answer {
    let (snapshots, mut all) = (&server.0.snapshots, Vec::new());
    for release in roomlog_snapshotter::Releases::of(&snapshots).all().await? {
        all.push(
            roomlog_snapshotter::Releases::of(&snapshots)
                .status(&release.name)
                .await?,
        );
    }
    all.sort_by_key(|status| !status.release.state.is_open());
    list("releases", all)
}

/// What the gate asks for.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Readiness {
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
    State(server): State<Server>,
    _: WholeDatabase,
    Asked(asked): Asked<Readiness>,
) -> Answer {
    let usual = GateOptions::default();
    let options = GateOptions {
        scope: Scope {
            active_since: asked.active_since,
            cartridge: asked.cartridge,
        },
        max_tail: asked.max_tail.unwrap_or(usual.max_tail),
        min_ready: asked.min_ready.unwrap_or(usual.min_ready),
        ..usual
    };
    if !(0.0..=100.0).contains(&options.min_ready) {
        return Err(Refusal::invalid("`min_ready` must be from 0 to 100").into());
    }
    let _turn = server.heavy_turn().await;
    answer(roomlog_snapshotter::gate(&server.0.snapshots, &options, &|_| {}).await?)
}

/// The release in a request's path, which the caller may steer.
#[derive(Deserialize)]
pub(super) struct Steered {
    release: String,
}

impl FromRequestParts<Server> for Steered {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, Problem> {
        WholeDatabase::from_request_parts(parts, server).await?;
        Asked::<Nothing>::from_request_parts(parts, server).await?;
        let Path(steered) = Path::<Self>::from_request_parts(parts, server)
            .await
            .map_err(|invalid| Refusal::invalid(invalid.body_text()))?;
        roomlog_core::check_name("release name", &steered.release)?;
        Ok(steered)
    }
}

pub(super) async fn pause(State(server): State<Server>, Steered { release }: Steered) -> Answer {
    answer(
        roomlog_snapshotter::Releases::of(&server.0.snapshots)
            .set_state(&release, ReleaseState::Paused)
            .await?,
    )
}

pub(super) async fn resume(State(server): State<Server>, Steered { release }: Steered) -> Answer {
    let resumed = roomlog_snapshotter::Releases::of(&server.0.snapshots)
        .set_state(&release, ReleaseState::Running)
        .await?;
    server.wake_for(Duration::ZERO);
    answer(resumed)
}

pub(super) async fn cancel(State(server): State<Server>, Steered { release }: Steered) -> Answer {
    answer(
        roomlog_snapshotter::Releases::of(&server.0.snapshots)
            .set_state(&release, ReleaseState::Cancelled)
            .await?,
    )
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
    State(server): State<Server>,
    Steered { release }: Steered,
    Body(Throttle { rate }): Body<Throttle>,
) -> Answer {
    answer(
        roomlog_snapshotter::Releases::of(&server.0.snapshots)
            .throttle(&release, rate)
            .await?,
    )
}
