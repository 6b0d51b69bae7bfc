//! Work follows what was touched, and not the size of the room. It is counted, never timed.

use std::sync::Arc;

use roomlog::disclosure::Sight;
use roomlog::host::machine::{Answer, Request, TICK};
use roomlog::host::wire;
use roomlog::serde_json::json;
use roomlog::{Caller, TestRoom};
use roomlog_cartridges::tabletop::Tabletop;
use roomlog_core::Hash;
use roomlog_snapshotter::{SnapshotKey, format};

use super::keep::{
    Command, Event, Keep, Read, Work, ann, blindly, bob, elf, later, now, orc, room,
};
use super::table;

type Room = TestRoom<Keep>;

fn work_in(things: usize, viewers: usize, act: fn(&mut Room)) -> Work {
    let mut room = room::<Keep>().and((0..things).map(|nth| Event::Added(format!("thing-{nth}"))));
    for nth in 0..viewers {
        room.connect(&Caller::player(&format!("viewer-{nth}")));
    }
    room.when(&bob(), blindly(Event::Noted)).accepted();
    room.advance(TICK);

    Work::of(|| {
        act(&mut room);
        room.advance(TICK);
    })
}

#[track_caller]
fn assert_cost_is_flat(act: fn(&mut Room)) {
    let small = work_in(10, 2, act);
    assert_ne!(small, Work::default(), "the counters count");
    assert_eq!(work_in(1000, 2, act), small, "with more entities");
    assert_eq!(
        work_in(10, 50, act),
        small,
        "with more viewers who see the same"
    );
}

#[test]
fn a_shown_change() {
    assert_cost_is_flat(|room| {
        room.when(&ann(), blindly(Event::Moved(orc()))).accepted();
    });
}

#[test]
fn a_command_that_the_fold_refuses_and_the_one_after_it() {
    assert_cost_is_flat(|room| {
        let events = vec![Event::Moved(orc()), Event::Moved("nobody".into())];
        let command = Command::Do {
            read: Read::Nothing,
            events,
            delay_ms: None,
        };
        room.when(&ann(), command).refused("NoSuchThing");
        room.when(&ann(), blindly(Event::Moved(orc()))).accepted();
    });
}

#[test]
fn a_command_that_is_sent_again() {
    assert_cost_is_flat(|room| {
        for _ in 0..3 {
            let command = wire::encode(&blindly(Event::Moved(orc()))).unwrap();
            let ticket = room.rig.request(
                Request::Command {
                    caller: ann(),
                    id: "again".into(),
                    command,
                },
                false,
            );
            assert!(matches!(room.rig.answers[&ticket], Ok(Answer::At(_))));
        }
    });
}

#[test]
fn judging_a_macro_and_an_intent() {
    assert_cost_is_flat(|room| {
        let away = room.go_offline(&ann());
        let waiting = room.send(&ann(), later(Read::Hp(orc())));
        room.when(&bob(), blindly(Event::Moved(orc()))).accepted();
        room.outcome(waiting).accepted();
        let [intent] = room.send_intents(&away, [now(Read::Hp(elf()), Event::Noted)]);
        intent.accepted();
    });
}

#[test]
fn a_snapshot_has_no_trace_of_entities_that_are_gone() {
    let size = |room: Room| {
        let state = room.rig.journal.state_at(room.at()).unwrap();
        let key = SnapshotKey::new(room.rig.journal.head().room.key, room.at(), 1);
        format::encode(key, Hash::default(), &state).unwrap().len()
    };
    let names = (0..500).map(|nth| format!("thing-{nth}"));
    let comings_and_goings =
        names.flat_map(|name| [Event::Added(name.clone()), Event::Removed(name)]);
    assert_eq!(size(room().and(comings_and_goings)), size(room()));
}

#[test]
fn sight_is_worked_out_again_for_a_move_and_not_for_chat_or_a_blow() {
    let mut room = TestRoom::<Tabletop>::given(table::party()).and([table::hall(false)]);
    room.connect(&table::ann());
    let mut sight_after = |command| -> Arc<Sight> {
        room.when(&table::bob(), command).accepted();
        room.advance(TICK);
        let ticket = room.rig.request(Request::Read, false);
        let Ok(Answer::State(_, state)) = &room.rig.answers[&ticket] else {
            panic!("{:?}", room.rig.answers[&ticket]);
        };
        state.sight().unwrap().unwrap()
    };
    let chat = || table::command(json!({ "type": "Say", "text": "hello" }));

    let first = sight_after(chat());
    assert!(Arc::ptr_eq(&first, &sight_after(chat())));
    assert!(Arc::ptr_eq(
        &first,
        &sight_after(table::attack("knight", "goblin"))
    ));
    assert!(!Arc::ptr_eq(
        &first,
        &sight_after(table::step("knight", table::cell(3, 0)))
    ));
}
