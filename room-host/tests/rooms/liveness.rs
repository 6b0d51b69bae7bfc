//! When a room is Active, rests, or is let go.

use roomlog_room_host::machine::Liveness::{Active, Deactivated, Dormant};
use roomlog_room_host::machine::{Input, Note, Request, TICK};

use crate::arena::{hit, poison};
use crate::support::*;

#[test]
fn the_grace_period_starts_when_the_last_client_hides() {
    let (mut room, first) = watched();
    let second = room.connect(&gm());
    room.set_visible(first, false);
    room.advance(GRACE * 2);
    room.set_visible(second, false);
    room.advance(GRACE - TICK);
    assert_eq!(room.liveness().0, Active);
    room.advance(TICK);
    assert_eq!(room.liveness(), (Dormant, "grace_elapsed"));
    room.disconnect(first);
    room.disconnect(second);
    assert_eq!(room.liveness().0, Deactivated);
}

#[test]
fn a_request_counts_as_a_client_that_has_just_left() {
    let mut room = skirmish();
    room.when(&ann(), hit("orc")).accepted();
    room.advance(GRACE - TICK);
    assert_eq!(room.liveness().0, Active);
    // Waking late does not change the reason.
    room.rig.freeze_for(seconds(9));
    room.advance(TICK);
    assert_eq!(room.liveness(), (Deactivated, "grace_elapsed"));
    assert_eq!(room.rig.journal.snapshots, [at("1@3")]);
}

#[test]
fn an_effect_wakes_a_dormant_room_and_a_returning_player_sees_it_in_a_whole_view() {
    let (mut room, client) = dormant();
    room.rig.paused = true;
    let ticket = room.ask(effect(room.at()));
    assert_eq!(room.liveness(), (Active, "work"));
    room.rig.resume();
    assert_eq!(
        (room.answer(ticket).as_str(), room.liveness()),
        ("1@3", (Dormant, "work_done"))
    );
    assert_eq!(room.frames(client).len(), 1);

    room.set_visible(client, true);
    assert_eq!(room.liveness(), (Active, "foreground"));
    let [_, frame] = room.frames(client) else {
        panic!("one more frame")
    };
    assert!(frame.patch.is_none());
    assert_eq!(json(frame)["hp"]["orc"], 3);
}

#[test]
fn a_dormant_room_never_wakes_and_makes_up_no_ticks() {
    let (mut room, client) = dormant();
    assert_eq!(room.rig.next_wake(), None);
    room.advance(seconds(3600));
    room.set_visible(client, true);
    room.advance(seconds(1));
    assert_eq!(
        (
            room.count(|note| matches!(note, Note::Ticked(_))),
            room.frames(client).len()
        ),
        (0, 2)
    );
}

#[test]
fn a_room_that_was_taken_while_dormant_is_reloaded_before_it_is_shown() {
    let (room, client) = dormant();
    let mut room = room.and([crate::arena::set("orc", 1)]);
    room.set_visible(client, true);
    let [_, frame] = room.frames(client) else {
        panic!("one more frame")
    };
    assert_eq!(json(frame)["hp"]["orc"], 1);
}

fn stays_active_until(mut room: Room, end_the_work: impl FnOnce(&mut Room)) {
    room.advance(GRACE * 2);
    assert_eq!(room.count(|note| matches!(note, Note::Became(..))), 1);
    assert_eq!(room.liveness().0, Active);
    end_the_work(&mut room);
    assert_eq!(room.liveness(), (Deactivated, "work_done"));
}

#[test]
fn an_effect_is_pending_work() {
    let mut room = skirmish();
    room.rig.paused = true;
    room.ask(effect(room.at()));
    room.rig.finish_one();
    stays_active_until(room, |room| room.rig.resume());
}

#[test]
fn a_timer_that_is_near_is_pending_work() {
    let mut room = skirmish();
    room.when(&ann(), poison("orc", 125)).accepted();
    room.advance(GRACE);
    assert_eq!(room.liveness(), (Active, "hydration"));
    room.advance(seconds(5));
    assert_eq!(room.liveness(), (Deactivated, "work_done"));
    assert_eq!(room.loads(), 1);
}

#[test]
fn a_room_is_let_go_until_a_distant_timer() {
    let mut room = skirmish();
    room.when(&ann(), poison("orc", 3600)).accepted();
    room.advance(seconds(3599));
    assert_eq!(room.liveness(), (Deactivated, "grace_elapsed"));
    room.advance(seconds(1));
    assert_eq!(room.state().fighters.get("orc"), Some(&7));
    assert_eq!((room.liveness().0, room.loads()), (Deactivated, 2));
}

#[test]
fn a_room_with_a_hidden_client_rests_until_a_distant_timer() {
    let (mut room, client) = watched();
    room.when(&ann(), poison("orc", 3600)).accepted();
    room.set_visible(client, false);
    room.advance(GRACE);
    room.rig.paused = true;
    room.advance(seconds(3400));
    assert_eq!((room.liveness().0, room.rig.pending.len()), (Dormant, 0));

    room.rig.resume();
    room.advance(seconds(80));
    assert_eq!(room.state().fighters.get("orc"), Some(&7));
    assert_eq!((room.liveness().0, room.loads()), (Dormant, 1));
}

#[test]
fn hydration_is_pending_work() {
    let mut room = skirmish();
    (room.rig.paused, room.rig.options.hydration_deadline) = (true, GRACE * 3);
    room.ask(Request::Read);
    stays_active_until(room, |room| room.rig.resume());
}

#[test]
fn a_checkout_is_pending_work() {
    let mut room = skirmish();
    room.preview("1@0");
    stays_active_until(room, |room| room.advance(seconds(60)));
}

#[test]
fn a_hold_is_pending_work() {
    let mut room = skirmish();
    let hold = room.ask(Request::Hold);
    stays_active_until(room, |room| room.rig.input(Input::Leave(hold)));
}
