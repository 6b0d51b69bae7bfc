//! The part of the table of routes that is for those who play.

use std::collections::BTreeMap;

use roomlog_room_host::Preview;
use serde_json::Value;

use super::idempotency::IDEMPOTENCY_KEY;
use super::{guests, lobby, lookups, review, rooms, timeline};
use crate::server::auth::identity::Access;
use crate::server::fairness::queues::Work;
use crate::server::live::greeting::Greeting;
use crate::server::lobby::index::{EnteredRoom, OpenRooms};
use crate::server::route::{HOST_FAILURES, Route};
use crate::server::{live, protocol};

pub(super) const ANYONE_WHO_PLAYS: &[Access] = &[Access::Visitor, Access::Player, Access::Gm];
const GM: &[Access] = &[Access::Gm];

pub(super) fn playing() -> Vec<Route> {
    vec![
        Route::put("/v1/rooms/{room}", rooms::create)
            .summary("Create a room; repeating it is harmless")
            .open_to(GM)
            .takes::<rooms::NewRoom>()
            .gives::<rooms::NewRoom>()
            .fails_with(&[409, 422]),
        Route::post("/v1/rooms/{room}/commands", rooms::command)
            .summary("Run a command; answered once it is durable")
            .open_to(ANYONE_WHO_PLAYS)
            .required_header(
                IDEMPOTENCY_KEY,
                "The command's id, quoted or bare; unique in the room",
            )
            .takes::<rooms::Command>()
            .gives::<rooms::Stored>()
            .fails_with(HOST_FAILURES),
        Route::get("/v1/rooms/{room}/view", rooms::view)
            .summary("What the caller sees")
            .open_to(ANYONE_WHO_PLAYS)
            .gives::<protocol::View>()
            .fails_with(HOST_FAILURES),
        Route::get("/v1/rooms/{room}/lookups/{name}", lookups::in_room)
            .summary("The answer to one of the game's lookups, which says what parameters it takes")
            .open_to(ANYONE_WHO_PLAYS)
            .queued_as(Work::Lookup)
            .query::<BTreeMap<String, String>>()
            .gives::<Value>()
            .fails_with(&[404, 409, 422, 500]),
        Route::get("/v1/lookups/{name}", lookups::public)
            .summary("The answer to one of the game's public lookups")
            .open_to(ANYONE_WHO_PLAYS)
            .queued_as(Work::Lookup)
            .query::<BTreeMap<String, String>>()
            .gives::<Value>()
            .fails_with(&[404, 409, 422, 500]),
        Route::get("/v1/rooms/{room}/review", review::steps)
            .summary("A page of the room's past, if its rules allow")
            .open_to(ANYONE_WHO_PLAYS)
            .queued_as(Work::Review)
            .query::<review::ReviewQuery>()
            .gives::<review::ReviewPage>()
            .fails_with(HOST_FAILURES),
        Route::get("/v1/rooms/{room}/timeline", timeline::commits)
            .summary("The branches, and the commits up to a position, as the caller would have seen them")
            .open_to(GM)
            .queued_as(Work::Review)
            .query::<timeline::TimelineQuery>()
            .gives::<timeline::Timeline>()
            .fails_with(&[404, 422, 500]),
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
            .open_to(ANYONE_WHO_PLAYS)
            .query::<Greeting>()
            .takes_web_socket("The WebSocket is open. What is wrong with the room is told in a message"),
    ]
}

pub(super) fn lobby() -> Vec<Route> {
    const COMMAND_ID: &str = "The command's id, quoted or bare; a retry sends the same";
    vec![
        Route::post("/v1/guests", guests::issue)
            .summary("A new guest's token, or with a guest's token, a fresh one for the same guest")
            .public()
            .gives::<guests::Guest>()
            .fails_with(&[401, 403, 404, 429]),
        Route::get("/v1/lobbies/{cartridge}/rooms", lobby::open_rooms)
            .summary("A page of the rooms that anyone may join")
            .open_to(ANYONE_WHO_PLAYS)
            .queued_as(Work::Query)
            .query::<lobby::OpenRoomsQuery>()
            .gives::<OpenRooms>()
            .fails_with(&[404, 409, 422]),
        Route::get("/v1/lobbies/{cartridge}/mine", lobby::own_rooms)
            .summary("The last hundred rooms that the caller created or joined")
            .open_to(ANYONE_WHO_PLAYS)
            .queued_as(Work::Query)
            .lists::<EnteredRoom>("rooms")
            .fails_with(&[404, 422]),
        Route::post("/v1/lobbies/{cartridge}/rooms", lobby::create)
            .summary("Create a room with its first command")
            .open_to(ANYONE_WHO_PLAYS)
            .queued_as(Work::Lobby)
            .required_header(IDEMPOTENCY_KEY, COMMAND_ID)
            .takes::<rooms::Command>()
            .gives::<lobby::Entered>()
            .fails_with(HOST_FAILURES),
        Route::post("/v1/lobbies/{cartridge}/match", lobby::find_seat)
            .summary("Join the open room that has waited longest")
            .open_to(ANYONE_WHO_PLAYS)
            .queued_as(Work::Lobby)
            .required_header(IDEMPOTENCY_KEY, COMMAND_ID)
            .takes::<lobby::MatchRequest>()
            .gives::<lobby::Entered>()
            .fails_with(HOST_FAILURES),
        Route::post("/v1/rooms/{room}/join", lobby::join)
            .summary("Join a room that is listed, or with an invitation")
            .open_to(ANYONE_WHO_PLAYS)
            .required_header(IDEMPOTENCY_KEY, COMMAND_ID)
            .takes::<lobby::Join>()
            .gives::<lobby::Entered>()
            .fails_with(HOST_FAILURES),
        Route::post("/v1/rooms/{room}/invitations", lobby::invite)
            .summary("Make an invitation to the room")
            .open_to(ANYONE_WHO_PLAYS)
            .takes::<lobby::Invite>()
            .gives::<lobby::Invitation>()
            .fails_with(HOST_FAILURES),
    ]
}
