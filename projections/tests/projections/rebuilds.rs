//! Rebuilding a read model, or one room of it.

use roomlog_core::Error;
use roomlog_event_store::Worker;
use roomlog_event_store::db::sql;
use roomlog_projections::BuildState::{Building, Live};
use roomlog_projections::Projector;
use test_support::{TestDatabase, on_both_backends};

use crate::support::*;

on_both_backends!(
    a_rebuild_replaces_every_row_at_once,
    a_running_worker_rebuilds_one_room_alone,
    a_rebuild_with_no_live_version_still_builds_beside,
    a_takeover_that_was_cut_short_is_tidied_by_the_next_worker,
);

/// Two rooms whose rows say 99, where their events say 1 and 2.
async fn spoiled(database: &TestDatabase) -> Service {
    let service = Service::open::<Totals>(database).await;
    commit(&mut service.writer("a").await, &[added("x", 1)]).await;
    commit(&mut service.writer("b").await, &[added("x", 2)]).await;
    service.catch_up().await;
    service
        .store
        .db()
        .execute(sql("UPDATE roomlog_rows SET data = $1").bind(r#"{"total":99}"#))
        .await
        .unwrap();
    service
}

async fn a_rebuild_replaces_every_row_at_once(database: &TestDatabase) {
    let service = spoiled(database).await;
    for _ in 0..2 {
        service.projections.rebuild("totals").await.unwrap();
    }
    assert_eq!(service.builds().await, [(1, Live), (1, Building)]);
    assert_eq!(
        service.totals("totals").await,
        totals([("a/x", 99), ("b/x", 99)])
    );
    service.catch_up().await;
    assert_eq!(
        service.totals("totals").await,
        totals([("a/x", 1), ("b/x", 2)])
    );
    assert_eq!(
        (service.builds().await, service.stored_rows().await),
        (vec![(1, Live)], 2)
    );
    let of_dropped =
        "roomlog_cursors WHERE build IN (SELECT build FROM roomlog_builds WHERE state = 'dropped')";
    assert_eq!(service.count(of_dropped).await, 0);
}

async fn a_running_worker_rebuilds_one_room_alone(database: &TestDatabase) {
    let service = spoiled(database).await;
    let mut worker = Projector::new(&service.projections, &cartridges(), BRISK);
    worker.step(&|_| {}).await.unwrap();
    service
        .projections
        .rebuild_room("totals", "a")
        .await
        .unwrap();
    assert_eq!(service.standing().await, (1, 0));
    eventually(async || worker.step(&|_| {}).await.is_ok() && service.standing().await == (0, 0))
        .await;
    assert_eq!(
        service.totals("totals").await,
        totals([("a/x", 1), ("b/x", 99)])
    );
    assert!(matches!(
        service.projections.rebuild_room("totals", "absent").await,
        Err(Error::NotFound(_))
    ));
}

async fn a_rebuild_with_no_live_version_still_builds_beside(database: &TestDatabase) {
    let old = spoiled(database).await;
    Service::open::<Scaled<2>>(database).await.catch_up().await;
    old.projections.retire("totals", 2, true).await.unwrap();
    old.projections.rebuild("totals").await.unwrap();
    old.catch_up().await;
    assert_eq!(old.builds().await, [(1, Live)]);
    assert_eq!(old.totals("totals").await, totals([("a/x", 1), ("b/x", 2)]));
}

async fn a_takeover_that_was_cut_short_is_tidied_by_the_next_worker(database: &TestDatabase) {
    let (old, new) = (
        spoiled(database).await,
        Service::open::<Scaled<2>>(database).await,
    );
    new.catch_up().await;
    let only_the_commit =
        "UPDATE roomlog_builds SET state = CASE version WHEN 1 THEN 'live' ELSE 'dropped' END";
    old.store.db().execute(sql(only_the_commit)).await.unwrap();
    old.catch_up().await;
    assert_eq!(
        old.view("totals").await,
        Ok(totals([("a/x", 99), ("b/x", 99)]))
    );
    assert_eq!(old.stored_rows().await, 2);
}
