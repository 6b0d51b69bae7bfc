use std::collections::BTreeSet;

use roomlog::serde_json::{self, Value, json};
use roomlog::{DemoSize, Fold};
use roomlog_cartridges::tabletop::{
    Campaign, Cell, DamageKind, Event, Side, Tabletop, write_campaigns,
};
use test_support::TestDatabase;

use crate::support::*;

fn upcast(kind: &str, version: u32, data: Value) -> Vec<Event> {
    let mut events = Vec::new();
    let decode = |kind: &str, data: &str| {
        roomlog_sdk::decode_event::<Tabletop>(kind, data).map(|event| events.extend(event))
    };
    roomlog_sdk::cartridge::<Tabletop>()
        .unwrap()
        .upcast(
            roomlog_core::Event {
                kind,
                version,
                data: &data.to_string(),
            },
            decode,
        )
        .unwrap();
    events
}

fn fight_of(ids: [&str; 3]) -> Tabletop {
    let mut table = Tabletop::default();
    for id in ids {
        let (creature, name, cell) = (id.into(), id.into(), Cell { x: 0, y: 0 });
        table
            .apply(Event::CreatureAdded {
                creature,
                name,
                side: Side::Monster,
                player: None,
                max_hp: 8,
                armour: 10,
                cell,
            })
            .unwrap();
    }
    table
        .apply(Event::FightStarted {
            order: ids.map(Into::into).into(),
        })
        .unwrap();
    table
}

#[test]
fn older_versions_are_read_as_current_ones() {
    let moved = upcast("Moved", 1, json!({ "creature": "wolf", "x": 3, "y": 4 }));
    assert_eq!(
        moved,
        [Event::Moved {
            creature: "wolf".into(),
            to: Cell { x: 3, y: 4 }
        }]
    );
    let damaged = |kind| {
        [Event::Damaged {
            target: "wolf".into(),
            amount: 5,
            kind,
            by: None,
        }]
    };
    assert_eq!(
        upcast("Damaged", 1, json!({ "target": "wolf", "amount": 5 })),
        damaged(DamageKind::Unspecified)
    );
    assert_eq!(
        upcast(
            "Damaged",
            2,
            json!({ "target": "wolf", "amount": 5, "kind": "fire" })
        ),
        damaged(DamageKind::Fire)
    );
}

#[test]
fn the_dead_leave_the_order_without_costing_anyone_a_turn() {
    let mut table = fight_of(["a", "b", "c"]);
    table.apply(Event::TurnEnded).unwrap();
    table
        .apply(Event::Died {
            creature: "a".into(),
            by: Some("b".into()),
        })
        .unwrap();
    assert_eq!(table.turns.get().active(), Some("b"));
    table.apply(Event::TurnEnded).unwrap();
    table
        .apply(Event::Died {
            creature: "c".into(),
            by: None,
        })
        .unwrap();
    assert_eq!(
        (table.turns.get().active(), table.turns.get().round),
        (Some("b"), 2)
    );
    assert_eq!(
        table
            .apply(Event::Healed {
                target: "a".into(),
                amount: 1
            })
            .unwrap_err()
            .code,
        "Dead"
    );
}

#[test]
fn hit_points_and_stock_stay_in_range() {
    let mut table = fight_of(["a", "b", "c"]);
    table
        .apply(Event::Damaged {
            target: "a".into(),
            amount: 99,
            kind: DamageKind::Fire,
            by: None,
        })
        .unwrap();
    assert_eq!(table.creature("a").unwrap().hp, 0);
    table
        .apply(Event::Healed {
            target: "a".into(),
            amount: u32::MAX,
        })
        .unwrap();
    assert_eq!(table.creature("a").unwrap().hp, 8);
    let lost = table.apply(Event::ItemLost {
        creature: "a".into(),
        item: "rope".into(),
        count: 1,
    });
    assert_eq!(lost.unwrap_err().code, "NotEnough");
}

#[test]
fn a_seed_decides_the_whole_campaign() {
    let events = |seed| {
        let mut campaign = Campaign::new(seed);
        (0..500)
            .flat_map(|_| campaign.play().events)
            .collect::<Vec<_>>()
    };
    assert_eq!(events(1), events(1));
    assert_ne!(events(1), events(2));
}

#[test]
fn a_generated_history_imports_and_has_every_type_and_old_versions() {
    let mut history = Vec::new();
    write_campaigns(
        DemoSize {
            rooms: 1,
            events: 8000,
            seed: 1,
        },
        &mut history,
    )
    .unwrap();
    let (history, database) = (String::from_utf8(history).unwrap(), TestDatabase::sqlite());
    assert_eq!(stock(database.location()).import(&history)["checkouts"], 1);

    // Benchmarks give it to 0.1.0 too, so the later types are in a fixture.
    let later = include_str!("../../src/tabletop/story_fixture.jsonl");
    let lines = history
        .lines()
        .chain(later.lines())
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let version_of = |line: &Value| line["version"].as_u64().unwrap_or(1);
    let seen: BTreeSet<_> = lines
        .filter_map(|line| Some((line["type"].as_str()?.to_owned(), version_of(&line))))
        .collect();
    let cartridge = roomlog_sdk::cartridge::<Tabletop>().unwrap();
    for (kind, version) in cartridge
        .manifest()
        .events
        .iter()
        .chain([("Moved", 1), ("Damaged", 1)])
    {
        assert!(
            seen.contains(&(kind.into(), version.into())),
            "{kind} version {version}"
        );
    }
}
