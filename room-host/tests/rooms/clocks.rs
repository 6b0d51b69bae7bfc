//! The database's clock is set while a room runs.

use std::time::Duration;

use roomlog_room_host::machine::{Liveness, Request, TICK};

use crate::arena::{finish, hit, poison};
use crate::support::*;

const HOUR: Duration = seconds(3600);

fn set_back(room: &mut Room, by: Duration) {
    room.rig.set_clock(room.rig.now() - by);
}

fn set_forward(room: &mut Room, by: Duration) {
    room.rig.set_clock(room.rig.now() + by);
}

fn orc(room: &Room) -> i64 {
    *room.state().fighters.get("orc").unwrap()
}

#[test]
fn ticks_effects_and_rechecks_go_on_when_the_clock_is_set_back() {
    let (mut room, client) = watched();
    room.when(&ann(), hit("orc")).accepted();
    let effect = room.send(&ann(), finish("elf"));
    set_back(&mut room, HOUR);
    assert_eq!(room.view(client)["hp"]["orc"], 7);
    assert_eq!(room.answer(effect), "1@5");

    // An erasure takes the room, and so is shown at the next recheck.
    room.rig.journal.take();
    room.advance(room.rig.options.recheck_interval + TICK);
    assert_eq!(room.loads(), 2);
}

#[test]
fn nothing_runs_out_when_the_clock_is_set_forward() {
    let mut room = skirmish();
    room.rig.paused = true;
    let read = room.ask(Request::Read);
    set_forward(&mut room, HOUR);
    room.rig.resume();
    assert_eq!(room.answer(read), "ok", "the load kept its deadline");

    let preview = room.preview("1@0");
    set_forward(&mut room, HOUR);
    room.advance(seconds(1));
    assert_eq!(
        room.result_of(confirm(&preview)),
        "2@0",
        "the candidate kept its time"
    );

    set_forward(&mut room, HOUR);
    room.advance(GRACE - TICK);
    assert_eq!(room.liveness().0, Liveness::Active);
    room.advance(TICK);
    assert_eq!(room.liveness().0, Liveness::Deactivated);
}

#[test]
fn records_and_timers_go_by_the_databases_clock() {
    let mut room = skirmish();
    room.rig.options.recheck_interval = HOUR;
    room.connect(&ann());
    set_forward(&mut room, HOUR);
    room.when(&ann(), poison("orc", 60)).accepted();
    assert_eq!(room.records().last().unwrap().time, room.rig.now());

    set_back(&mut room, seconds(100));
    room.advance(seconds(120));
    assert_eq!(orc(&room), 8);
    set_forward(&mut room, seconds(40));
    room.advance(seconds(1));
    assert_eq!(orc(&room), 7);
}

#[test]
fn a_room_that_rested_hears_from_the_database_before_it_dates_a_record() {
    let (mut room, _) = dormant();
    room.rig.paused = true;
    let command = room.send(&ann(), hit("orc"));
    // The store corrects its clock as the first statement is answered.
    set_forward(&mut room, HOUR);
    room.rig.resume();
    room.outcome(command).accepted();
    assert_eq!(room.records().last().unwrap().time, room.rig.now());
}
