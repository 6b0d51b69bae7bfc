//! Ticks, when the process or the database is slow.

use roomlog_room_host::machine::{Note, Request, TICK};

use crate::arena::hit;
use crate::support::*;

#[test]
fn a_freeze_is_followed_by_one_tick() {
    let (mut room, client) = watched();
    room.when(&ann(), hit("orc")).accepted();
    room.when(&ann(), hit("orc")).accepted();
    room.rig.freeze_for(seconds(60));
    room.advance(seconds(1));
    assert_eq!(room.count(|note| matches!(note, Note::Ticked(_))), 1);
    let [first, second] = room.frames(client) else {
        panic!("two frames")
    };
    let (base, patch) = second.patch.as_ref().unwrap();
    assert_eq!(
        (*base, patch.get()),
        (
            first.serial,
            r#"[{"op":"replace","path":"/hp/orc","value":6}]"#
        )
    );
}

#[test]
fn a_slow_append_stalls_no_tick_or_view() {
    let (mut room, client) = watched();
    room.when(&ann(), hit("orc")).accepted();
    room.rig.paused = true;
    let slow = room.send(&ann(), hit("orc"));
    assert_eq!(room.view(client)["hp"]["orc"], 7);
    room.advance(seconds(10));
    let (view, late) = (room.ask(Request::View(gm())), room.connect(&gm()));
    room.advance(TICK * 5);
    assert_eq!([room.answer(view), room.answer(slow)], ["ok", "waiting"]);
    assert_eq!(room.view(late)["hp"]["orc"], 7);
}

#[test]
fn a_failed_recheck_is_not_repeated_at_once() {
    let (mut room, _) = watched();
    room.advance(seconds(1));
    room.rig.paused = true;
    room.ask(Request::Read);
    room.fail(outage());
    assert!(room.rig.pending.is_empty());
    room.advance(room.rig.options.recheck_interval);
    assert_eq!(room.rig.pending.len(), 1);
}
