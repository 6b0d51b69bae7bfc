//! The one table of routes. The router, the access rules and the OpenAPI document are all made from
//! it.
//!
//! To add a route, write its handler in a file of this folder and give it an entry here, or in
//! [`for_players`].

mod auditing;
mod caller;
#[cfg(feature = "documents")]
mod documents;
mod evidence;
mod expelling;
mod for_players;
#[cfg(feature = "fuzzing")]
pub(super) mod fuzzing;
mod guests;
mod idempotency;
mod listing;
mod lobby;
mod lookups;
mod monitoring;
mod named_list;
mod operating;
pub(crate) mod pages;
mod reading;
mod review;
mod rooms;
mod streams;
mod timeline;
mod walk;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{Uri, header};
use axum::response::IntoResponse;
use roomlog_audit::{history, proof};
use roomlog_core::Change;
use roomlog_event_store::{Diagnostic, RecordedErasure};
use roomlog_projections::{RankQuery, Status};
use roomlog_snapshotter::{Gate, Release, ReleaseStatus};
use schemars::SchemaGenerator;
use serde_json::Value;

use super::auth::identity::Access;
use super::fairness::queues::Work;
use super::health::Health;
use super::openapi;
use super::route::{Answer, EVENT_STREAM, HOST_FAILURES, Route};
use super::state::ServerState;

const AUDITOR_OR_OPERATOR: &[Access] = &[Access::Auditor, Access::Operator];
const ANYONE: &[Access] = &[
    Access::Visitor,
    Access::Player,
    Access::Gm,
    Access::Auditor,
    Access::Operator,
];
const OPERATOR: &[Access] = &[Access::Operator];

/// How a request that reads a room's records can fail.
const JOURNAL_FAILURES: &[u16] = &[404, 422, 500];

pub(super) fn all() -> Vec<Route> {
    let mut routes = for_players::playing();
    routes.extend(for_players::lobby());
    #[cfg(feature = "documents")]
    routes.extend(documents::routes());
    routes.extend(reading());
    routes.extend(auditing());
    routes.extend(evidence());
    routes.extend(operating());
    routes.extend(public());
    routes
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
        Route::get("/v1/history.csv", auditing::search_as_csv)
            .summary("The same as CSV. The header `Roomlog-Next` has the next page's `after`")
            .open_to(AUDITOR_OR_OPERATOR)
            .query::<history::Search>()
            .answers(200, Answer::Text(&["text/csv"], "The events"))
            .fails_with(JOURNAL_FAILURES),
        Route::get("/v1/rooms/{room}/commit", auditing::commit)
            .summary("The commit that holds an event, and where its neighbours end")
            .open_to(AUDITOR_OR_OPERATOR)
            .queued_as(Work::Query)
            .query::<auditing::PositionQuery>()
            .gives::<history::CommitStep>()
            .fails_with(JOURNAL_FAILURES),
        Route::get("/v1/rooms/{room}/record", auditing::record)
            .summary("What is stored at a journal position")
            .open_to(AUDITOR_OR_OPERATOR)
            .queued_as(Work::Query)
            .query::<auditing::RecordQuery>()
            .gives::<history::StoredRecord>()
            .fails_with(&[404]),
    ]
}

fn evidence() -> Vec<Route> {
    vec![
        Route::get("/v1/erasures", evidence::erasures)
            .summary("Every erasure, the latest first")
            .open_to(AUDITOR_OR_OPERATOR)
            .queued_as(Work::Query)
            .lists::<RecordedErasure>("erasures"),
        Route::get("/v1/deletions", evidence::deletions)
            .summary("A page of the rooms that were deleted")
            .open_to(AUDITOR_OR_OPERATOR)
            .queued_as(Work::Search)
            .query::<evidence::DeletionsQuery>()
            .gives::<evidence::Deletions>(),
        Route::post("/v1/verify", evidence::verify_against_anchor)
            .summary("Hold journals to an anchor")
            .open_to(AUDITOR_OR_OPERATOR)
            .queued_as(Work::Replay)
            .query::<evidence::VerifyQuery>()
            .takes::<evidence::AnchorUpload>()
            .gives::<proof::Verification>()
            .fails_with(&[404]),
        Route::get("/v1/verify", evidence::verify)
            .summary("Check that journals are unaltered")
            .open_to(AUDITOR_OR_OPERATOR)
            .queued_as(Work::Replay)
            .query::<evidence::VerifyQuery>()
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
        Route::post("/v1/projections/{name}/retry", operating::retry)
            .summary("Try a projection's parked rooms again now")
            .open_to(OPERATOR)
            .query::<operating::RetryQuery>()
            .gives::<operating::Retried>()
            .fails_with(&[404]),
        Route::get("/v1/rooms/{room}/diagnostics", listing::diagnostics)
            .summary("A room's latest transitions, loads and failures")
            .open_to(AUDITOR_OR_OPERATOR)
            .queued_as(Work::Query)
            .lists::<Diagnostic>("diagnostics")
            .fails_with(&[404]),
        Route::get("/v1/me", caller::me)
            .summary("Who the token is of")
            .open_to(ANYONE)
            .gives::<caller::SignedIn>(),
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
        Route::put("/v1/rooms/{room}/expelled/{actor}", expelling::expel)
            .summary("End an actor's connections to the room, and keep them out")
            .open_to(OPERATOR)
            .query::<expelling::ExpelQuery>()
            .answers(204, Answer::Empty("They are out"))
            .fails_with(HOST_FAILURES),
        Route::delete("/v1/rooms/{room}/expelled/{actor}", expelling::readmit)
            .summary("Let an actor back in")
            .open_to(OPERATOR)
            .answers(204, Answer::Empty("They may come back"))
            .fails_with(HOST_FAILURES),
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
