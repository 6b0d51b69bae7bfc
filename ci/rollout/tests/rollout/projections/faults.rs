//! Workers that die, freeze and join, and a journal that goes back.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use roomlog::Store;
use roomlog::serde_json::json;
use test_support::{TestDatabase, fields, on_both_backends};

use super::*;
use crate::support::*;

on_both_backends!(
    the_count_is_exact_after_kills_at_random_moments,
    a_worker_frozen_while_idle_is_replaced_and_counts_nothing_twice,
    workers_share_partitions_evenly_as_they_join_and_die,
    a_restored_journal_is_another_history,
);

fn seeded_pause(seed: u32) -> Duration {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    Duration::from_micros(hasher.finish() % 20_000)
}

async fn the_count_is_exact_after_kills_at_random_moments(database: &TestDatabase) {
    let old = brisk(old(database));
    let lag = || builds(&old)[0]["lag"].as_u64().unwrap();
    for round in 1..=5 {
        earn_everywhere(&old, 20);
        let backlog = lag();
        let worker = old
            .with("LEDGER_STALL_AFTER", backlog - 1)
            .start("projections run");
        wait_until("it had committed something", || lag() < backlog);
        std::thread::sleep(seeded_pause(round));
        drop(worker);
        assert!(lag() > 0, "round {round} killed a worker that had finished");
    }
    old.get("projections run --until-idle");
    assert_eq!(column(&old, "events"), [100; ROOMS]);
}

async fn a_worker_frozen_while_idle_is_replaced_and_counts_nothing_twice(database: &TestDatabase) {
    let old = brisk(old(database));
    earn_everywhere(&old, 2);
    let frozen = old.start("projections run");
    wait_for_counts(&old, 2);
    // On SQLite a process that is frozen inside a transaction stops everyone, so it is frozen under
    // our own lock.
    let store = Store::open(database.location()).await.unwrap();
    let lock = store.db().begin(Duration::from_secs(60)).await.unwrap();
    frozen.signal("STOP");
    lock.rollback().await.unwrap();

    earn_everywhere(&old, 3);
    old.get("projections run --until-idle");
    assert_eq!(column(&old, "events"), [5; ROOMS]);
    frozen.signal("CONT");
    earn_everywhere(&old, 1);
    wait_for_counts(&old, 6);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_frozen_inside_its_transaction_commits_nothing() {
    let database = TestDatabase::postgres().await;
    let old = brisk(old(&database));
    earn_everywhere(&old, 2);
    old.get("projections run --until-idle");
    earn_everywhere(&old, 2);
    // `activate` works on `totals` alone, so the transaction that is frozen is not a stock
    // projection's.
    let frozen = freeze_inside_transaction(&database, "roomlog_rows", || {
        old.start("projections activate totals")
    })
    .await;

    // The frozen transaction holds counts of 4, which must not overwrite these.
    earn_everywhere(&old, 3);
    old.get("projections run --until-idle");
    assert_eq!(column(&old, "events"), [7; ROOMS]);
    frozen.signal("CONT");
    let ended = frozen.finish();
    assert_eq!(ended.status, Some(0), "{ended:?}");
    assert_eq!(
        (column(&old, "events"), &builds(&old)[0]["lag"]),
        (vec![7; ROOMS], &json!(0))
    );
}

async fn workers_share_partitions_evenly_as_they_join_and_die(database: &TestDatabase) {
    let old = brisk(old(database));
    earn_everywhere(&old, 1);
    let partitions = u64::from(Store::open(database.location()).await.unwrap().partitions());
    let wait_for_even_shares = |workers: &[Running]| {
        earn_everywhere(&old, 1);
        wait_until("the shares were even", || {
            let status = &builds(&old)[0];
            let shares: Vec<_> = workers.iter().map(|worker| share(status, worker)).collect();
            shares.iter().sum::<u64>() == partitions
                && shares.iter().max().unwrap() - shares.iter().min().unwrap() <= 1
        });
    };
    let mut workers = Vec::from([(); 2].map(|()| old.start("projections run")));
    wait_for_even_shares(&workers);
    workers.push(old.start("projections run"));
    wait_for_even_shares(&workers);
    drop(workers.remove(0));
    wait_for_even_shares(&workers);
    wait_for_counts(&old, 4);
}

async fn a_restored_journal_is_another_history(database: &TestDatabase) {
    let old = old(database);
    old.import(&events("r", "Earned", 100, r#","actor":"ann""#));
    old.get("projections run --until-idle");
    restore_to_50(database).await;
    old.import(&events("r", "Spent", 60, r#","actor":"bob""#));

    old.get("projections run --until-idle");
    assert_eq!(column(&old, "events"), [110]);
    // Going on from the checkpoint would give the same total, but 100 of it to Ann.
    let actors: Vec<_> = old
        .list("projections query activity")
        .iter()
        .map(|row| fields(row, ["actor", "events"]))
        .collect();
    assert_eq!(actors, [json!(["ann", 50]), json!(["bob", 60])]);
}
