//! Draining a room.

use roomlog_room_host::machine::{Input, Liveness, Request};

use crate::arena::hit;
use crate::support::*;

#[test]
fn a_drain_lets_the_append_land_and_turns_the_rest_away() {
    let (mut room, client) = watched();
    room.rig.paused = true;
    let (landing, queued) = (room.send(&ann(), hit("orc")), room.send(&ann(), hit("orc")));
    room.advance(seconds(2));
    let joining = room.connect(&gm());
    room.rig.input(Input::Drain);
    assert_eq!(
        (room.result_of(Request::Read).as_str(), room.rig.next_wake()),
        ("Draining", None)
    );
    room.rig.resume();
    assert_eq!(
        [landing, queued, joining.0].map(|ticket| room.answer(ticket)),
        ["1@3", "Draining", "Draining"]
    );
    assert_eq!(
        (room.rig.closed[&client.0].code(), room.liveness()),
        ("Draining", (Liveness::Deactivated, "drain"))
    );
    assert_eq!(room.rig.journal.snapshots, [at("1@3")]);
}

#[test]
fn a_drain_cancels_a_load() {
    let mut room = skirmish();
    room.rig.paused = true;
    let ticket = room.ask(Request::Read);
    room.rig.input(Input::Drain);
    assert_eq!(
        (room.answer(ticket).as_str(), room.rig.pending.len()),
        ("Draining", 0)
    );
}
