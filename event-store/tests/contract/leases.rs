//! Leases fence, expire, and are shared evenly.

use std::time::Duration;

use futures_util::future::join_all;
use roomlog_core::Error;
use roomlog_event_store::db::sql;
use roomlog_event_store::{Lease, LeaseSet, Store, WorkerOptions};

use crate::support::*;

on_both_backends!(
    one_of_many_gets_a_free_lease,
    an_expired_lease_is_taken_over_and_its_holder_fenced,
    a_released_lease_is_free_at_once_and_its_token_dead,
    a_guarded_write_renews_its_lease,
    a_holder_that_falls_silent_keeps_nobody_waiting_past_one_term,
    workers_share_the_partitions_evenly_as_they_come_and_go,
);

const LONG: Duration = Duration::from_secs(3600);
const SHORT: Duration = Duration::from_millis(50);

/// The first partition of `job`; none if another holds it.
async fn acquire(store: &Store, owner: &str, term: Duration) -> Option<Lease> {
    store.leases().acquire("job", 0, owner, term).await.unwrap()
}

async fn is_fenced(store: &Store, lease: &Lease) -> bool {
    match store.leases().guarded(lease).await {
        Ok(transaction) => transaction.commit().await.map(|()| false).unwrap(),
        Err(Error::Fenced(_)) => true,
        Err(other) => panic!("{other}"),
    }
}

async fn one_of_many_gets_a_free_lease(database: &TestDatabase) {
    let stores = [open(database).await, open(database).await];
    let tries = (0..8).map(async |owner| {
        stores[owner % 2]
            .leases()
            .acquire("job", 0, &owner.to_string(), LONG)
            .await
            .unwrap()
    });
    assert_eq!(join_all(tries).await.iter().flatten().count(), 1);
    assert!(
        stores[0]
            .leases()
            .acquire("job", 1, "ann", LONG)
            .await
            .unwrap()
            .is_some()
    );
    assert!(
        stores[0]
            .leases()
            .acquire("another job", 0, "ann", LONG)
            .await
            .unwrap()
            .is_some()
    );
}

async fn an_expired_lease_is_taken_over_and_its_holder_fenced(database: &TestDatabase) {
    let store = open(database).await;
    let old = acquire(&store, "ann", Duration::from_secs(1))
        .await
        .unwrap();
    eventually("the lease expires", async || {
        acquire(&store, "bob", LONG).await.is_some()
    })
    .await;
    assert!(is_fenced(&store, &old).await);
    store.leases().release(old).await.unwrap();
    assert_eq!(
        acquire(&store, "cy", LONG).await,
        None,
        "ann cannot release bob's lease"
    );
}

async fn a_released_lease_is_free_at_once_and_its_token_dead(database: &TestDatabase) {
    let store = open(database).await;
    let first = acquire(&store, "ann", LONG).await.unwrap();
    store.leases().release(first.clone()).await.unwrap();
    assert!(is_fenced(&store, &first).await);
    let second = acquire(&store, "ann", LONG).await.unwrap();
    assert_eq!(
        (
            is_fenced(&store, &first).await,
            is_fenced(&store, &second).await
        ),
        (true, false)
    );
}

async fn a_guarded_write_renews_its_lease(database: &TestDatabase) {
    let store = open(database).await;
    let lease = acquire(&store, "ann", LONG).await.unwrap();
    run_sql(&store, "UPDATE roomlog_leases SET expires = 1").await;
    assert!(!is_fenced(&store, &lease).await);
    assert_eq!(acquire(&store, "bob", LONG).await, None);
}

/// By the database's clock and settings, so a slow machine changes nothing.
async fn a_holder_that_falls_silent_keeps_nobody_waiting_past_one_term(database: &TestDatabase) {
    let store = open(database).await;
    let overlong = format!(
        "roomlog_leases WHERE expires > {{now}} + {}",
        LONG.as_micros()
    );
    let lease = acquire(&store, "ann", LONG).await.unwrap();
    assert_eq!(count(&store, &overlong).await, 0);

    let mut write = store.leases().guarded(&lease).await.unwrap();
    if database.is_postgres() {
        let idle = "SELECT CAST(setting AS BIGINT) FROM pg_settings WHERE name = 'idle_in_transaction_session_timeout'";
        assert_eq!(
            write.fetch::<(i64,)>(sql(idle)).await.unwrap(),
            [(LONG.as_millis() as i64,)]
        );
    }
    write.commit().await.unwrap();
    assert_eq!(count(&store, &overlong).await, 0);

    let mut lease_set = LeaseSet::new(
        store.leases(),
        "shared job",
        WorkerOptions {
            lease: LONG,
            poll: SHORT,
        },
    );
    assert_eq!(lease_set.share().await.unwrap().len(), 16);
    assert_eq!(
        count(&store, &overlong).await
            + count(&store, &overlong.replace("leases", "workers")).await,
        0
    );
}

/// Only a server can cut off a holder; on SQLite its lock lasts as long as its process.
#[tokio::test]
async fn a_holder_that_freezes_inside_a_write_is_cut_off_and_commits_nothing() {
    let database = TestDatabase::postgres().await;
    let store = open(&database).await;
    let lease = acquire(&store, "ann", Duration::from_secs(2))
        .await
        .unwrap();
    let mut frozen = store.leases().guarded(&lease).await.unwrap();
    frozen
        .execute(sql("UPDATE roomlog_partitions SET feed = 7"))
        .await
        .unwrap();
    eventually("bob takes over", async || {
        acquire(&store, "bob", LONG).await.is_some()
    })
    .await;
    assert!(frozen.commit().await.unwrap_err().is_transient());
    assert_eq!(count(&store, "roomlog_partitions WHERE feed = 7").await, 0);
}

/// Waits until the workers hold shares of these sizes, which cover every partition once.
async fn settle(workers: &mut [LeaseSet], shares: &[usize]) {
    eventually(&format!("the shares are {shares:?}"), async || {
        let (mut sizes, mut parts) = (Vec::new(), Vec::new());
        for worker in &mut *workers {
            let leases = worker.share().await.unwrap();
            sizes.push(leases.len());
            parts.extend(leases.iter().map(|lease| lease.part));
        }
        sizes.sort_unstable();
        parts.sort_unstable();
        sizes == shares && parts == Vec::from_iter(0..16)
    })
    .await;
}

async fn workers_share_the_partitions_evenly_as_they_come_and_go(database: &TestDatabase) {
    let store = open(database).await;
    let options = WorkerOptions {
        lease: Duration::from_secs(1),
        poll: SHORT,
    };
    let mut workers = [(); 3].map(|()| LeaseSet::new(store.leases(), "job", options));
    settle(&mut workers[..1], &[16]).await;
    settle(&mut workers, &[5, 5, 6]).await;

    workers[2].leave().await.unwrap();
    assert!(count(&store, "roomlog_workers").await <= 2);
    settle(&mut workers[..2], &[8, 8]).await;

    let silent = workers[1].share().await.unwrap();
    settle(&mut workers[..1], &[16]).await;
    for lease in silent {
        assert!(is_fenced(&store, &lease).await);
    }
    settle(&mut workers, &[5, 5, 6]).await;
}
