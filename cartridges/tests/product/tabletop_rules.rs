use std::time::Duration;

use roomlog::serde_json::{Value, json};
use roomlog::{Admission, Caller, Rules, TestRoom};
use roomlog_cartridges::tabletop::{
    Cell, Command, Condition, DamageKind, DeedKind, Event, Outcome, Side, Tabletop,
};
use roomlog_core::wire;

type Room = TestRoom<Tabletop>;

fn creature(id: &str, player: Option<&str>, max_hp: u32, armour: u32, x: u16) -> Event {
    let side = if player.is_some() {
        Side::Character
    } else {
        Side::Monster
    };
    let (player, cell) = (player.map(Into::into), Cell { x, y: 0 });
    Event::CreatureAdded {
        creature: id.into(),
        name: id.into(),
        side,
        player,
        max_hp,
        armour,
        cell,
    }
}

fn gained(creature: &str, item: &str, count: u32) -> Event {
    Event::ItemGained {
        creature: creature.into(),
        item: item.into(),
        count,
    }
}

fn table(seed: u64) -> Room {
    Room::with_seed(seed).and([
        creature("rogue", Some("ann"), 20, 14, 0),
        creature("cleric", Some("bob"), 20, 14, 1),
        creature("wolf", None, 8, 12, 10),
        creature("rat", None, 2, 12, 11),
        creature("dragon", None, 7919, 977, 20),
        gained("wolf", "pelt", 1),
        gained("dragon", "crown", 1),
    ])
}

fn people() -> [Caller; 3] {
    [
        Caller::gm("gm"),
        Caller::player("ann"),
        Caller::player("bob"),
    ]
}

fn command(json: Value) -> Command {
    wire::decode(&json.to_string()).unwrap()
}

/// Dice that always come to `total`.
fn exactly(total: i32) -> Value {
    json!({ "count": 1, "sides": 1, "bonus": total - 1 })
}

fn attack(target: &str, bonus: i32, damage: Value) -> Command {
    command(
        json!({ "type": "Attack", "by": "rogue", "target": target, "bonus": bonus, "damage": damage }),
    )
}

fn step(creature: &str) -> Command {
    Command::Move {
        creature: creature.into(),
        to: Cell { x: 9, y: 0 },
    }
}

fn finish(by: &str, target: &str) -> Command {
    Command::Finish {
        by: by.into(),
        target: target.into(),
        at_most_hp: 10,
    }
}

fn poison(seconds: Option<u32>) -> Command {
    Command::AddCondition {
        by: None,
        target: "wolf".into(),
        condition: Condition::Poisoned,
        seconds,
    }
}

fn cure() -> Command {
    Command::RemoveCondition {
        by: None,
        target: "wolf".into(),
        condition: Condition::Poisoned,
    }
}

fn hp(room: &Room, id: &str) -> u32 {
    room.state().creature(id).unwrap().hp
}

fn poisoned(room: &Room) -> bool {
    room.state()
        .creature("wolf")
        .unwrap()
        .conditions
        .contains(&Condition::Poisoned)
}

fn timers(room: &Room) -> usize {
    room.rig
        .journal
        .state_at(room.at())
        .unwrap()
        .engine()
        .timers()
        .len()
}

#[test]
fn only_a_gm_sets_the_table() {
    let (mut room, [gm, ann, _]) = (table(0), people());
    for json in [
        json!({ "type": "AddCreature", "creature": "bat", "name": "Bat", "side": "monster", "max_hp": 1, "armour": 9, "cell": { "x": 0, "y": 0 } }),
        json!({ "type": "GiveItem", "creature": "bat", "item": "gold", "count": 2 }),
        json!({ "type": "StartFight", "creatures": ["bat", "rogue"] }),
        json!({ "type": "Heal", "target": "bat", "dice": exactly(1) }),
        json!({ "type": "EndFight" }),
        json!({ "type": "RemoveCreature", "creature": "bat" }),
    ] {
        room.when(&ann, command(json.clone())).refused("Forbidden");
        assert!(!room.when(&gm, command(json)).accepted().is_empty());
    }
}

