//! Timers in a loaded room.

use roomlog_room_host::machine::{Operation, TICK};

use crate::arena::{Command, finish, hit, poison};
use crate::support::*;

fn poisoned() -> Room {
    let mut room = skirmish();
    room.when(&ann(), poison("orc", 60)).accepted();
    room
}

fn orc_after(room: &mut Room, wait: u64) -> i64 {
    room.advance(seconds(wait));
    *room.state().fighters.get("orc").unwrap()
}

#[test]
fn a_timer_fires_once_across_crashes() {
    let mut room = poisoned();
    room.advance(seconds(30));
    room.crash_and_reload();
    assert_eq!([orc_after(&mut room, 29), orc_after(&mut room, 1)], [8, 7]);
    room.crash_and_reload();
    assert_eq!(orc_after(&mut room, 600), 7);
}

#[test]
fn a_checkout_restores_the_time_that_a_timer_had_left() {
    let mut room = poisoned();
    room.advance(seconds(20));
    room.when(&ann(), hit("elf")).accepted();
    let target = room.at();
    assert_eq!(orc_after(&mut room, 100), 7);
    room.checkout(target);
    room.assert_memory_equals_replay();
    assert_eq!(
        [
            orc_after(&mut room, 39),
            orc_after(&mut room, 1),
            orc_after(&mut room, 600)
        ],
        [8, 7, 7]
    );
}

#[test]
fn a_timer_whose_command_is_refused_is_spent() {
    let mut room = skirmish();
    room.when(&ann(), poison("nobody", 1)).accepted();
    room.advance(seconds(5));
    assert_eq!(
        (room.at(), room.rig.journal.head().next_due),
        (at("1@4"), None)
    );
}

#[test]
fn a_timer_that_cannot_be_stored_waits_and_tries_again() {
    let mut room = poisoned();
    room.advance(seconds(59));
    room.rig.paused = true;
    room.advance(seconds(1));
    room.fail(outage());
    room.rig.resume();
    assert_eq!([orc_after(&mut room, 0), orc_after(&mut room, 1)], [8, 7]);
}

#[test]
fn a_timer_that_another_host_fired_first_makes_the_room_reload() {
    let mut room = poisoned();
    room.advance(seconds(59));
    room.rig.paused = true;
    room.advance(seconds(1));
    let (_, Operation::Append(firing)) = &room.rig.pending[0] else {
        panic!("the timer is being stored")
    };
    room.rig.journal.append(firing).unwrap();
    room.rig.finish_one();
    assert!(matches!(room.rig.pending[0], (_, Operation::Load)));
    room.rig.resume();
    assert_eq!(orc_after(&mut room, 10), 7);
}

#[test]
fn a_timer_that_keeps_setting_itself_starves_no_effect() {
    let (mut room, _) = watched();
    room.rig.paused = true;
    let effect = room.send(&ann(), finish("orc"));
    room.send(&ann(), Command::Echo);
    room.advance(TICK);
    (0..5).for_each(|_| assert!(room.rig.finish_one()));
    room.outcome(effect).accepted();
}
