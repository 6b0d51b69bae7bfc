//! The test kit's own checks can fail.

use crate::arena::{Command, hit, set};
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
