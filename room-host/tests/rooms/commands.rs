//! Commands that fail, repeat, conflict or panic.

use roomlog_core::Caller;
use roomlog_core::Error;
use roomlog_room_host::machine::{Input, Operation, Outcome, Request};

use crate::arena::{Command, hit, set, spawn};
use crate::support::*;

#[test]
fn nothing_builds_on_a_commit_that_failed() {
    let (mut room, client) = watched();
    room.rig.paused = true;
    let (first, second) = (
        room.send(&ann(), spawn("imp", 3)),
        room.send(&ann(), hit("imp")),
    );
    room.advance(seconds(1));
    room.fail(outage());
    room.rig.resume();
    assert_eq!(
        [room.answer(first), room.answer(second)],
        ["Unavailable", "NoTarget"]
    );
    room.when(&ann(), hit("orc")).then([set("orc", 7)]);
    assert_eq!(room.view(client)["hp"]["orc"], 7);
    assert!(
        room.frames(client)
            .iter()
            .all(|frame| !frame.view.get().contains("imp"))
    );
    room.assert_memory_equals_replay();
}

#[test]
fn a_command_with_an_unknown_outcome_is_applied_once() {
    for landed in [true, false] {
        let (mut room, client) = watched();
        room.rig.paused = true;
        let ticket = room.ask(command("blow", &hit("orc")));
        if landed && let (_, Operation::Append(append)) = &room.rig.pending[0] {
            room.rig.journal.append(append).unwrap();
        }
        room.fail(Error::OutcomeUnknown("the connection broke".into()));
        room.rig.resume();
        assert_eq!(
            (room.answer(ticket).as_str(), room.loads()),
            ("OutcomeUnknown", 2)
        );
        assert_eq!(room.view(client)["hp"]["orc"], if landed { 7 } else { 8 });
        assert_eq!(room.result_of(command("blow", &hit("orc"))), "1@3");
        assert_eq!(room.view(client)["hp"]["orc"], 7);
    }
}

#[test]
fn a_fenced_command_is_decided_again() {
    let mut room = watched().0.and([set("orc", 5)]);
    room.when(&ann(), hit("orc")).then([set("orc", 4)]);
    assert_eq!(room.loads(), 2);
    room.assert_memory_equals_replay();
}

#[test]
fn a_refusal_from_a_stale_state_is_decided_again() {
    watched()
        .0
        .and([set("imp", 5)])
        .when(&ann(), hit("imp"))
        .then([set("imp", 4)]);
}

#[test]
fn conflicts_are_retried_a_few_times() {
    for (conflicts, expected) in [(3, "1@3"), (4, "Contended")] {
        let (mut room, _) = watched();
        room.rig.paused = true;
        let ticket = room.send(&ann(), hit("orc"));
        for _ in 0..conflicts {
            let (op, _) = room.rig.pending.pop_front().unwrap();
            room.rig.input(Input::Done(
                op,
                Outcome::Appended(Err(Error::Conflict {
                    room: "test".into(),
                    expected: 2,
                })),
            ));
            room.rig.finish_one();
        }
        room.rig.resume();
        assert_eq!(room.answer(ticket), expected);
        room.assert_memory_equals_replay();
    }
}

#[test]
fn a_repeated_id_gets_the_first_result() {
    let mut room = skirmish();
    for _ in 0..2 {
        assert_eq!(room.result_of(command("birth", &spawn("imp", 3))), "1@3");
        assert_eq!(room.result_of(command("blow", &hit("imp"))), "1@4");
    }
    assert_eq!(room.result_of(command("twin", &spawn("imp", 3))), "Exists");
    assert!(
        room.result_of(command("blow", &hit("orc")))
            .parse::<roomlog_core::At>()
            .is_err()
    );
    assert_eq!((room.at(), room.loads()), (at("1@4"), 1));
    room.assert_memory_equals_replay();
}

#[test]
fn the_hosts_own_ids_are_refused() {
    assert_eq!(
        skirmish().result_of(command("roomlog:timer:1@3", &hit("orc"))),
        "InvalidInput"
    );
}

#[test]
fn a_panic_in_decide_or_fold_reloads_the_room() {
    for faulty in [Command::PanicInDecide, Command::PanicInFold] {
        let (mut room, client) = watched();
        room.when(&ann(), faulty).refused("Panicked");
        room.when(&ann(), hit("orc")).then([set("orc", 7)]);
        assert_eq!(
            (room.loads(), &room.view(client)["hp"]["orc"]),
            (2, &7.into())
        );
        room.assert_never_received("ann", "faulty");
        room.assert_memory_equals_replay();
    }
}

#[test]
fn a_panic_in_a_view_closes_only_its_viewer() {
    let (mut room, client) = watched();
    let medusa = room.connect(&Caller::player("medusa"));
    room.when(&ann(), spawn("mirror", 1)).accepted();
    assert_eq!(room.view(client)["hp"]["mirror"], 1);
    assert_eq!(
        (room.rig.closed[&medusa.0].code(), room.rig.closed.len()),
        ("Panicked", 1)
    );
    assert_eq!(
        room.result_of(Request::View(Caller::player("medusa"))),
        "Panicked"
    );
}

#[test]
fn waiting_requests_are_bounded() {
    let (mut room, _) = watched();
    room.rig.paused = true;
    let tickets: Vec<_> = (0..1025).map(|_| room.send(&ann(), hit("orc"))).collect();
    assert_eq!(
        [room.answer(tickets[1023]), room.answer(tickets[1024])],
        ["waiting", "Overloaded"]
    );
    room.rig.resume();
    assert_eq!(room.answer(tickets[1023]), "1@1026");
    assert_eq!(room.rig.journal.snapshots, [at("1@500"), at("1@1000")]);
}

#[test]
fn connections_are_bounded() {
    let mut room = skirmish();
    let clients: Vec<_> = (0..1025).map(|_| room.connect(&ann()).0).collect();
    assert_eq!(
        [room.answer(clients[1023]), room.answer(clients[1024])],
        ["ok", "Overloaded"]
    );
}
