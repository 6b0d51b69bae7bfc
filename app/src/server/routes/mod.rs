//! The one table of routes. The router, the access rules and the OpenAPI document are all made from
//! it.
//!
//! To add a route, write its handler in a file of this folder and give it an entry here.

mod auditing;
mod idempotency;
mod listing;
mod lookups;
mod monitoring;
mod named_list;
mod operating;
pub(crate) mod pages;
mod reading;
mod rooms;
mod streams;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{Uri, header};
use axum::response::IntoResponse;
use roomlog_audit::{history, proof};
use roomlog_core::Change;
use roomlog_projections::{RankQuery, Status};
use roomlog_room_host::Preview;
use roomlog_snapshotter::{Gate, Release, ReleaseStatus};
use schemars::SchemaGenerator;
use serde_json::Value;

use self::idempotency::IDEMPOTENCY_KEY;
use super::auth::identity::Access;
use super::fairness::queues::Work;
use super::health::Health;
use super::live::greeting::Greeting;
use super::route::{Answer, EVENT_STREAM, Route};
use super::state::ServerState;
use super::{live, openapi, protocol};

const PLAYER_OR_GM: &[Access] = &[Access::Player, Access::Gm];
const GM: &[Access] = &[Access::Gm];
const AUDITOR_OR_OPERATOR: &[Access] = &[Access::Auditor, Access::Operator];
const OPERATOR: &[Access] = &[Access::Operator];

/// How a request that a loaded room answers can fail.
const HOST_FAILURES: &[u16] = &[307, 404, 409, 422, 500];

/// How one that reads a room's records can.
const JOURNAL_FAILURES: &[u16] = &[404, 422, 500];

pub(super) fn all() -> Vec<Route> {
    let mut routes = playing();
    routes.extend(reading());
    routes.extend(auditing());
    routes.extend(operating());
    routes.extend(public());
    routes
}

fn playing() -> Vec<Route> {
    vec![
        Route::put("/v1/rooms/{room}", rooms::create)
            .summary("Create a room; repeating it is harmless")
            .open_to(GM)
            .takes::<rooms::NewRoom>()
            .gives::<rooms::NewRoom>()
            .fails_with(&[409, 422]),
        Route::post("/v1/rooms/{room}/commands", rooms::command)
            .summary("Run a command; answered once it is durable")
            .open_to(PLAYER_OR_GM)
            .required_header(
                IDEMPOTENCY_KEY,
                "The command's id, quoted or bare; unique in the room",
            )
            .takes::<rooms::Command>()
            .gives::<rooms::Stored>()
            .fails_with(HOST_FAILURES),
        Route::get("/v1/rooms/{room}/view", rooms::view)
            .summary("What the caller sees")
            .open_to(PLAYER_OR_GM)
            .gives::<protocol::View>()
            .fails_with(HOST_FAILURES),
        Route::get("/v1/rooms/{room}/lookups/{name}", lookups::answer)
            .summary("The answer to one of the game's lookups, which says what parameters it takes")
            .open_to(PLAYER_OR_GM)
            .queued_as(Work::Lookup)
            .query::<BTreeMap<String, String>>()
            .gives::<Value>()
            .fails_with(&[404, 409, 422, 500]),
        Route::post("/v1/rooms/{room}/checkouts", rooms::prepare_checkout)
            .summary("Build a checkout candidate while play goes on")
            .open_to(GM)
            .takes::<protocol::Checkout>()
            .gives::<Preview>()
            .fails_with(HOST_FAILURES),
        Route::post(
            "/v1/rooms/{room}/checkouts/{candidate}/commit",
            rooms::commit_checkout,
        )
        .summary("Commit a candidate")
        .open_to(GM)
        .gives::<rooms::Stored>()
        .fails_with(HOST_FAILURES),
        Route::get("/v1/rooms/{room}/live", live::upgrade)
            .summary("A WebSocket of ClientMessage and ServerMessage")
            .open_to(PLAYER_OR_GM)
            .required_header("Connection", "`Upgrade`")
            .required_header("Upgrade", "`websocket`")
            .required_header("Sec-WebSocket-Version", "`13`")
            .required_header("Sec-WebSocket-Key", "As RFC 6455 says")
            .query::<Greeting>()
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
        Route::get("/v1/rooms/{room}/events", streams::events)
            .summary("History lines as server-sent events: stored, then live")
            .open_to(AUDITOR_OR_OPERATOR)
            .optional_header(
                streams::LAST_EVENT_ID,
                "The id of the last event that the caller has",
            )
            .query::<streams::StreamQuery>()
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
        Route::post("/v1/rooms/{room}/events/sign-in", streams::sign_in)
            .summary("Sign a browser's EventSource in to this room's events")
            .open_to(AUDITOR_OR_OPERATOR)
            .answers(204, Answer::Empty("The cookie is set")),
        // Its handler queues twice: to wait, and then to read.
        Route::get("/v1/projections/{name}", reading::rows)
            .summary("A page of a read model's rows")
            .open_to(AUDITOR_OR_OPERATOR)
            .query::<reading::RowsQuery>()
            .gives::<reading::Page>()
            .fails_with(&[404, 409, 500]),
        Route::get("/v1/projections/{name}/rank", reading::rank)
            .summary("A row's rank in a read model across rooms")
            .open_to(AUDITOR_OR_OPERATOR)
            .queued_as(Work::Query)
            .query::<RankQuery>()
            .gives::<reading::Rank>()
            .fails_with(&[404]),
    ]
}

