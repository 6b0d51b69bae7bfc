use roomlog::serde_json::{json, to_value};
use roomlog::testing::rows;
use roomlog::{Caller, TestRoom};
use roomlog_cartridges::tabletop::{
    Cell, CombatLog, Command, DamageKind, DiceStats, DiceTally, Event, Roll, Side, Tabletop,
};
use test_support::fields;

fn monster(id: &str) -> Event {
    let (creature, name, cell) = (id.into(), id.into(), Cell { x: 0, y: 0 });
    Event::CreatureAdded {
        creature,
        name,
        side: Side::Monster,
        player: None,
        max_hp: 8,
        armour: 10,
        cell,
    }
}

fn rolled(by: &str, sides: u32, faces: &[u32]) -> Event {
    Event::Rolled {
        by: by.into(),
        purpose: "luck".into(),
        roll: Roll {
            sides,
            faces: faces.into(),
            bonus: 3,
        },
    }
}

#[test]
fn the_combat_log_has_damage_and_deaths_until_a_checkout_undoes_them() {
    let burn = Event::Damaged {
        target: "wolf".into(),
        amount: 5,
        kind: DamageKind::Fire,
        by: Some("imp".into()),
    };
    let mut room = TestRoom::<Tabletop>::given([monster("imp"), monster("wolf"), burn]);
    let (alive, finish) = (
        room.at(),
        Command::Finish {
            by: "imp".into(),
            target: "wolf".into(),
            at_most_hp: 3,
        },
    );
    room.when(&Caller::gm("gm"), finish).accepted();

    let log = rows::<CombatLog>(room.records()).unwrap();
    let columns = ["at", "actor", "what", "by", "target", "amount", "kind"];
    assert_eq!(
        log.values()
            .map(|blow| fields(&to_value(blow).unwrap(), columns))
            .collect::<Vec<_>>(),
        [
            json!(["1@3", "given", "damaged", "imp", "wolf", 5, "fire"]),
            json!(["1@5", "gm", "died", "imp", "wolf", null, null])
        ]
    );
    assert_eq!(log["000000000005"].time, room.records()[4].time);

    room.checkout(alive);
    assert_eq!(
        rows::<CombatLog>(room.records())
            .unwrap()
            .into_keys()
            .collect::<Vec<_>>(),
        ["000000000003"]
    );
}

#[test]
fn dice_are_tallied_by_actor_and_size_on_the_current_lineage() {
    let room = TestRoom::<Tabletop>::given([rolled("ann", 6, &[1, 6, 6]), rolled("ann", 6, &[4])]);
    let before = room.at();
    let mut room = room.and([rolled("ann", 20, &[6]), rolled("bob", 6, &[1])]);

    let stats = rows::<DiceStats>(room.records()).unwrap();
    assert_eq!(
        stats.keys().collect::<Vec<_>>(),
        ["ann/d20", "ann/d6", "bob/d6"]
    );
    let sixes = DiceTally {
        actor: "ann".into(),
        sides: 6,
        rolls: 2,
        dice: 4,
        total: 17,
        lowest: 1,
        highest: 2,
    };
    assert_eq!((&stats["ann/d6"], stats["ann/d20"].highest), (&sixes, 0));

    room.checkout(before);
    assert_eq!(
        rows::<DiceStats>(room.records())
            .unwrap()
            .into_values()
            .collect::<Vec<_>>(),
        [sixes]
    );
}
