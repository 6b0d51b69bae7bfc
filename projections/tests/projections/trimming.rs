//! The feed is trimmed behind its slowest reader.

use test_support::{TestDatabase, on_both_backends};

use crate::support::*;

on_both_backends!(
    a_dead_version_holds_the_feed_back_until_it_is_retired,
    a_build_whose_place_was_trimmed_misses_nothing,
    a_worker_trims_what_is_old,
);

async fn play(service: &Service, commits: usize) {
    let mut writer = service.writer("r").await;
    for _ in 0..commits {
        commit(&mut writer, &[added("x", 1)]).await;
    }
}

async fn a_dead_version_holds_the_feed_back_until_it_is_retired(database: &TestDatabase) {
    let old = Service::open::<Scaled<1>>(database).await;
    play(&old, 3).await;
    old.catch_up().await;
    assert_eq!(old.projections.trim_feed().await, Ok(2));

    let new = Service::open::<Scaled<2>>(database).await;
    play(&new, 4).await;
    new.catch_up().await;
    assert_eq!(new.totals("totals").await, totals([("r/x", 14)]));
    assert_eq!(new.projections.trim_feed().await, Ok(0));
    assert!(new.status_of("totals", 1).await.holds_back_feed);
    assert!(!new.status_of("totals", 2).await.holds_back_feed);

    new.projections.retire("totals", 1, false).await.unwrap();
    assert_eq!(new.projections.trim_feed().await, Ok(4));
    assert_eq!(new.count("roomlog_feed").await, 1);
}

async fn a_build_whose_place_was_trimmed_misses_nothing(database: &TestDatabase) {
    let service = Service::open::<Totals>(database).await;
    play(&service, 1).await;
    service.catch_up().await;
    play(&service, 3).await;
    service
        .execute("DELETE FROM roomlog_feed WHERE feed < 4")
        .await;
    service.catch_up().await;
    assert_eq!(service.totals("totals").await, totals([("r/x", 4)]));
}

async fn a_worker_trims_what_is_old(database: &TestDatabase) {
    let service = Service::open::<Totals>(database).await;
    play(&service, 5).await;
    service
        .execute("UPDATE roomlog_feed SET time = 0 WHERE feed IN (1, 2, 4)")
        .await;
    service.catch_up().await;
    assert_eq!(service.count("roomlog_feed").await, 3);
}
