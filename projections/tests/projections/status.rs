//! What the status shows.

use roomlog::Writer;
use roomlog_core::Refusal;
use roomlog_event_store::Worker;
use roomlog_event_store::db::sql;
use roomlog_projections::Projector;
use roomlog_sdk::Fold;
use test_support::{TestDatabase, on_both_backends};

use crate::parking::Buggy;
use crate::support::*;

on_both_backends!(
    status_shows_lag_and_holders,
    a_parked_room_shows_its_place_cause_and_growing_back_off,
    an_unknown_event_type_parks_only_its_room,
);

async fn status_shows_lag_and_holders(database: &TestDatabase) {
    let service = Service::open::<Totals>(database).await;
    commit(
        &mut service.writer("r").await,
        &[added("x", 1), added("x", 1)],
    )
    .await;
    service
        .store
        .db()
        .execute(sql("UPDATE roomlog_feed SET time = time - 3600000000"))
        .await
        .unwrap();
    let status = async || service.projections.status().await.unwrap().remove(0);
    let before = status().await;
    assert_eq!((before.lag, before.holders.len()), (2, 0));
    assert!(before.lag_seconds >= 3600.0, "{before:?}");

    let mut worker = Projector::new(&service.projections, &cartridges(), BRISK);
    worker.step(&|_| {}).await.unwrap();
    let after = status().await;
    assert_eq!((after.lag, after.lag_seconds), (0, 0.0));
    assert_eq!(
        after.holders.into_values().collect::<Vec<_>>(),
        [u32::from(service.store.partitions())]
    );
    worker.leave().await.unwrap();
    assert!(status().await.holders.is_empty());
}

async fn a_parked_room_shows_its_place_cause_and_growing_back_off(database: &TestDatabase) {
    let service = Service::open::<Buggy>(database).await;
    let mut writer = service.writer("r").await;
    commit(&mut writer, &[added("x", 1)]).await;
    let bad = commit(&mut writer, &[added("x", 13)]).await;
    commit(&mut service.writer("healthy").await, &[added("x", 1)]).await;
    service.catch_up().await;
    let parked = async || {
        service
            .projections
            .status()
            .await
            .unwrap()
            .remove(0)
            .parked_rooms
            .remove(0)
    };
    let first = parked().await;
    assert_eq!((first.room.as_str(), first.place), ("r", bad.to_string()));
    assert!(
        first.cause.contains("unlucky")
            && first.retry_in_seconds <= f64::from(1 << (first.attempts - 1))
    );

    assert_eq!(
        service.projections.retry("totals", Some("healthy")).await,
        Ok(0)
    );
    for _ in 0..9 {
        assert_eq!(service.projections.retry("totals", Some("r")).await, Ok(1));
        service.catch_up().await;
    }
    let last = parked().await;
    assert!(
        last.attempts >= 10 && (100.0..=300.0).contains(&last.retry_in_seconds),
        "{last:?}"
    );
    service.catch_up().await;
    assert_eq!(
        parked().await.attempts,
        last.attempts,
        "it is left alone while it backs off"
    );
}

/// [`Tally`] as a newer binary has it.
#[roomlog::state]
#[derive(Default)]
struct NewerTally;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
enum NewerEvent {
    Doubled(String),
}

impl Fold for NewerTally {
    const NAME: &str = "tally";
    type Event = NewerEvent;

    fn apply(&mut self, _: NewerEvent) -> Result<(), Refusal> {
        Ok(())
    }
}

impl roomlog::Snapshot for NewerTally {
    const SCHEMA_VERSION: u32 = 1;
}

test_support::no_rules!(for NewerTally);

async fn an_unknown_event_type_parks_only_its_room(database: &TestDatabase) {
    let service = Service::open::<Totals>(database).await;
    let mut newer = Writer::<NewerTally>::open(&service.store, "newer")
        .await
        .unwrap();
    newer
        .commit("double", &origin(), &[NewerEvent::Doubled("x".into())])
        .await
        .unwrap();
    commit(&mut service.writer("r").await, &[added("x", 1)]).await;
    service.catch_up().await;
    assert_eq!(
        (service.totals("totals").await, service.standing().await),
        (totals([("r/x", 1)]), (1, 1))
    );
    let parked = service
        .projections
        .status()
        .await
        .unwrap()
        .remove(0)
        .parked_rooms
        .remove(0);
    assert!(
        parked.room == "newer" && parked.cause.contains("Doubled"),
        "{parked:?}"
    );
}
