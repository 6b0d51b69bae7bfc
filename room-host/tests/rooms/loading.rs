//! Loading a room: back-off, deadlines and giving up.

use std::time::Duration;

use roomlog_room_host::Rejection;
use roomlog_room_host::machine::Liveness::{Abandoned, Dormant};
use roomlog_room_host::machine::{Input, Note, Request, Ticket};

use crate::support::*;

fn loading() -> (Room, Ticket) {
    let mut room = skirmish();
    room.rig.paused = true;
    let ticket = room.ask(Request::Read);
    (room, ticket)
}

fn assert_abandoned(room: &Room, ticket: Ticket, reason: &str, code: &str) {
    assert_eq!(
        (room.liveness(), room.answer(ticket).as_str()),
        ((Abandoned, reason), code)
    );
    assert_eq!(
        room.count(|note| matches!(note, Note::Became(Dormant, _))),
        0
    );
    assert!(room.rig.pending.is_empty());
}

#[test]
fn callers_share_one_load() {
    let (mut room, first) = loading();
    let second = room.ask(Request::View(ann()));
    room.rig.resume();
    assert_eq!(
        (room.answer(first), room.answer(second), room.loads()),
        ("ok".into(), "ok".into(), 1)
    );
}

#[test]
fn loads_that_break_off_part_way_back_off_and_then_give_up() {
    let (mut room, ticket) = loading();
    let break_off = |room: &mut Room| {
        room.rig.input(Input::Progress(room.rig.pending[0].0, 100));
        room.fail(outage());
    };
    let mut waits = Vec::new();
    for _ in 1..room.rig.options.hydration_attempts {
        break_off(&mut room);
        waits.push(room.rig.next_wake().unwrap().since(room.rig.now()));
        room.advance(waits[waits.len() - 1]);
    }
    assert!(
        waits[..4].is_sorted_by(|earlier, later| earlier < later),
        "{waits:?}"
    );
    assert!(waits.iter().all(|wait| *wait <= seconds(1)), "{waits:?}");
    break_off(&mut room);
    assert_abandoned(&room, ticket, "attempts", "HydrationAbandoned");
}

#[test]
fn the_deadline_counts_from_the_last_progress() {
    let (mut room, ticket) = loading();
    for _ in 0..5 {
        room.advance(seconds(29));
        room.rig.input(Input::Progress(room.rig.pending[0].0, 100));
    }
    assert_eq!(room.answer(ticket), "waiting");
    room.advance(seconds(30));
    assert_abandoned(&room, ticket, "deadline", "HydrationAbandoned");
}

#[test]
fn retries_do_not_extend_the_marker() {
    let (mut room, _) = loading();
    room.advance(seconds(30));
    room.rig.resume();
    for left in [1000, 750, 500, 250].map(Duration::from_millis) {
        let retry = room.ask(Request::Read);
        assert!(matches!(room.rig.answers[&retry], Err(Rejection::Later(_, wait)) if wait == left));
        room.advance(Duration::from_millis(250));
    }
    assert_eq!(
        (room.result_of(Request::Read).as_str(), room.loads()),
        ("ok", 1)
    );
}

#[test]
fn a_permanent_error_fails_at_once() {
    let (mut room, ticket) = loading();
    room.fail(room.rig.journal.head().room.damaged(1, "a bad hash"));
    assert_abandoned(&room, ticket, "permanent", "RoomUnreadable");
    room.rig.resume();
    room.advance(seconds(29));
    assert_eq!(room.result_of(Request::Read), "RoomUnreadable");
    room.advance(seconds(1));
    assert_eq!(room.result_of(Request::Read), "ok");
}
