//! The one table of routes. The router, the access rules and the OpenAPI document are all made from it.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, middleware};
use roomlog_audit::{history, proof};
use roomlog_core::Code;
use roomlog_core::{Change, Refusal};
use roomlog_snapshotter::{Release, ReleaseStatus};
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::Value;

use super::access::{Access, Gate};
use super::guard::{Guard, guard};
use super::idempotency::IDEMPOTENCY_KEY;
use super::problem::Problem;
use super::route::{Answer, EVENT_STREAM, Route};
use super::turns::Work;
use super::{
    Server, auditing, event_source, listing, live, lookups, openapi, operating, pages, protocol,
    reading, rooms, streams,
};

const TABLE: &[Access] = &[Access::Player, Access::Gm];
const GM: &[Access] = &[Access::Gm];
const AUDIT: &[Access] = &[Access::Auditor, Access::Operator];
const OPERATOR: &[Access] = &[Access::Operator];

/// How a request that a loaded room answers can fail.
const HOSTED: &[u16] = &[307, 404, 409, 422, 500];

/// How one that reads a room's records can.
const STORED: &[u16] = &[404, 422, 500];

pub(super) fn all() -> Vec<Route> {
    [playing(), reading(), auditing(), operating(), public()]
        .into_iter()
        .flatten()
        .collect()
}

fn playing() -> Vec<Route> {
    vec![
        Route::new(Method::PUT, "/v1/rooms/{room}", rooms::create)
            .summary("Create a room; repeating it is harmless")
            .open_to(GM)
            .takes::<rooms::NewRoom>()
            .gives::<rooms::NewRoom>()
            .fails_with(&[409, 422]),
        Route::new(Method::POST, "/v1/rooms/{room}/commands", rooms::command)
            .summary("Run a command; answered once it is durable")
            .open_to(TABLE)
            .needs_header(
                IDEMPOTENCY_KEY,
                "The command's id, quoted or bare; unique in the room",
            )
            .takes::<rooms::Command>()
            .gives::<rooms::Stored>()
            .fails_with(HOSTED),
        Route::new(Method::GET, "/v1/rooms/{room}/view", rooms::view)
            .summary("What the caller sees")
            .open_to(TABLE)
            .gives::<protocol::View>()
            .fails_with(HOSTED),
        Route::new(
            Method::GET,
            "/v1/rooms/{room}/lookups/{name}",
            lookups::answer,
        )
        .summary("The answer to one of the game's lookups, which says what parameters it takes")
        .open_to(TABLE)
        .queued_as(Work::Lookup)
        .query::<BTreeMap<String, String>>()
        .gives::<Value>()
        .fails_with(&[404, 409, 422, 500]),
        Route::new(Method::POST, "/v1/rooms/{room}/checkouts", rooms::prepare)
            .summary("Build a checkout candidate while play goes on")
            .open_to(GM)
            .takes::<protocol::Checkout>()
            .gives::<roomlog_room_host::Preview>()
            .fails_with(HOSTED),
        Route::new(
            Method::POST,
            "/v1/rooms/{room}/checkouts/{candidate}/commit",
            rooms::confirm,
        )
        .summary("Commit a candidate")
        .open_to(GM)
        .gives::<rooms::Stored>()
        .fails_with(HOSTED),
        Route::new(Method::GET, "/v1/rooms/{room}/live", live::upgrade)
            .summary("A WebSocket of ClientMessage and ServerMessage")
            .open_to(TABLE)
            .needs_header("Connection", "`Upgrade`")
            .needs_header("Upgrade", "`websocket`")
            .needs_header("Sec-WebSocket-Version", "`13`")
            .needs_header("Sec-WebSocket-Key", "As RFC 6455 says")
            .query::<live::Greeting>()
            .answers(
                101,
                Answer::Empty(
                    "The WebSocket is open. What is wrong with the room is told in a message",
                ),
            ),
    ]
}