#[test]
fn players_act_through_their_own_creatures_and_on_their_turn() {
    let [gm, ann, bob] = people();
    let mut room = table(0).and([Event::FightStarted {
        order: vec!["rogue".into(), "cleric".into()],
    }]);
    room.when(&bob, step("rogue")).refused("Forbidden");
    room.when(&bob, step("cleric")).refused("NotYourTurn");
    room.when(&bob, Command::EndTurn).refused("NotYourTurn");
    room.when(&gm, step("cleric")).accepted();
    room.when(&ann, Command::EndTurn).then([Event::TurnEnded]);
    room.when(&bob, step("cleric")).then([Event::Moved {
        creature: "cleric".into(),
        to: Cell { x: 9, y: 0 },
    }]);
    room.when(&ann, Command::Say { text: "Run".into() })
        .accepted();
}

#[test]
fn the_seed_decides_initiative_and_the_highest_goes_first() {
    let creatures = ["rogue", "cleric", "wolf", "rat"]
        .map(String::from)
        .to_vec();
    let start = |seed| {
        table(seed)
            .when(
                &Caller::gm("gm"),
                Command::StartFight {
                    creatures: creatures.clone(),
                },
            )
            .accepted()
    };
    let events = start(1);
    assert_eq!(events, start(1));
    assert_ne!(events, start(2));
    let Some(Event::FightStarted { order }) = events.last() else {
        panic!("{events:?}")
    };
    let initiative =
        |id: &String| match &events[creatures.iter().position(|listed| listed == id).unwrap()] {
            Event::Rolled { roll, .. } => roll.total(),
            other => panic!("{other:?}"),
        };
    assert!(order.iter().rev().map(initiative).is_sorted(), "{events:?}");
}

#[test]
fn an_attack_hits_when_it_reaches_the_armour() {
    let swing = |bonus| {
        let mut room = table(7);
        let events = room
            .when(&Caller::player("ann"), attack("wolf", bonus, exactly(3)))
            .accepted();
        let Event::Rolled { roll, .. } = &events[0] else {
            panic!("{events:?}")
        };
        (roll.total() as i32, hp(&room, "wolf"))
    };
    // One seed gives one face, so the bonus can put the total on either side of the armour.
    let (face, _) = swing(0);
    assert_eq!([swing(11 - face), swing(12 - face)], [(11, 8), (12, 5)]);
}

#[test]
fn the_hurt_can_be_healed_and_the_dead_cannot() {
    let (mut room, [_, ann, bob]) = (table(0), people());
    let heal =
        || command(json!({ "type": "Heal", "by": "cleric", "target": "wolf", "dice": exactly(2) }));
    room.when(&ann, attack("wolf", 20, exactly(7))).accepted();
    room.when(&bob, heal()).accepted();
    let (target, by) = ("wolf".to_owned(), Some("rogue".to_owned()));
    let damaged = Event::Damaged {
        target: target.clone(),
        amount: 3,
        kind: DamageKind::Weapon,
        by: by.clone(),
    };
    assert_eq!(
        room.when(&ann, attack("wolf", 20, exactly(3))).accepted()[3..],
        [
            damaged,
            Event::Died {
                creature: target,
                by
            }
        ]
    );
    room.when(&bob, heal()).refused("Dead");
}

