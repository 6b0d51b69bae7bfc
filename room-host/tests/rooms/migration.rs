//! Rooms of earlier rules.

use roomlog_core::Error;
use roomlog_room_host::machine::{Liveness, Operation, Request};
use roomlog_room_host::testing::{Client, TestRoom};

use crate::arena::{NextArena, set};
use crate::support::*;

fn upgraded(old: Room) -> TestRoom<NextArena> {
    let mut room = TestRoom::default();
    room.rig.journal = old
        .rig
        .journal
        .read_by(roomlog_sdk::cartridge::<NextArena>().unwrap());
    room
}

/// A room that has loaded, with a client that waits for it to be migrated.
fn migrating(old: Room) -> (TestRoom<NextArena>, Client) {
    let mut room = upgraded(old);
    room.rig.paused = true;
    let client = room.connect(&ann());
    room.rig.finish_one();
    (room, client)
}

#[test]
fn a_room_is_migrated_once_and_before_anyone_sees_it() {
    let (mut room, client) = migrating(skirmish());
    room.advance(seconds(5));
    assert!(room.frames(client).is_empty());
    room.rig.resume();
    assert_eq!(room.view(client)["hp"]["orc"], 80);
    room.crash_and_reload();
    assert_eq!(room.state().fighters.get("orc"), Some(&80));
}

#[test]
fn a_checkout_across_a_major_shows_and_stores_its_migration() {
    let mut room = upgraded(skirmish().and([set("orc", 5)]));
    let preview = room.preview("1@2");
    assert_eq!(preview.migration, ["Set", "Set"]);
    assert_eq!(preview.diff[0].value.as_ref().unwrap().get(), "80");
    assert_eq!(room.result_of(confirm(&preview)), "2@4");
    room.assert_memory_equals_replay();
    room.crash_and_reload();
    assert_eq!(room.state().fighters.get("orc"), Some(&80));
}

#[test]
fn an_outage_during_a_migration_is_not_permanent() {
    let (mut room, client) = migrating(skirmish());
    room.fail(outage());
    assert_eq!(room.answer(client.0), "HydrationAbandoned");
    room.rig.resume();
    room.advance(room.rig.options.hydration_absorption);
    assert_eq!(
        (room.result_of(Request::Read).as_str(), room.at()),
        ("ok", at("1@4"))
    );
}

#[test]
fn an_unknown_outcome_of_a_migration_is_settled_by_reloading() {
    let (mut room, client) = migrating(skirmish());
    room.fail(Error::OutcomeUnknown("the connection broke".into()));
    room.rig.resume();
    assert_eq!(room.view(client)["hp"]["orc"], 80);
}

#[test]
fn a_room_that_cannot_be_migrated_is_given_up() {
    let (room, client) = migrating(Room::given([set("fossil", 1)]));
    assert_eq!(
        (room.answer(client.0).as_str(), room.liveness()),
        ("RoomUnreadable", (Liveness::Abandoned, "permanent"))
    );
    assert!(matches!(
        &room.rig.pending[0],
        (_, Operation::Unload { explored, snapshot: None, .. }) if explored.is_empty()
    ));
}
