//! Effect batches, and what makes one stale.

use roomlog_room_host::machine::Note;

use crate::arena::{Command, Event, finish, hit, set, spawn};
use crate::support::*;

#[test]
fn two_finishing_blows_give_one_kill_and_one_drop() {
    let mut room = skirmish();
    let (first, second) = (
        room.send(&ann(), finish("orc")),
        room.send(&gm(), finish("orc")),
    );
    room.outcome(first)
        .then([Event::Killed { name: "orc".into() }, set("loot of orc", 1)]);
    room.outcome(second).refused("script:stale");
    assert_eq!(
        (room.at(), room.count(|note| *note == Note::EffectStale)),
        (at("1@4"), 1)
    );
}

/// What `batch` comes to when `rival` is sent in the same tick.
fn race(batch: Command, rival: Command) -> String {
    let mut room = skirmish();
    let (batch, rival) = (room.send(&ann(), batch), room.send(&gm(), rival));
    room.outcome(rival).accepted();
    room.advance(seconds(1));
    room.answer(batch)
}

#[test]
fn batches_on_separate_actors_do_not_conflict() {
    assert_eq!(race(finish("orc"), finish("elf")), "1@4");
    assert_eq!(race(finish("orc"), hit("elf")), "1@5");
}

#[test]
fn an_absence_is_a_premise() {
    let summon = || Command::Summon { name: "imp".into() };
    assert_eq!(
        [
            race(summon(), spawn("imp", 5)),
            race(summon(), spawn("bat", 5))
        ],
        ["script:stale", "1@4"]
    );
}

#[test]
fn a_count_relies_on_which_entities_there_are_and_not_on_their_values() {
    assert_eq!(
        [
            race(Command::Census, hit("elf")),
            race(Command::Census, spawn("imp", 5))
        ],
        ["1@4", "script:stale"]
    );
}

#[test]
fn a_checkout_ends_every_premise() {
    let mut room = skirmish();
    let read_at = room.at();
    room.checkout(read_at);
    assert_eq!(room.result_of(effect(read_at)), "script:stale");
}
