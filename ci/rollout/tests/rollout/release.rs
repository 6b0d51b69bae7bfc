use std::sync::atomic::{AtomicBool, Ordering};

use roomlog::serde_json::{Value, json};
use test_support::{Binary, TestDatabase, fields, on_both_backends};

use crate::support::*;

on_both_backends!(
    a_release_goes_out_and_is_rolled_back_while_the_old_build_appends,
    the_old_build_refuses_only_the_rooms_with_new_events,
    the_gate_fails_closed,
    a_build_that_forgot_its_version_leaves_the_snapshots_in_production_alone,
    a_release_is_steered_and_reports_its_progress,
);

const COUNTS: [&str; 4] = ["rooms", "ready", "will_replay", "unloadable"];

fn hydration(binary: &Binary, room: &str) -> Value {
    binary.get(&format!("state {room}"))["hydration"].take()
}

fn replaying(binary: &Binary, rooms: &[String]) -> usize {
    rooms
        .iter()
        .filter(|room| hydration(binary, room)["replayed"].as_u64().unwrap() > 50)
        .count()
}

async fn a_release_goes_out_and_is_rolled_back_while_the_old_build_appends(
    database: &TestDatabase,
) {
    let (old, new) = (
        old(database).with("ROOMLOG_MAX_TAIL", 50),
        new(database).with("ROOMLOG_MAX_TAIL", 50),
    );
    let rooms: Vec<_> = (0..10).map(|number| format!("room-{number}")).collect();
    old.import(
        &rooms
            .iter()
            .zip([10, 50, 51, 80, 80, 80, 80, 80, 80, 300])
            .map(|(room, size)| earnings(room, size))
            .collect::<String>(),
    );
    old.import(&events("forgotten", "Spent", 60, r#","time":"2020-01-01""#));
    old.get("snapshots schedule --release v1 --all");
    old.get("snapshots work --until-idle");
    old.get("snapshots cancel --release v1");

    let plan = new.get("snapshots plan --rate 100");
    assert_eq!(fields(&plan, COUNTS), json!([10, 2, 8, 0]));
    assert_eq!(plan["will_replay"], replaying(&new, &rooms));
    assert_eq!(
        fields(
            &plan,
            [
                "events_to_replay",
                "will_replay_outside_scope",
                "estimated_seconds"
            ]
        ),
        json!([891, 1, 8.91])
    );
    assert_eq!(
        (
            &plan["longest"][0],
            plan["estimated_bytes"].as_u64() > Some(1000)
        ),
        (&json!({ "room": "room-9", "events": 300 }), true)
    );
    assert_eq!(
        fields(&new.refused("snapshots gate"), COUNTS),
        json!([10, 2, 8, 0])
    );
    new.get(&format!("snapshots compare {}", with_old(database)));
    assert_eq!(new.get("snapshots gate --min-ready 20")["go"], true);

    new.get("snapshots schedule --release v2 --rate 1500");
    assert_eq!(old.get("snapshots work --until-idle")["snapshots"], 0);
    let working = AtomicBool::new(true);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for room in rooms
                .iter()
                .cycle()
                .take(40)
                .take_while(|_| working.load(Ordering::Relaxed))
            {
                old.import(&earnings(room, 2));
            }
        });
        new.get("snapshots work --until-idle");
        working.store(false, Ordering::Relaxed);
    });
    old.import(&earnings("latecomer", 70));
    assert_eq!(
        fields(&new.refused("snapshots gate"), COUNTS),
        json!([11, 10, 1, 0])
    );
    new.get("snapshots work --until-idle");
    assert_eq!(
        fields(&new.get("snapshots gate"), ["go", "ready", "sampled"]),
        json!([true, 11, 11])
    );
    assert_eq!(
        (
            new.get("snapshots plan")["will_replay"].take(),
            replaying(&new, &rooms)
        ),
        (json!(0), 0)
    );
    assert_eq!(hydration(&new, "forgotten")["replayed"], 60);

    // The cut-over, and the way back.
    new.import(&earnings("room-9", 5));
    assert_eq!(old.get("snapshots gate --min-ready 90")["go"], true);
    assert_eq!(
        fields(&hydration(&old, "room-9"), ["snapshot", "ignored"]),
        json!(["1@300", []])
    );
    assert_eq!(
        fields(&hydration(&new, "room-9"), ["replayed", "ignored"]),
        json!([5, []])
    );
    assert_eq!(
        old.get("state room-9")["state"]["earned"],
        new.get("state room-9")["state"]["earned"]
    );
    for binary in [&old, &new] {
        assert_eq!(binary.get("snapshots verify")["intact"], true);
    }

    old.run("snapshots retire --cartridge ledger --version 1")
        .could_not_run(&["--force", "version 1"]);
    old.run("snapshots retire --cartridge ledger --version 2")
        .could_not_run(&["release \"v2\"", "cancel it"]);
    old.run("snapshots schedule --release v2")
        .could_not_run(&["open for another binary"]);
    old.get("snapshots cancel --release v2");
    let would_free = old.get("snapshots retire --cartridge ledger --version 2 --dry-run");
    assert!(
        would_free["snapshots"].as_u64() >= Some(11) && would_free["bytes"].as_u64() > Some(1000)
    );
    assert_eq!(
        old.get("snapshots retire --cartridge ledger --version 2"),
        would_free
    );
    assert_eq!(
        integers(database, "SELECT version FROM roomlog_snapshots").await,
        [1; 11]
    );
    assert_eq!(new.get("snapshots status --release v2")["done"], 0);
}

