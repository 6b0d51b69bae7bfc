//! The test kit's own checks can fail.

use roomlog_core::Caller;
use roomlog_room_host::testing::Twins;

use crate::arena::{Arena, Command, hit, set, spawn};
use crate::support::*;

fn whispered() -> Room {
    let (mut room, _) = watched();
    room.connect(&gm());
    room.when(
        &gm(),
        Command::Whisper {
            text: "the \"butler\"".into(),
        },
    )
    .accepted();
    room
}

#[test]
#[should_panic(expected = "gm received")]
fn never_received_tells_a_secret_that_was_kept_from_one_that_was_shown() {
    let mut room = whispered();
    room.assert_never_received("ann", "the \"butler\"");
    room.assert_never_received("gm", "the \"butler\"");
}

#[test]
#[should_panic(expected = "ann received")]
fn never_received_sees_a_refusal_that_nobody_waited_for() {
    let (mut room, _) = watched();
    room.send(&ann(), hit("ghost"));
    room.assert_never_received("ann", "no ghost");
}

#[test]
#[should_panic(expected = "sent nothing at all")]
fn never_received_fails_for_someone_who_was_not_there() {
    whispered().assert_never_received("bob", "butler");
}

#[test]
#[should_panic(expected = "the test expected")]
fn then_fails_on_other_events() {
    skirmish().when(&ann(), hit("orc")).then([set("orc", 8)]);
}

#[test]
fn dice_follow_from_the_seed() {
    let roll = |seed| {
        format!(
            "{:?}",
            Room::with_seed(seed).when(&ann(), Command::Roll).accepted()
        )
    };
    assert_eq!(roll(1), roll(1));
    assert_ne!(roll(1), roll(2));
}

#[test]
#[should_panic(expected = "ann never connected")]
fn never_received_fails_for_someone_who_only_sent_commands() {
    let mut room = skirmish();
    room.when(&ann(), hit("orc")).accepted();
    room.assert_never_received("ann", "elf");
}

#[test]
#[should_panic(expected = "gm was cut off when the host crashed")]
fn never_received_fails_after_a_crash_for_whoever_has_not_connected_again() {
    let mut room = whispered();
    room.advance(seconds(1));
    room.crash_and_reload();
    room.connect(&ann());
    room.assert_never_received("ann", "gardener");
    room.assert_never_received("gm", "gardener");
}

#[test]
#[should_panic(expected = "cut off when the host crashed")]
fn a_client_has_no_view_after_a_crash() {
    let (mut room, client) = watched();
    room.view(client);
    room.crash_and_reload();
    room.view(client);
}

#[test]
#[should_panic(expected = "the view failed: panicked")]
fn a_client_has_no_view_after_a_panic_in_it() {
    let mut room = skirmish();
    let client = room.connect(&Caller::player("medusa"));
    room.when(&ann(), spawn("mirror", 1)).accepted();
    room.view(client);
}

#[test]
#[should_panic(expected = "refused as Panicked: panicked: a faulty decision")]
fn a_failure_has_the_cause_of_a_panic() {
    skirmish().when(&ann(), Command::PanicInDecide).accepted();
}

fn twins() -> Twins<Arena> {
    Twins::of(&ann(), skirmish(), skirmish())
}

#[test]
#[should_panic(expected = "the left room was to be accepted, but was refused as NoTarget")]
fn twins_say_what_both_rooms_answered() {
    let mut twins = twins();
    twins.when(&ann(), hit("orc")).accepted();
    twins.when(&ann(), hit("ghost")).refused("NoTarget");
    twins.when(&ann(), hit("ghost")).accepted();
}

#[test]
#[should_panic(expected = "the right room was to be refused as NoTarget, but was accepted")]
fn twins_hold_each_room_to_what_is_expected() {
    let mut twins = twins();
    let both = twins.when_each(&gm(), hit("ghost"), hit("orc"));
    both.refused("NoTarget");
}

#[test]
#[should_panic(expected = "in the Left room: panicked: a faulty decision")]
fn twins_fail_on_a_panic_that_nobody_waited_for() {
    let mut twins = twins();
    twins.send(&gm(), Command::PanicInDecide);
    twins.assert_same();
}
