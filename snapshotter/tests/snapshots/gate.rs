//! What the gate makes of rooms of later rules.

use std::io::Cursor;
use std::time::Duration;

use roomlog::Writer;
use roomlog_core::Time;
use roomlog_event_store::import;
use roomlog_snapshotter::{Gate, GateOptions, Scope, Snapshots, gate};
use serde_json::json;
use test_support::{TestDatabase, on_both_backends};

use crate::support::*;

on_both_backends!(
    rooms_of_later_rules_count_outside_the_scope,
    rooms_of_later_rules_count_though_they_were_not_tried,
);

/// A line of history: an event that rules of this version wrote.
fn event(room: &str, version: &str, time: Time) -> String {
    let line = json!({
        "room": room,
        "cartridge": "ledger",
        "cartridge_version": version,
        "time": time,
        "type": "Earned",
        "data": { "purse": "purse", "coins": 1 },
    });
    format!("{line}\n")
}

async fn add_history(snapshots: &Snapshots, lines: &[String]) {
    let history = Cursor::new(lines.concat());
    import(snapshots.store(), snapshots.cartridges(), history)
        .await
        .unwrap();
}

fn later_rules(major: u32, rooms: u64) -> String {
    format!(
        "this binary's rules are older than major version {major}, \
         under which {rooms} of the ledger rooms have been played"
    )
}

async fn rooms_of_later_rules_count_outside_the_scope(database: &TestDatabase) {
    let snapshots = open::<Ledger>(database).await;
    let now = Time::now();
    let long_ago = now - Duration::from_secs(7200);
    let options = GateOptions {
        scope: Scope {
            active_since: Some(now - Duration::from_secs(3600)),
            cartridge: None,
        },
        ..GateOptions::default()
    };

    Writer::<Ledger>::open(snapshots.store(), "empty")
        .await
        .unwrap();
    let readable = [
        event("active", "1.0.0", now),
        event("earlier-major", "0.9.0", long_ago),
        event("later-minor", "1.7.0", long_ago),
    ];
    add_history(&snapshots, &readable).await;
    let before = gate(&snapshots, &options, &|_| {}).await.unwrap();
    assert!(before.go, "{before:?}");

    let newer = [
        event("migrated", "1.0.0", long_ago),
        event("migrated", "2.0.0", long_ago),
        event("second", "2.1.0", long_ago),
        event("third", "3.0.0", long_ago),
    ];
    add_history(&snapshots, &newer).await;
    let after = gate(&snapshots, &options, &|_| {}).await.unwrap();
    let expected = Gate {
        go: false,
        reasons: vec![later_rules(2, 2), later_rules(3, 1)],
        ..before
    };
    assert_eq!(after, expected);
}

async fn rooms_of_later_rules_count_though_they_were_not_tried(database: &TestDatabase) {
    // Once the answer is no, the gate tries a thousand rooms at most.
    let snapshots = open::<Ledger>(database).await;
    let history: Vec<_> = (0..1001)
        .map(|number| event(&format!("room-{number}"), "2.0.0", Time::now()))
        .collect();
    add_history(&snapshots, &history).await;

    let options = GateOptions {
        max_tail: 0,
        min_ready: 0.0,
        ..GateOptions::default()
    };
    let verdict = gate(&snapshots, &options, &|_| {}).await.unwrap();
    assert!(!verdict.go);
    assert_eq!((verdict.unloadable, verdict.untried), (1000, 1));
    let unloadable = "1000 of 1001 rooms cannot be loaded".to_owned();
    assert_eq!(verdict.reasons, [unloadable, later_rules(2, 1001)]);
}
