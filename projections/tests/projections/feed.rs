//! Appends that are refused or stall must not hold up a worker, or be lost to it.

use std::time::Duration;

use roomlog::Writer;
use roomlog_core::Error;
use roomlog_event_store::db::sql;
use roomlog_event_store::{Store, StoreOptions, Until};
use roomlog_projections::Projector;
use test_support::{TestDatabase, on_both_backends};

use crate::support::*;

on_both_backends!(refused_appends_leave_no_lag);

async fn refused_appends_leave_no_lag(database: &TestDatabase) {
    let service = Service::open::<Totals>(database).await;
    let mut fenced = service.writer("r").await;
    commit(&mut service.writer("r").await, &[added("x", 1)]).await;
    for _ in 0..100 {
        let refused = fenced
            .commit(&fresh_id(), &origin(), &[added("x", 1)])
            .await;
        assert!(matches!(refused, Err(Error::Fenced(_))), "{refused:?}");
    }
    service.catch_up().await;
    assert_eq!(
        (service.totals("totals").await, service.standing().await),
        (totals([("r/x", 1)]), (0, 0))
    );
}

/// SQLite has one writer, so only on PostgreSQL can one commit stall while others go on.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_stalled_commit_and_an_open_transaction_hold_up_nothing_and_lose_nothing() {
    let database = TestDatabase::postgres().await;
    let service = Service::open::<Totals>(&database).await;
    let hasty = StoreOptions {
        timeout: Duration::from_secs(2),
        ..StoreOptions::default()
    };
    // Opening may itself run into so short a timeout.
    let open = async || {
        let store = Store::open_with(database.location(), &hasty).await?;
        Writer::<Tally>::open(&store, "stalled").await
    };
    let mut stalled = None;
    eventually(async || {
        stalled = open().await.ok();
        stalled.is_some()
    })
    .await;
    let mut stalled = stalled.unwrap();
    let elsewhere = (0..)
        .map(|n| format!("r{n}"))
        .find(|name| service.store.key(name).part != service.store.key("stalled").part)
        .unwrap();

    let mut blocker = service
        .store
        .db()
        .begin(Duration::from_secs(600))
        .await
        .unwrap();
    blocker
        .execute(sql(
            "UPDATE roomlog_rooms SET epoch = epoch WHERE name = 'stalled'",
        ))
        .await
        .unwrap();

    let scenario = async {
        let timed_out = stalled.commit("slow", &origin(), &[added("x", 1)]).await;
        assert!(
            matches!(timed_out, Err(Error::OutcomeUnknown(_))),
            "{timed_out:?}"
        );
        commit(&mut service.writer(&elsewhere).await, &[added("x", 5)]).await;
        let other = format!("{elsewhere}/x");
        eventually(async || service.totals("totals").await == totals([(&other, 5)])).await;

        blocker.rollback().await.unwrap();
        eventually(async || {
            stalled
                .commit("slow", &origin(), &[added("x", 1)])
                .await
                .is_ok()
        })
        .await;
        eventually(async || service.standing().await == (0, 0)).await;
        assert_eq!(
            service.totals("totals").await,
            totals([(&other, 5), ("stalled/x", 1)])
        );
    };
    let mut worker = Projector::new(&service.projections, &cartridges(), BRISK);
    tokio::select! {
        () = scenario => {}
        ended = roomlog_event_store::run_worker(service.store.feed(), &mut worker, BRISK, Until::Dropped, &|_| {}) => panic!("the worker ended: {ended:?}"),
    }
}