#[test]
fn input_out_of_bounds_is_refused() {
    let mut room = table(0);
    let roll = |count: u32, sides: u32, bonus: i32| {
        command(
            json!({ "type": "Roll", "purpose": "luck", "dice": { "count": count, "sides": sides, "bonus": bonus } }),
        )
    };
    let add = |id: &str, max_hp: u32| {
        command(
            json!({ "type": "AddCreature", "creature": id, "name": "Bat", "side": "monster", "max_hp": max_hp, "armour": 9, "cell": { "x": 0, "y": 0 } }),
        )
    };
    for bad in [
        roll(0, 6, 0),
        roll(u32::MAX, 6, 0),
        roll(1, 0, 0),
        roll(1, u32::MAX, 0),
        roll(1, 6, i32::MIN),
        add("#turns", 1),
        add("@ann", 1),
        add(&"x".repeat(65), 1),
        add("bat", 0),
        poison(Some(0)),
        poison(Some(u32::MAX)),
        finish("rogue", "rogue"),
        Command::Say {
            text: roomlog::Sensitive("x".repeat(2001)),
        },
        Command::StartFight {
            creatures: vec!["rat".into(); 2],
        },
        Command::GiveItem {
            creature: "rat".into(),
            item: "gold".into(),
            count: u32::MAX,
        },
    ] {
        room.when(&Caller::gm("gm"), bad).refused("InvalidInput");
    }
}

#[test]
fn a_condition_expires_once_across_a_crash() {
    let mut room = table(0);
    room.when(&Caller::gm("gm"), poison(Some(30))).accepted();
    room.advance(Duration::from_secs(10));
    room.crash_and_reload();
    room.advance(Duration::from_secs(19));
    assert!(poisoned(&room));
    room.advance(Duration::from_secs(2));
    assert!(!poisoned(&room));
    room.crash_and_reload();
    room.advance(Duration::from_secs(60));
    assert_eq!(
        room.events()
            .iter()
            .filter(|event| matches!(event, Event::ConditionRemoved { .. }))
            .count(),
        1
    );
    assert_eq!(timers(&room), 0);
}

#[test]
fn an_expiry_ends_with_its_condition_or_creature_or_when_made_lasting() {
    for ending in [
        cure(),
        Command::RemoveCreature {
            creature: "wolf".into(),
        },
        poison(None),
    ] {
        let (mut room, gm) = (table(0), Caller::gm("gm"));
        room.when(&gm, poison(Some(30))).accepted();
        assert_eq!(timers(&room), 1);
        room.when(&gm, ending).accepted();
        assert_eq!(timers(&room), 0);
    }
}

fn told_of_finish() -> Event {
    let outcome = Outcome {
        target: "wolf".into(),
        amount: None,
        dies: true,
    };
    Event::Told {
        kind: DeedKind::Finish,
        by: Some("rogue".into()),
        outcomes: vec![outcome],
    }
}

#[test]
fn two_finishing_macros_give_one_kill_and_one_drop() {
    let (mut room, [_, ann, bob]) = (table(0), people());
    let (first, second) = (
        room.send(&ann, finish("rogue", "wolf")),
        room.send(&bob, finish("cleric", "wolf")),
    );
    room.outcome(first).then([
        told_of_finish(),
        Event::Died {
            creature: "wolf".into(),
            by: Some("rogue".into()),
        },
        Event::ItemLost {
            creature: "wolf".into(),
            item: "pelt".into(),
            count: 1,
        },
        gained("rogue", "pelt", 1),
    ]);
    room.outcome(second).refused("script:stale");
    assert!(
        room.state()
            .creature("cleric")
            .unwrap()
            .inventory
            .is_empty()
    );
}

#[test]
fn macros_on_separate_creatures_do_not_conflict() {
    let (mut room, [_, ann, bob]) = (table(0), people());
    for ticket in [
        room.send(&ann, finish("rogue", "wolf")),
        room.send(&bob, finish("cleric", "rat")),
    ] {
        room.outcome(ticket).accepted();
    }
    assert_eq!((hp(&room, "wolf"), hp(&room, "rat")), (0, 0));
}

#[test]
fn loot_that_does_not_fit_stays_on_the_body() {
    let mut room = table(0).and([gained("rogue", "pelt", u32::MAX)]);
    let died = Event::Died {
        creature: "wolf".into(),
        by: Some("rogue".into()),
    };
    room.when(&Caller::player("ann"), finish("rogue", "wolf"))
        .then([told_of_finish(), died]);
}

