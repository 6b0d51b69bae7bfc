//! Stepping through a room's past, for those whom its rules allow.
//!
//! A step is a commit that changed what the caller is shown. So neither the steps nor the pages
//! count hidden events.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use roomlog_core::{Change, Code, Position, Refusal, Review, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::walk::{Walk, hide_cause};
use crate::server::auth::identity::Identity;
use crate::server::extract::{Params, RoomName};
use crate::server::problem::Problem;
use crate::server::state::ServerState;

/// Where to go on.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReviewQuery {
    /// The `next` of the page before.
    after: Option<Position>,
}

/// Some steps of the room's timeline, oldest first.
#[derive(Serialize, JsonSchema)]
pub(super) struct ReviewPage {
    /// What the steps are of.
    shows: Review,
    steps: Vec<Step>,
    /// What to pass as `after` for the next page; null after the last.
    next: Option<Position>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ReviewStep")]
struct Step {
    /// When it was stored.
    time: Time,
    /// A JSON Patch on the step before. The very first is on null.
    #[schemars(with = "Vec<Change>")]
    patch: Box<RawValue>,
}

pub(super) async fn steps(
    State(server): State<Arc<ServerState>>,
    Extension(RoomName(room)): Extension<RoomName>,
    Extension(identity): Extension<Identity>,
    Params(ReviewQuery { after }): Params<ReviewQuery>,
) -> Result<Json<ReviewPage>, Problem> {
    let caller = identity.caller();
    let (end, state) = server.host_for(&identity).state_for(&room, &caller).await?;
    let shows = state.review(&caller).map_err(hide_cause)?;
    if shows == Review::No {
        let message = "the rules do not let you review this room now";
        return Err(Refusal::new(Code::Forbidden, message).into());
    }

    let positions = server.positions(&room, &caller);
    let start = after.map_or(end.with_seq(0), |after| positions.open(&after, false));
    if start.branch != end.branch || start > end {
        return Err(Refusal::invalid("`after` is not on the room's timeline: start again").into());
    }

    let store = server.store();
    let head = store.head(&room).await?;
    let walk = Walk::begin(&server, &head, start, caller, shows).await?;
    let tree = store.journal().tree(&head).await?;
    let walk = walk.follow(store, &tree, end).await?;

    let stopped_at = end.with_seq(walk.state.seq());
    let next = walk.is_full().then(|| positions.seal(stopped_at, false));
    let steps = walk.steps.into_iter().map(|step| Step {
        time: step.time,
        patch: step.patch,
    });
    Ok(Json(ReviewPage {
        shows,
        steps: steps.collect(),
        next,
    }))
}