fn reading() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/v1/rooms/{room}/events", streams::events)
            .summary("History lines as server-sent events: stored, then live")
            .open_to(AUDIT)
            .heeds_header(
                streams::LAST_EVENT_ID,
                "The id of the last event that the caller has",
            )
            .query::<streams::Resume>()
            .answers(
                200,
                Answer::Text(
                    EVENT_STREAM,
                    "A history line in each event, until a `problem` event",
                ),
            )
            .answers(
                204,
                Answer::Empty("An `EventSource` is to stop reconnecting"),
            )
            .fails_with(&[404, 500]),
        Route::new(
            Method::POST,
            "/v1/rooms/{room}/events/sign-in",
            event_source::sign_in,
        )
        .summary("Sign a browser's EventSource in to this room's events")
        .open_to(AUDIT)
        .answers(204, Answer::Empty("The cookie is set")),
        // It takes its own turns: one to wait, and then one to read.
        Route::new(Method::GET, "/v1/projections/{name}", reading::rows)
            .summary("A page of a read model's rows")
            .open_to(AUDIT)
            .query::<reading::RowsQuery>()
            .gives::<reading::Page>()
            .fails_with(&[404, 409, 500]),
    ]
}

fn auditing() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/v1/rooms", listing::rooms)
            .summary("A page of rooms, archived ones too")
            .open_to(AUDIT)
            .queued_as(Work::Query)
            .query::<listing::Wanted>()
            .gives::<listing::Rooms>()
            .fails_with(&[404]),
        Route::new(Method::GET, "/v1/rooms/{room}/branches", auditing::branches)
            .summary("A room's branches")
            .open_to(AUDIT)
            .queued_as(Work::Query)
            .lists::<history::BranchInfo>("branches")
            .fails_with(STORED),
        Route::new(Method::GET, "/v1/rooms/{room}/explain", auditing::explain)
            .summary("An event's causes, commit and effect")
            .open_to(AUDIT)
            .queued_as(Work::Replay)
            .query::<auditing::Position>()
            .gives::<history::Explanation>()
            .fails_with(STORED),
        Route::new(Method::GET, "/v1/rooms/{room}/state", auditing::state)
            .summary("The whole state at a position, in the cartridge's own shape")
            .open_to(AUDIT)
            .queued_as(Work::Replay)
            .query::<auditing::Position>()
            .gives::<Value>()
            .fails_with(STORED),
        Route::new(Method::GET, "/v1/rooms/{room}/diff", auditing::diff)
            .summary("What differs between two positions")
            .open_to(AUDIT)
            .queued_as(Work::Replay)
            .query::<auditing::Between>()
            .lists::<Change>("changes")
            .fails_with(STORED),
        Route::new(Method::GET, "/v1/history", auditing::search)
            .summary("A page of the events that match")
            .open_to(AUDIT)
            .queued_as(Work::Search)
            .query::<history::Search>()
            .gives::<history::Matches>()
            .fails_with(STORED),
        Route::new(Method::GET, "/v1/verify", auditing::verify)
            .summary("Check that journals are unaltered")
            .open_to(AUDIT)
            .queued_as(Work::Replay)
            .query::<auditing::Extent>()
            .gives::<proof::Verification>()
            .fails_with(&[404]),
    ]
}

fn operating() -> Vec<Route> {
    let steering = |route: Route| {
        route
            .open_to(OPERATOR)
            .gives::<Release>()
            .fails_with(&[404])
    };
    vec![
        Route::new(Method::GET, "/v1/projections", operating::projections)
            .summary("Each projection's lag and parked rooms")
            .open_to(AUDIT)
            .queued_as(Work::Search)
            .lists::<roomlog_projections::Status>("projections"),
        Route::new(Method::GET, "/v1/releases", operating::releases)
            .summary("Each release's progress by partition")
            .open_to(AUDIT)
            .queued_as(Work::Search)
            .lists::<ReleaseStatus>("releases"),
        Route::new(Method::GET, "/v1/gate", operating::gate)
            .summary("Whether this binary may take over")
            .open_to(AUDIT)
            .queued_as(Work::Replay)
            .query::<operating::Readiness>()
            .gives::<roomlog_snapshotter::Gate>()
            .fails_with(&[422]),
        steering(Route::new(
            Method::POST,
            "/v1/releases/{release}/pause",
            operating::pause,
        ))
        .summary("Pause a release"),
        steering(Route::new(
            Method::POST,
            "/v1/releases/{release}/resume",
            operating::resume,
        ))
        .summary("Resume a release"),
        steering(Route::new(
            Method::POST,
            "/v1/releases/{release}/throttle",
            operating::throttle,
        ))
        .summary("Change a release's rate")
        .takes::<operating::Throttle>(),
        steering(Route::new(
            Method::POST,
            "/v1/releases/{release}/cancel",
            operating::cancel,
        ))
        .summary("End a release"),
    ]
}

