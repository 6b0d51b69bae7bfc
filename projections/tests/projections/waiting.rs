//! Waiting until the rows reflect a write.

use std::time::Duration;

use roomlog_core::Error;
use test_support::{TestDatabase, on_both_backends};

use crate::parking::Buggy;
use crate::support::*;

on_both_backends!(
    a_wait_returns_after_refused_appends,
    a_wait_times_out_until_a_checkout_is_projected,
    a_wait_fails_at_once_only_beyond_where_a_room_is_parked,
);

const PATIENT: Duration = Duration::from_secs(60);
const HASTY: Duration = Duration::from_millis(30);

async fn a_wait_returns_after_refused_appends(database: &TestDatabase) {
    let service = Service::open::<Totals>(database).await;
    let mut fenced = service.writer("r").await;
    let at = commit(&mut service.writer("r").await, &[added("x", 1)]).await;
    for _ in 0..100 {
        assert!(matches!(
            fenced
                .commit(&fresh_id(), &origin(), &[added("x", 1)])
                .await,
            Err(Error::Fenced(_))
        ));
    }
    service
        .working(
            BRISK,
            service
                .projections
                .wait_for("totals", "r", at, Duration::MAX),
        )
        .await
        .unwrap();
    assert_eq!(service.totals("totals").await, totals([("r/x", 1)]));
}

async fn a_wait_times_out_until_a_checkout_is_projected(database: &TestDatabase) {
    let service = Service::open::<Totals>(database).await;
    let wait = async |at| service.projections.wait_for("totals", "r", at, HASTY).await;
    let mut writer = service.writer("r").await;
    let kept = commit(&mut writer, &[added("x", 1)]).await;
    let undone = commit(&mut writer, &[added("x", 2)]).await;
    assert_eq!(refusal(wait(kept).await), "NotCaughtUp");
    service.catch_up().await;

    let back = writer.checkout("undo", &origin(), kept).await.unwrap().at;
    assert_eq!(refusal(wait(back).await), "NotCaughtUp");
    service.catch_up().await;
    assert_eq!((wait(back).await, wait(undone).await), (Ok(()), Ok(())));
    assert_eq!(service.totals("totals").await, totals([("r/x", 1)]));
}

async fn a_wait_fails_at_once_only_beyond_where_a_room_is_parked(database: &TestDatabase) {
    let service = Service::open::<Buggy>(database).await;
    let wait = async |at| {
        service
            .projections
            .wait_for("totals", "r", at, PATIENT)
            .await
    };
    let mut writer = service.writer("r").await;
    let good = commit(&mut writer, &[added("x", 1)]).await;
    let bad = commit(&mut writer, &[added("x", 13)]).await;
    service.catch_up().await;
    assert_eq!(refusal(wait(bad).await), "RoomParked");
    assert_eq!(wait(good).await, Ok(()));

    let back = writer.checkout("undo", &origin(), good).await.unwrap().at;
    assert_eq!(service.working(BRISK, wait(back)).await, Ok(()));
}
