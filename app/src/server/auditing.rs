//! The routes that search, explain and verify history. They read the store, and wake no room.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use roomlog_audit::history::{self, Search};
use roomlog_audit::proof::{self, VerifyOptions};
use roomlog_core::At;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::{Asked, Nothing};
use super::problem::Problem;
use super::routes::Room;
use super::{Identity, Server};

pub(super) type Answer = Result<Response, Problem>;

pub(super) fn answer(value: impl Serialize) -> Answer {
    Ok(Json(value).into_response())
}

/// A list inside an object, which can gain fields without breaking clients.
pub(super) fn list(name: &str, items: impl Serialize) -> Answer {
    answer(BTreeMap::from([(name, items)]))
}

/// One place in a room's history.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Position {
    /// On any branch. Required.
    at: At,
}

/// Two places in a room's history.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Between {
    /// On any branch. Required.
    from: At,
    /// On any branch. Required.
    to: At,
}

/// What to verify.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Extent {
    /// Only this room.
    room: Option<String>,
}

pub(super) async fn search(
    State(server): State<Server>,
    Extension(identity): Extension<Identity>,
    Asked(mut search): Asked<Search>,
) -> Answer {
    search.room = identity.confine(search.room)?;
    // No index knows payloads, so such a search may read every record.
    let _turn = if search.field.is_some() {
        Some(server.heavy_turn().await)
    } else {
        None
    };
    answer(history::search(server.store(), server.cartridges(), &search).await?)
}

pub(super) async fn branches(
    State(server): State<Server>,
    Extension(Room(room)): Extension<Room>,
    _: Asked<Nothing>,
) -> Answer {
    list("branches", history::branches(server.store(), &room).await?)
}

pub(super) async fn explain(
    State(server): State<Server>,
    Extension(Room(room)): Extension<Room>,
    Asked(Position { at }): Asked<Position>,
) -> Answer {
    let _turn = server.heavy_turn().await;
    answer(history::explain(server.store(), server.cartridges(), &room, at).await?)
}

pub(super) async fn state(
    State(server): State<Server>,
    Extension(Room(room)): Extension<Room>,
    Asked(Position { at }): Asked<Position>,
) -> Answer {
    let _turn = server.heavy_turn().await;
    answer(history::state(server.store(), server.cartridges(), &room, at).await?)
}

pub(super) async fn diff(
    State(server): State<Server>,
    Extension(Room(room)): Extension<Room>,
    Asked(Between { from, to }): Asked<Between>,
) -> Answer {
    let _turn = server.heavy_turn().await;
    list(
        "changes",
        history::diff(server.store(), server.cartridges(), &room, from, to).await?,
    )
}

pub(super) async fn verify(
    State(server): State<Server>,
    Extension(identity): Extension<Identity>,
    Asked(Extent { room }): Asked<Extent>,
) -> Answer {
    let options = VerifyOptions {
        room: identity.confine(room)?,
        ..Default::default()
    };
    let _turn = server.heavy_turn().await;
    answer(proof::verify(server.store(), &options, &|_| {}).await?)
}
