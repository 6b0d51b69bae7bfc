use std::time::Instant;

use roomlog::serde_json::json;
use test_support::{TestDatabase, fields, on_both_backends, wait_until};

use crate::support::*;

on_both_backends!(
    a_killed_worker_keeps_its_progress_through_a_long_room,
    a_restored_journal_is_done_again
);

#[tokio::test(flavor = "multi_thread")]
async fn three_workers_one_killed_and_one_frozen_finish_within_their_shared_rate() {
    const RATE: f64 = 1000.0;
    let database = TestDatabase::postgres().await;
    let new = new(&database)
        .with("ROOMLOG_LEASE", "1s")
        .with("ROOMLOG_POLL", "50ms");
    old(&database).import(
        &(0..120)
            .map(|number| earnings(&format!("room-{number}"), 50))
            .collect::<String>(),
    );
    new.get(&format!("snapshots schedule --release v2 --rate {RATE}"));

    let started = Instant::now();
    // The rate is an upper bound, so a slow machine cannot fail this. One claim is a tenth of a
    // second's events.
    let status = || {
        let status = new.get("snapshots status --release v2");
        let folded = status["done"].as_f64().unwrap() * 50.0;
        assert!(
            folded <= RATE * (started.elapsed().as_secs_f64() + 0.1),
            "{folded} events in {:?}",
            started.elapsed()
        );
        status
    };
    let [killed, frozen, steady] = [(); 3].map(|()| new.start("snapshots work --json"));
    wait_until("all three held partitions", || status()["workers"] == 3);
    killed.signal("KILL");
    frozen.signal("STOP");
    wait_until("the third took over", || {
        let (status, mine) = (status(), format!("{}-", steady.0.id()));
        status["partitions"].as_array().unwrap().iter().all(|it| {
            it["holder"]
                .as_str()
                .is_some_and(|it| it.starts_with(&mine))
        })
    });
    frozen.signal("CONT");
    wait_until("the frozen one rejoined", || status()["workers"] == 2);
    wait_until("the release was done", || status()["done"] == 120);

    let written = [frozen, steady].map(|worker| {
        worker.signal("TERM");
        worker.finish().object(0)["snapshots"].as_u64().unwrap()
    });
    assert!(
        written[0] + written[1] <= 120,
        "a room was done twice: {written:?}"
    );
    assert_eq!(
        fields(&new.get("snapshots gate --max-tail 0"), ["go", "ready"]),
        json!([true, 120])
    );
    assert_eq!(
        fields(&new.get("snapshots verify"), ["intact", "snapshots"]),
        json!([true, 120])
    );
}

/// The worker is made to wait inside its transaction, frozen there, and then let through.
#[tokio::test(flavor = "multi_thread")]
async fn a_worker_frozen_inside_its_transaction_commits_nothing() {
    let database = TestDatabase::postgres().await;
    let new = new(&database)
        .with("ROOMLOG_LEASE", "1s")
        .with("ROOMLOG_POLL", "50ms");
    new.import(&earnings("r", 5));
    new.get("snapshots schedule --release v2");
    let frozen = freeze_inside_transaction(&database, "roomlog_snapshots", || {
        new.start("snapshots work --json")
    })
    .await;

    assert_eq!(new.get("snapshots work --until-idle")["snapshots"], 1);
    frozen.signal("CONT");
    wait_until("it rejoined", || {
        new.get("snapshots status --release v2")["workers"] == 1
    });
    frozen.signal("TERM");
    assert_eq!(frozen.finish().object(0)["snapshots"], 0);
}

async fn a_killed_worker_keeps_its_progress_through_a_long_room(database: &TestDatabase) {
    let new = new(database)
        .with("ROOMLOG_LEASE", "1s")
        .with("ROOMLOG_POLL", "50ms");
    new.import(&(earnings("long", 5000) + &earnings("short", 10)));
    new.get("snapshots schedule --release v2 --rate 200");
    let worker = new.start("snapshots work");
    wait_until("there was an intermediate snapshot", || {
        !new.get("state long")["hydration"]["snapshot"].is_null()
    });
    drop(worker);

    let left = new.get("state long")["hydration"]["replayed"].take();
    assert_eq!(
        new.get("snapshots status --release v2")["events_left"],
        left
    );
    new.get("snapshots throttle --release v2 --unlimited");
    assert_eq!(
        fields(
            &new.get("snapshots work --until-idle"),
            ["snapshots", "events"]
        ),
        json!([1, left])
    );
}

async fn a_restored_journal_is_done_again(database: &TestDatabase) {
    let new = new(database);
    new.import(&earnings("r", 100));
    new.get("snapshots schedule --release v2");
    new.get("snapshots work --until-idle");
    restore_to_50(database).await;
    new.import(&events("r", "Spent", 50, ""));

    assert_eq!(new.get("snapshots status --release v2")["pending"], 1);
    assert_eq!(
        fields(
            &new.get("snapshots work --until-idle"),
            ["snapshots", "events"]
        ),
        json!([1, 100])
    );
    let loaded = new.get("state r");
    assert_eq!(
        (
            fields(&loaded["state"], ["earned", "spent"]),
            &loaded["hydration"]["replayed"]
        ),
        (json!([50, 50]), &json!(0))
    );
}