async fn the_old_build_refuses_only_the_rooms_with_new_events(database: &TestDatabase) {
    let (old, new) = (old(database), new(database));
    old.import(
        &["plain", "taxed", "spent"]
            .map(|room| earnings(room, 3))
            .concat(),
    );
    new.import(
        &(events("taxed", "Taxed", 1, "")
            + &events("spent", "Spent", 1, r#","version":2"#)
            + &earnings("taxed", 1)),
    );

    old.run("state taxed")
        .could_not_run(&["\"taxed\"", "1@4", "unknown event type \"Taxed\""]);
    let gate = old.refused("snapshots gate");
    assert_eq!(fields(&gate, COUNTS), json!([3, 1, 0, 2]));
    let unreadable = [("Spent", 2), ("Taxed", 1)]
        .map(|(kind, version)| json!({ "cartridge": "ledger", "type": kind, "version": version, "rooms": 1 }));
    assert_eq!(gate["unreadable_events"], json!(unreadable));

    old.get("snapshots schedule --release v1");
    assert_eq!(
        fields(
            &old.get("snapshots work --until-idle"),
            ["snapshots", "failed", "pending"]
        ),
        json!([1, 2, 0])
    );
    let failure = &old.get("snapshots status --release v1")["failures"][1];
    assert_eq!(
        failure,
        &json!({ "room": "taxed", "place": "1@4", "cause": "unknown event type \"Taxed\"" })
    );
    assert_eq!(
        integers(database, "SELECT seq FROM roomlog_snapshots").await,
        [3]
    );
    let compared = new.get(&format!("snapshots compare {}", with_old(database)));
    assert_eq!(
        fields(&compared["comparisons"][0], ["rooms", "newer"]),
        json!([1, 2])
    );
    assert_eq!(new.get("snapshots gate")["go"], true);

    // Undoing the events lets the rooms load, but the journal still holds them.
    new.import(
        "{\"room\":\"taxed\",\"checkout\":\"1@3\"}\n{\"room\":\"spent\",\"checkout\":\"1@3\"}",
    );
    assert_eq!(
        fields(
            &old.get("snapshots work --until-idle"),
            ["snapshots", "failed"]
        ),
        json!([2, 0])
    );
    assert_eq!(
        fields(
            &old.refused("snapshots gate"),
            ["unloadable", "unreadable_events"]
        ),
        json!([0, unreadable])
    );
    assert_eq!(
        old.refused("snapshots gate --active-within 0s --allow-empty")["unreadable_events"],
        json!(unreadable)
    );
}

async fn the_gate_fails_closed(database: &TestDatabase) {
    let old = old(database);
    old.run("snapshots gate").could_not_run(&[]);
    old.import(&events("r", "Spent", 20, r#","time":"2020-01-01""#));
    assert_eq!(
        old.refused("snapshots gate")["reasons"],
        json!(["no room is in scope"])
    );
    assert_eq!(old.get("snapshots gate --allow-empty")["go"], true);
    old.run("snapshots gate --allow-empty --cartridge legder")
        .could_not_run(&["unknown cartridge"]);

    // Snapshots that pass every check but mean something else, from a build whose author forgot the
    // version.
    let careless = old.with("LEDGER_EDIT", "changed_fold");
    careless.get("snapshots schedule --release v1 --all");
    careless.get("snapshots work --until-idle");
    assert_eq!(
        fields(
            &old.refused("snapshots gate --all"),
            ["ready", "mismatched"]
        ),
        json!([1, 1])
    );
    old.import(&events("r", "Earned", 1, ""));
    assert_eq!(
        old.refused("snapshots gate --max-tail 0 --min-ready 0")["mismatched"],
        1,
        "a long tail is sampled too"
    );
    assert_eq!(
        fields(
            &old.refused("snapshots verify")["problems"][0],
            ["room", "place"]
        ),
        json!(["r", "1@20"])
    );
    assert_eq!(old.refused("snapshots verify --repair")["deleted"], 1);
    assert_eq!(old.get("snapshots work --until-idle")["snapshots"], 1);
    assert_eq!(old.get("snapshots gate --all --max-tail 0")["go"], true);

    integers(
        database,
        "UPDATE roomlog_snapshots SET bytes = substr(bytes, 2) RETURNING seq",
    )
    .await;
    assert_eq!(
        old.get("snapshots plan --all --max-tail 0")["will_replay"],
        1
    );
    integers(
        database,
        "DELETE FROM roomlog_records WHERE position = 7 RETURNING seq",
    )
    .await;
    let gate = old.refused("snapshots gate --all --max-tail 0 --min-ready 0");
    assert_eq!(
        (fields(&gate, COUNTS), &gate["problems"][0]["place"]),
        (json!([1, 0, 0, 1]), &json!("journal position 7"))
    );
}

async fn a_release_is_steered_and_reports_its_progress(database: &TestDatabase) {
    let old = old(database);
    let days = ["2021-01-02", "2021-01-04", "2021-01-01", "2021-01-03"];
    old.import(
        &days
            .map(|day| events(day, "Earned", 30, &format!(r#","time":"{day}""#)))
            .concat(),
    );
    old.get("snapshots schedule --release v1 --all --rate 20");
    let status = || old.get("snapshots status --release v1");
    assert_eq!(
        fields(
            &status(),
            ["rooms", "pending", "events_left", "seconds_left"]
        ),
        json!([4, 4, 120, 6.0])
    );

    let worker = old.start("snapshots work --until-idle --json");
    test_support::wait_until("a room was done", || status()["done"] != 0);
    assert_eq!(old.get("snapshots pause --release v1")["state"], "paused");
    worker.finish().object(0);
    let done = status()["done"].as_u64().unwrap() as usize;
    let at_head = ["2021-01-04", "2021-01-03", "2021-01-02", "2021-01-01"]
        .map(|room| hydration(&old, room)["replayed"] == 0);
    assert_eq!(
        at_head,
        std::array::from_fn(|rank| rank < done),
        "the most recently active go first"
    );
    assert_eq!(old.get("snapshots work --until-idle")["snapshots"], 0);

    old.get("snapshots throttle --release v1 --unlimited");
    old.get("snapshots resume --release v1");
    assert_eq!(
        old.get("snapshots work --until-idle")["snapshots"],
        4 - done
    );
    assert_eq!(
        fields(&status(), ["done", "seconds_left", "workers"]),
        json!([4, 0.0, 0])
    );
    assert_eq!(
        old.get("snapshots plan --active-within 30d")["rooms"],
        0,
        "no room looks active for it"
    );

    old.get("snapshots cancel --release v1");
    old.import(&earnings("late", 1));
    assert_eq!(old.get("snapshots work --until-idle")["snapshots"], 0);
    old.run("snapshots resume --release v1")
        .could_not_run(&["cancelled"]);
    old.run("snapshots pause --release v9")
        .could_not_run(&["no release named \"v9\""]);
}

async fn a_build_that_forgot_its_version_leaves_the_snapshots_in_production_alone(
    database: &TestDatabase,
) {
    let old = old(database).with("ROOMLOG_MAX_TAIL", 0);
    old.import(&earnings("r", 5));
    old.get("snapshots schedule --release v1");
    old.get("snapshots work --until-idle");

    let careless = old.with("LEDGER_EDIT", "swapped_fields");
    careless.get("snapshots schedule --release oops");
    assert_eq!(
        fields(
            &careless.get("snapshots work --until-idle"),
            ["snapshots", "failed"]
        ),
        json!([0, 1])
    );
    careless.refused("snapshots gate");
    assert_eq!(careless.refused("snapshots verify --repair")["deleted"], 0);
    assert_eq!(old.get("snapshots gate")["go"], true);
    assert_eq!(
        careless.get("snapshots resume --release oops")["state"],
        "running"
    );
    assert_eq!(
        careless.get("snapshots status --release oops")["pending"],
        1
    );
}
