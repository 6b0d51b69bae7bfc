//! Commands that name the view that they were made on, at `1@2`.

use std::time::Duration;

use roomlog_core::wire;
use roomlog_room_host::machine::{Answer, Request, TICK, Ticket};
use roomlog_room_host::testing::Client;
use roomlog_room_host::{Intent, Seen};

use crate::arena::{Command, finish, hit};
use crate::support::*;

fn arrive(room: &mut Room, client: Client, id: &str, command: &Command, age: Duration) -> Ticket {
    let command = wire::encode(command).unwrap();
    let seen = Seen { at: at("1@2"), age };
    room.rig.request(
        Request::CommandFromView {
            caller: ann(),
            id: id.into(),
            command,
            client: client.0,
            seen,
        },
        true,
    )
}

fn play(room: &mut Room, client: Client, id: &str, command: &Command, age: Duration) -> String {
    let ticket = arrive(room, client, id, command, age);
    room.answer(ticket)
}

fn resend(room: &mut Room, commands: &[(&str, Command)]) -> Ticket {
    let intent = |(id, command): &(&str, Command)| Intent {
        id: (*id).into(),
        command: wire::encode(command).unwrap(),
    };
    room.ask(Request::Intents {
        caller: ann(),
        at: at("1@2"),
        intents: commands.iter().map(intent).collect(),
    })
}

/// The GM has hit the orc, and Ann was sent that this long ago.
fn changed(ago: Duration) -> (Room, Client) {
    let (mut room, client) = watched();
    room.when(&gm(), hit("orc")).accepted();
    room.advance(TICK + ago);
    (room, client)
}

#[test]
fn a_command_that_only_crosses_a_frame_is_an_ordinary_one() {
    let (mut room, client) = changed(seconds(1) - TICK);
    assert_eq!(play(&mut room, client, "blow", &hit("orc"), TICK), "1@4");
}

#[test]
fn a_command_from_a_client_that_missed_a_frame_is_judged_as_an_intent() {
    let (mut room, client) = changed(seconds(1));
    assert_eq!(
        play(&mut room, client, "blow", &hit("orc"), Duration::ZERO),
        "IntentStale"
    );
    assert_eq!(
        play(&mut room, client, "other", &hit("elf"), Duration::ZERO),
        "1@4"
    );
}

#[test]
fn a_command_that_was_held_up_is_judged_as_an_intent() {
    let (mut room, client) = changed(Duration::ZERO);
    assert_eq!(
        play(&mut room, client, "blow", &hit("orc"), seconds(1)),
        "IntentStale"
    );
}

#[test]
fn a_command_that_waited_in_the_room_is_judged_as_an_intent() {
    let (mut room, client) = watched();
    room.rig.paused = true;
    room.send(&gm(), hit("orc"));
    let waited = arrive(&mut room, client, "blow", &hit("orc"), Duration::ZERO);
    room.advance(seconds(1));
    room.rig.resume();
    assert_eq!(room.answer(waited), "IntentStale");
}

#[test]
fn a_late_command_in_a_room_that_stood_still_missed_nothing() {
    let (mut room, client) = watched();
    assert_eq!(
        play(&mut room, client, "blow", &hit("orc"), seconds(60)),
        "1@3"
    );
    assert_eq!(
        play(&mut room, client, "blow", &hit("orc"), seconds(60)),
        "1@3",
        "it gets its first answer"
    );
}

#[test]
fn a_change_that_the_sender_was_never_shown_makes_nothing_late() {
    let (mut room, client) = watched();
    let whisper = Command::Whisper {
        text: "for the GM alone".into(),
    };
    room.when(&gm(), whisper).accepted();
    room.advance(seconds(10));
    assert_eq!(
        play(&mut room, client, "blow", &hit("orc"), Duration::ZERO),
        "1@4"
    );
}

#[test]
fn a_clients_own_commands_make_none_of_its_later_ones_stale() {
    let (mut room, client) = changed(seconds(10));
    for (id, expected) in [("first", "1@4"), ("second", "1@5"), ("third", "1@6")] {
        assert_eq!(
            play(&mut room, client, id, &hit("elf"), seconds(10)),
            expected
        );
    }
    let other_tab = room.connect(&ann());
    assert_eq!(
        play(&mut room, other_tab, "unseen", &hit("elf"), seconds(10)),
        "IntentStale"
    );
    room.when(&gm(), hit("elf")).accepted();
    assert_eq!(
        play(&mut room, client, "fourth", &hit("elf"), seconds(10)),
        "IntentStale"
    );
}