fn public() -> Vec<Route> {
    const ASSET_TYPES: &[&str] = &[
        "text/html",
        "text/css",
        "text/javascript",
        "image/svg+xml",
        "text/plain",
    ];
    vec![
        Route::new(Method::GET, "/console", pages::console)
            .summary("The console's page")
            .public()
            .answers(200, Answer::Text(&["text/html"], "The page")),
        Route::new(Method::GET, "/assets/{file}", pages::asset)
            .summary("A page's script, style or picture")
            .public()
            .answers(200, Answer::Text(ASSET_TYPES, "The file"))
            .fails_with(&[404]),
        Route::new(Method::GET, "/healthz", health)
            .summary("Whether this host is serving; never asks the database")
            .public()
            .gives::<Health>()
            .answers(503, Answer::Json(SchemaGenerator::subschema_for::<Health>)),
        Route::new(Method::GET, "/metrics", metrics)
            .summary("Prometheus metrics; never asks the database")
            .public()
            .answers(
                200,
                Answer::Text(&["text/plain"], "Prometheus's text format"),
            ),
        Route::new(Method::GET, "/openapi.json", openapi::document)
            .summary("This document")
            .public()
            .gives::<BTreeMap<String, Value>>(),
    ]
}

pub(super) fn router(server: &Server, gate: &Arc<Gate>) -> Router {
    let mut router = Router::new();
    for route in all() {
        let is_event_stream = route.is_event_stream();
        let mut handler = route.handler;
        if let Some(allowed) = route.allowed {
            let state = Guard {
                server: server.clone(),
                gate: gate.clone(),
                allowed,
                work: route.work,
                takes_body: route.body.is_some(),
                is_event_stream,
            };
            handler = handler.route_layer(middleware::from_fn_with_state(state, guard));
        }
        router = router.route(route.path, handler);
    }
    router
        .method_not_allowed_fallback(async || {
            Problem::from(Refusal::new(
                Code::MethodNotAllowed,
                "this route takes another method",
            ))
        })
        // The guard reads bodies, within limits of its own.
        .layer(DefaultBodyLimit::disable())
        .with_state(server.clone())
}

/// The answer for a path that is no route. It is not in the router, so that yours can be merged with it.
pub(crate) async fn not_found() -> Response {
    Problem::from(Refusal::new(
        Code::NotFound,
        "there is no such route; /openapi.json lists them",
    ))
    .into_response()
}

/// The room in a request's path, which the caller's token allows.
#[derive(Clone)]
pub(super) struct Room(pub String);

/// Whether a host is serving.
#[derive(serde::Serialize, serde::Deserialize, JsonSchema)]
pub(super) struct Health {
    /// False once it has begun to shut down.
    pub serving: bool,
    /// The address that it publishes.
    pub address: String,
}

async fn health(State(server): State<Server>) -> (StatusCode, Json<Health>) {
    let health = Health {
        serving: !server.host().is_draining(),
        address: server.0.options.advertise.clone(),
    };
    (
        if health.serving {
            StatusCode::OK
        } else {
            StatusCode::SERVICE_UNAVAILABLE
        },
        Json(health),
    )
}

async fn metrics(State(server): State<Server>) -> impl IntoResponse {
    let text = prometheus::TextEncoder::new().encode_to_string(&server.host().metrics().gather());
    (
        [(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)],
        text.unwrap_or_default(),
    )
}
