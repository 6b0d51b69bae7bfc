//! Queues of commands that were made offline.

use roomlog_core::wire;
use roomlog_room_host::Intent;
use roomlog_room_host::machine::{Answer, Request};

use crate::arena::hit;
use crate::support::*;

/// Flushes a queue that was made at `1@2`, with a hit on each target. Gives each one's position or
/// refusal.
fn flush(room: &mut Room, targets: &[&str]) -> Vec<String> {
    let intent = |(nth, target)| Intent {
        id: format!("offline-{nth}"),
        command: wire::encode(&hit(target)).unwrap(),
    };
    let intents = targets.iter().copied().enumerate().map(intent).collect();
    let ticket = room.ask(Request::Intents {
        caller: ann(),
        at: at("1@2"),
        intents,
    });
    let Ok(Answer::Intents(results)) = room.rig.answers[&ticket].clone() else {
        return vec![room.answer(ticket)];
    };
    room.assert_memory_equals_replay();
    results
        .into_iter()
        .map(|it| {
            it.refused
                .map_or_else(|| it.at.unwrap().to_string(), |why| why.code.into())
        })
        .collect()
}

#[test]
fn intents_build_on_each_other_and_are_applied_once() {
    let mut room = skirmish();
    room.when(&gm(), hit("elf")).accepted();
    for _ in 0..2 {
        assert_eq!(flush(&mut room, &["orc", "orc"]), ["1@4", "1@5"]);
    }
    assert_eq!(room.state().fighters.get("orc"), Some(&6));
}

#[test]
fn one_stale_intent_voids_the_queue() {
    let mut room = skirmish();
    room.when(&gm(), hit("elf")).accepted();
    assert_eq!(
        flush(&mut room, &["orc", "elf", "orc"]),
        ["IntentVoid", "IntentStale", "IntentVoid"]
    );
    room.when(&gm(), hit("orc"))
        .then([crate::arena::set("orc", 7)]);
}

#[test]
fn a_queue_from_another_branch_is_refused_whole() {
    let mut room = skirmish();
    room.checkout(at("1@2"));
    assert_eq!(flush(&mut room, &["orc", "elf"]), ["IntentForked"; 2]);
}

#[test]
fn an_intent_whose_answer_was_lost_does_not_make_the_next_one_stale() {
    let mut room = skirmish();
    assert_eq!(room.result_of(command("offline-0", &hit("orc"))), "1@3");
    assert_eq!(flush(&mut room, &["orc", "orc"]), ["1@3", "1@4"]);
}

#[test]
fn a_queue_is_bounded() {
    assert_eq!(flush(&mut skirmish(), &["orc"; 257]), ["InvalidInput"]);
}

#[test]
fn a_refusal_undoes_no_earlier_intent_so_a_queue_is_no_free_trial() {
    let mut room = skirmish();
    let results = flush(&mut room, &["orc", "nobody", "orc"]);
    assert_eq!([&results[0], &results[2]], ["1@3", "1@4"]);
    assert!(!results[1].contains('@'), "{results:?}");
}
