//! A batch is applied only if deciding it again would give the same events.

use roomlog::serde_json::json;
use roomlog::{Caller, Rules, TestRoom};
use roomlog_cartridges::tabletop::{self, Tabletop};

use super::cards::{self, Cards, CardsByHand, Flaw};
use super::random::{Random, Tally};
use super::table;

const RACES: u64 = 150;

type Mover<C> = fn(&mut Random) -> (Caller, <C as Rules>::Command);

/// The oracle is a second room, which decides the macro on all that came before its events.
fn race<C: Rules<Command: Clone>>(
    start: fn(u64) -> Vec<C::Event>,
    any_macro: Mover<C>,
    any_move: Mover<C>,
) {
    let mut tally = Tally::default();
    for seed in 0..RACES {
        let mut random = Random::new(seed);
        let mut room = TestRoom::<C>::given(start(seed));
        let (sender, command) = any_macro(&mut random);

        room.rig.reseed(seed);
        let ticket = room.send(&sender, command.clone());
        if room.rig.answers.contains_key(&ticket) {
            continue;
        }
        let decided_at = room.at();
        for _ in 0..=random.below(5) {
            let (caller, command) = any_move(&mut random);
            room.send(&caller, command);
        }
        if room.at() == decided_at {
            continue;
        }

        let mut oracle = TestRoom::<C>::given(room.events());
        let outcome = room.outcome(ticket);
        if room.rig.answers[&ticket].is_err() {
            outcome.refused("script:stale");
            tally.add("void");
            continue;
        }
        oracle.rig.reseed(seed);
        let again = oracle.when(&sender, command).accepted();
        assert_eq!(json!(outcome.accepted()), json!(again), "seed {seed}");
        tally.add("applied");
    }
    tally.assert_reached(&["void", "applied"]);
}

#[test]
fn at_a_table() {
    let start = |seed| {
        let mut events = table::party();
        events.push(tabletop::Event::Damaged {
            target: "goblin".into(),
            amount: 2,
            kind: tabletop::DamageKind::Weapon,
            by: None,
        });
        if seed % 2 == 0 {
            events.push(table::hall(false));
        }
        events
    };
    let any_macro = |random: &mut Random| (table::ann(), table::any_macro(random, "elf", "goblin"));
    race::<Tabletop>(start, any_macro, table::any_move);
}

/// With this flaw, a change that the sender cannot see alters the events.
fn flawed_deal(_: u64) -> Vec<cards::Event> {
    let mut events = cards::dealt();
    events.push(cards::Event::Flawed { flaw: Flaw::Batch });
    events
}

fn raise(_: &mut Random) -> (Caller, cards::Command) {
    (
        cards::caller("ann"),
        cards::Command::Raise { over: "bob".into() },
    )
}

#[test]
fn at_cards() {
    race::<Cards>(flawed_deal, raise, cards::any_move);
}

#[test]
fn at_cards_with_a_hand_written_view() {
    race::<CardsByHand>(flawed_deal, raise, cards::any_move);
}