fn auditing() -> Vec<Route> {
    vec![
        Route::get("/v1/rooms", listing::rooms)
            .summary("A page of rooms, archived ones too")
            .open_to(AUDITOR_OR_OPERATOR)
            .queued_as(Work::Query)
            .query::<listing::RoomsQuery>()
            .gives::<listing::Rooms>()
            .fails_with(&[404]),
        Route::get("/v1/rooms/{room}/branches", auditing::branches)
            .summary("A room's branches")
            .open_to(AUDITOR_OR_OPERATOR)
            .queued_as(Work::Query)
            .lists::<history::BranchInfo>("branches")
            .fails_with(JOURNAL_FAILURES),
        Route::get("/v1/rooms/{room}/explain", auditing::explain)
            .summary("An event's causes, commit and effect")
            .open_to(AUDITOR_OR_OPERATOR)
            .queued_as(Work::Replay)
            .query::<auditing::PositionQuery>()
            .gives::<history::Explanation>()
            .fails_with(JOURNAL_FAILURES),
        Route::get("/v1/rooms/{room}/state", auditing::state)
            .summary("The whole state at a position, or one actor's view, in the cartridge's shape")
            .open_to(AUDITOR_OR_OPERATOR)
            .queued_as(Work::Replay)
            .query::<auditing::StateQuery>()
            .gives::<Value>()
            .fails_with(JOURNAL_FAILURES),
        Route::get("/v1/rooms/{room}/diff", auditing::diff)
            .summary("What differs between two positions")
            .open_to(AUDITOR_OR_OPERATOR)
            .queued_as(Work::Replay)
            .query::<auditing::DiffQuery>()
            .lists::<Change>("changes")
            .fails_with(JOURNAL_FAILURES),
        // Its handler chooses the queue, by what is searched for.
        Route::get("/v1/history", auditing::search)
            .summary("A page of the events that match")
            .open_to(AUDITOR_OR_OPERATOR)
            .query::<history::Search>()
            .gives::<history::Matches>()
            .fails_with(JOURNAL_FAILURES),
        Route::get("/v1/verify", auditing::verify)
            .summary("Check that journals are unaltered")
            .open_to(AUDITOR_OR_OPERATOR)
            .queued_as(Work::Replay)
            .query::<auditing::VerifyQuery>()
            .gives::<proof::Verification>()
            .fails_with(&[404]),
    ]
}

fn operating() -> Vec<Route> {
    vec![
        Route::get("/v1/projections", operating::projections)
            .summary("Each projection's lag and parked rooms")
            .open_to(AUDITOR_OR_OPERATOR)
            .queued_as(Work::Search)
            .lists::<Status>("projections"),
        Route::get("/v1/releases", operating::releases)
            .summary("Each release's progress by partition")
            .open_to(AUDITOR_OR_OPERATOR)
            .queued_as(Work::Search)
            .lists::<ReleaseStatus>("releases"),
        Route::get("/v1/gate", operating::gate)
            .summary("Whether this binary may take over")
            .open_to(AUDITOR_OR_OPERATOR)
            .queued_as(Work::Replay)
            .query::<operating::GateQuery>()
            .gives::<Gate>()
            .fails_with(&[422]),
        Route::post("/v1/releases/{release}/pause", operating::pause)
            .summary("Pause a release")
            .open_to(OPERATOR)
            .gives::<Release>()
            .fails_with(&[404]),
        Route::post("/v1/releases/{release}/resume", operating::resume)
            .summary("Resume a release")
            .open_to(OPERATOR)
            .gives::<Release>()
            .fails_with(&[404]),
        Route::post("/v1/releases/{release}/throttle", operating::throttle)
            .summary("Change a release's rate")
            .open_to(OPERATOR)
            .takes::<operating::Throttle>()
            .gives::<Release>()
            .fails_with(&[404]),
        Route::post("/v1/releases/{release}/cancel", operating::cancel)
            .summary("End a release")
            .open_to(OPERATOR)
            .gives::<Release>()
            .fails_with(&[404]),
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
        Route::get("/console", pages::console)
            .summary("The console's page")
            .public()
            .answers(200, Answer::Text(&["text/html"], "The page")),
        Route::get("/assets/{file}", pages::asset)
            .summary("A page's script, style or picture")
            .public()
            .answers(200, Answer::Text(ASSET_TYPES, "The file"))
            .fails_with(&[404]),
        Route::get("/healthz", monitoring::health)
            .summary("Whether this host is serving; never asks the database")
            .public()
            .gives::<Health>()
            .answers(503, Answer::Json(SchemaGenerator::subschema_for::<Health>)),
        Route::get("/metrics", monitoring::metrics)
            .summary("Prometheus metrics; never asks the database")
            .public()
            .answers(
                200,
                Answer::Text(&["text/plain"], "Prometheus's text format"),
            ),
        Route::get("/openapi.json", openapi_document)
            .summary("This document")
            .public()
            .gives::<BTreeMap<String, Value>>(),
    ]
}

/// The one handler that needs the table, and so is here.
async fn openapi_document(State(server): State<Arc<ServerState>>) -> impl IntoResponse {
    let document = server.openapi.get_or_init(|| {
        let advertised: Uri = server.options.advertise.parse().unwrap_or_default();
        let document = openapi::document(&all(), advertised.path());
        document.to_string().into()
    });
    let content_type = [(header::CONTENT_TYPE, "application/json")];
    (content_type, document.clone())
}
