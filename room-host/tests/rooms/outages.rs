//! The database is out while a room must load.

use std::time::Duration;

use roomlog_core::{Error, Refusal};
use roomlog_room_host::machine::{Input, Liveness, Note, Outcome, Request, TICK, Trouble};

use crate::arena::hit;
use crate::support::*;

/// Fails every operation for this long, and then lets them succeed.
fn out_for(room: &mut Room, length: Duration, error: &Error) {
    let end = room.rig.now() + length;
    while room.rig.now() < end {
        while !room.rig.pending.is_empty() {
            room.fail(error.clone());
        }
        room.advance(TICK);
    }
    room.rig.resume();
}

fn cold() -> Room {
    let mut room = skirmish();
    room.rig.paused = true;
    room
}

#[test]
fn a_command_waits_out_a_short_outage() {
    let read_only_file = Refusal::new(
        roomlog_core::Code::NotPermitted,
        "the file cannot be written",
    )
    .into();
    for error in [
        outage(),
        Error::OutcomeUnknown("the claim was cut off".into()),
        read_only_file,
    ] {
        let mut room = cold();
        let command = room.send(&ann(), hit("orc"));
        out_for(&mut room, seconds(4), &error);
        room.advance(seconds(1));
        assert_eq!(room.answer(command), "1@3", "{error}");
        assert_eq!(
            room.count(|note| matches!(note, Note::Trouble(Trouble::LoadFailed, _))),
            1,
            "a failure is noted once"
        );
    }
}

#[test]
fn a_room_is_back_within_a_second_of_an_outage_of_any_length() {
    for length in (1..=65).map(seconds) {
        let mut room = cold();
        room.connect(&ann());
        out_for(&mut room, length, &outage());
        room.advance(seconds(1));
        assert_eq!(
            room.result_of(command("blow", &hit("orc"))),
            "1@3",
            "after {length:?}"
        );
    }
}

#[test]
fn a_room_is_back_within_a_second_of_a_load_that_hung() {
    let mut room = cold();
    let read = room.ask(Request::Read);
    room.advance(room.rig.options.hydration_deadline);
    assert_eq!(room.answer(read), "HydrationAbandoned");
    room.rig.resume();
    room.advance(seconds(1));
    assert_eq!(room.result_of(Request::Read), "ok");
}

#[test]
fn a_longer_outage_puts_requests_off_and_keeps_connections() {
    let (mut room, client) = watched();
    room.rig.paused = true;
    let in_doubt = room.send(&ann(), hit("orc"));
    let queued = room.send(&ann(), hit("elf"));
    room.fail(Error::OutcomeUnknown("the connection broke".into()));
    out_for(&mut room, seconds(20), &outage());
    assert_eq!(
        [room.answer(in_doubt), room.answer(queued)],
        ["OutcomeUnknown", "Unavailable"]
    );

    room.advance(seconds(1));
    room.when(&ann(), hit("orc")).accepted();
    assert_eq!(
        room.view(client)["hp"],
        serde_json::json!({ "orc": 7, "elf": 8 })
    );
}

#[test]
fn a_load_that_nobody_waits_for_is_given_up() {
    let mut room = cold();
    room.ask(Request::Read);
    out_for(&mut room, seconds(8), &outage());
    assert_eq!(
        (room.liveness(), room.rig.next_wake()),
        ((Liveness::Abandoned, "outage"), None)
    );
}

#[test]
fn previews_that_an_outage_failed_do_not_count_against_the_gm() {
    let (mut room, _) = watched();
    room.rig.paused = true;
    for _ in 0..room.rig.options.checkouts_a_minute {
        let failed = room.ask(prepare("1@0"));
        room.advance(room.rig.options.checkout_debounce);
        let (build, _) = room.rig.pending.pop_front().unwrap();
        room.rig
            .input(Input::Done(build, Outcome::Built(Err(outage()))));
        assert_eq!(room.answer(failed), "Unavailable");
    }
    room.rig.resume();
    assert_eq!(room.preview("1@0").to, at("1@0"));
}