#[test]
fn a_clients_own_command_does_not_cover_up_a_change_that_it_missed() {
    let (mut room, client) = changed(seconds(10));
    // A roll sets the die without reading it.
    room.when(&gm(), Command::Roll).accepted();
    room.advance(seconds(10));
    assert_eq!(
        play(&mut room, client, "roll", &Command::Roll, seconds(10)),
        "1@5"
    );
    assert_eq!(
        play(&mut room, client, "blow", &hit("die"), seconds(10)),
        "IntentStale"
    );
}

#[test]
fn a_command_from_a_view_that_the_room_never_had_is_stale() {
    let (mut room, client) = watched();
    let command = wire::encode(&hit("orc")).unwrap();
    let seen = Seen {
        at: at("1@9"),
        age: Duration::ZERO,
    };
    let request = Request::CommandFromView {
        caller: ann(),
        id: "lost".into(),
        command,
        client: client.0,
        seen,
    };
    let ticket = room.rig.request(request, true);
    assert_eq!(room.answer(ticket), "IntentStale");
}

#[test]
fn no_command_crosses_a_rewind() {
    let (mut room, client) = watched();
    let preview = room.preview("1@2");
    room.rig.paused = true;
    room.ask(confirm(&preview));
    let behind = arrive(&mut room, client, "blow", &hit("orc"), Duration::ZERO);
    room.rig.resume();
    assert_eq!(room.answer(behind), "IntentForked");
}

#[test]
fn a_view_from_before_hiding_or_from_another_connection_is_old_at_once() {
    let (mut room, hidden) = watched();
    room.set_visible(hidden, false);
    room.when(&gm(), hit("orc")).accepted();
    assert_eq!(
        play(&mut room, hidden, "unseen", &hit("orc"), Duration::ZERO),
        "IntentStale"
    );
    room.set_visible(hidden, true);
    assert_eq!(
        play(&mut room, hidden, "returned", &hit("orc"), Duration::ZERO),
        "IntentStale"
    );
    let new = room.connect(&ann());
    assert_eq!(
        play(&mut room, new, "rejoined", &hit("orc"), Duration::ZERO),
        "IntentStale"
    );
}

#[test]
fn a_first_copy_does_not_land_after_its_intent_was_refused() {
    let (mut room, client) = changed(seconds(10));
    resend(&mut room, &[("void", hit("elf")), ("stale", hit("orc"))]);
    assert_eq!(
        play(&mut room, client, "void", &hit("elf"), seconds(10)),
        "IntentVoid"
    );
    assert_eq!(room.at(), at("1@3"));
}

#[test]
fn a_macro_that_is_resent_while_it_waits_has_one_fate() {
    let (mut room, client) = watched();
    room.when(&gm(), hit("orc")).accepted();
    let first = arrive(&mut room, client, "macro", &finish("orc"), Duration::ZERO);
    let second = resend(&mut room, &[("macro", finish("orc"))]);
    room.advance(TICK);
    let Ok(Answer::Intents(results)) = &room.rig.answers[&second] else {
        panic!("{}", room.answer(second))
    };
    assert_eq!(
        (room.answer(first).as_str(), results[0].at),
        ("1@5", Some(at("1@5")))
    );
}

#[test]
fn a_hidden_event_before_a_first_view_does_not_make_a_crossing_command_late() {
    let (mut room, _) = watched();
    let whisper = Command::Whisper {
        text: "for the GM alone".into(),
    };
    room.when(&gm(), whisper).accepted();
    let client = room.connect(&ann());
    room.when(&gm(), hit("orc")).accepted();
    room.advance(TICK);
    assert_eq!(play(&mut room, client, "blow", &hit("orc"), TICK), "1@5");
}

#[test]
fn a_clients_own_intents_make_none_of_its_later_commands_stale() {
    let (mut room, client) = watched();
    let intent = Intent {
        id: "first".into(),
        command: wire::encode(&hit("orc")).unwrap(),
    };
    let request = Request::IntentsAfter {
        caller: ann(),
        at: at("1@2"),
        after: Vec::new(),
        intents: vec![intent],
        client: client.0,
    };
    room.rig.request(request, true);
    assert_eq!(
        play(&mut room, client, "second", &hit("orc"), seconds(10)),
        "1@4"
    );
}