#[test]
fn a_blast_hits_its_area_unless_someone_moves_first() {
    let (mut room, [_, ann, bob]) = (table(0), people());
    let blast = || {
        command(
            json!({ "type": "Blast", "by": "rogue", "centre": { "x": 10, "y": 1 }, "radius": 1, "damage": exactly(5) }),
        )
    };
    let overtaken = room.send(&ann, blast());
    room.when(&bob, step("cleric")).accepted();
    room.outcome(overtaken).refused("script:stale");
    room.when(&ann, blast()).accepted();
    assert_eq!(
        ["rogue", "cleric", "wolf", "rat"].map(|id| hp(&room, id)),
        [20, 15, 3, 0]
    );
}

#[test]
fn players_never_receive_a_monsters_numbers() {
    let (mut room, [gm, ann, _]) = (table(0), people());
    let (gms, anns) = (room.connect(&gm), room.connect(&ann));
    room.when(&ann, attack("dragon", 1000, exactly(6)))
        .accepted();
    room.when(&ann, finish("rogue", "dragon")).then([]);
    room.when(&ann, finish("dragon", "rat"))
        .refused("Forbidden");
    for at_most_hp in [11, 9000] {
        room.when(
            &ann,
            Command::Finish {
                by: "rogue".into(),
                target: "dragon".into(),
                at_most_hp,
            },
        )
        .refused("InvalidInput");
    }
    for hit_or_miss in [1000, -1000] {
        room.when(
            &ann,
            attack("dragon", hit_or_miss, json!({ "count": 0, "sides": 6 })),
        )
        .refused("InvalidInput");
    }
    let sheet = json!({ "hp": 7913, "max_hp": 7919, "armour": 977, "inventory": { "crown": 1 } });
    assert_eq!(room.view(gms)["creatures"]["dragon"]["sheet"], sheet);
    let view = room.view(anns);
    assert_eq!(view["you"], json!({ "actor": "ann", "gm": false }));
    assert_eq!(view["creatures"]["dragon"]["health"], "hurt");
    assert_eq!(view["creatures"]["cleric"]["sheet"]["hp"], 20);
    for secret in ["7913", "7919", "977", "crown"] {
        room.assert_never_received("ann", secret);
    }
}

#[test]
fn an_undo_keeps_the_chat_the_names_and_the_notes() {
    let (mut room, [gm, ann, _]) = (table(1), people());
    let say = |text: &str| Command::Say { text: text.into() };
    let note = |title, text| command(json!({ "type": "SetNote", "title": title, "text": text }));
    room.when(&ann, say("Before")).accepted();
    room.when(&gm, note("old", "to remove")).accepted();
    let target = room.at();

    room.when(&ann, step("rogue")).accepted();
    room.when(&ann, say("After")).accepted();
    let name = json!({ "type": "SetName", "name": "Ann" });
    room.when(&ann, command(name)).accepted();
    room.when(&gm, note("old", "")).accepted();
    room.when(&gm, note("new", "to keep")).accepted();
    let client = room.connect(&gm);
    let before = room.view(client);

    // The second undo finds all of it carried once already.
    for _ in 0..2 {
        room.checkout(target);
        let after = room.view(client);
        assert_eq!(after["creatures"]["rogue"]["cell"]["x"], 0);
        for kept in ["log", "names", "notes"] {
            assert_eq!(after[kept], before[kept]);
        }
    }
    assert_eq!(before["log"].as_array().unwrap().len(), 2);
}

#[test]
fn a_visitor_is_let_in_once_they_have_a_creature() {
    let state = table(1).state().clone();
    assert_eq!(state.admit(&Caller::player("ann")), Admission::Play);
    assert_eq!(state.admit(&Caller::player("cy")), Admission::No);
}
