//! A room that fails is parked, and holds up no other.

use roomlog_core::{Entry, Refusal};
use roomlog_event_store::db::sql;
use roomlog_projections::{Projection, Rows};
use test_support::{TestDatabase, on_both_backends};

use crate::support::*;

on_both_backends!(
    an_error_or_a_panic_parks_only_its_room_until_the_code_is_fixed,
    a_checkout_past_the_bad_event_frees_the_room,
    a_missing_record_parks_only_its_room,
);

/// [`Totals`] with two bugs, which strike after it has changed a row.
pub struct Buggy;

impl Projection for Buggy {
    const NAME: &str = "totals";
    type Source = Tally;
    type Row = Total;

    fn project(event: Event, _: &Entry, rows: &mut Rows<Total>) -> Result<(), Refusal> {
        add_up(event.clone(), rows)?;
        match event {
            Event::Added(_, 13) => Err("unlucky \0 number".into()),
            Event::Added(_, 666) => panic!("beastly number"),
            _ => Ok(()),
        }
    }
}

/// Three rooms of one partition, so that they share a batch.
fn neighbours(service: &Service) -> Vec<String> {
    (0..)
        .map(|n| format!("r{n:03}"))
        .filter(|name| service.store.key(name).part == 0)
        .take(3)
        .collect()
}

async fn an_error_or_a_panic_parks_only_its_room_until_the_code_is_fixed(database: &TestDatabase) {
    let buggy = Service::open::<Buggy>(database).await;
    let rooms = neighbours(&buggy);
    for (room, amount) in rooms.iter().zip([13, 666, 5]) {
        let mut writer = buggy.writer(room).await;
        commit(&mut writer, &[added("x", 1)]).await;
        commit(&mut writer, &[added("x", 1000), added("x", amount)]).await;
        commit(&mut writer, &[added("x", 1)]).await;
    }
    buggy.catch_up().await;
    assert_eq!(
        buggy
            .totals("totals")
            .await
            .into_values()
            .collect::<Vec<_>>(),
        [1, 1, 1007]
    );
    assert_eq!(buggy.standing().await, (6, 2));

    let fixed = Service::open::<Totals>(database).await;
    eventually(async || {
        fixed.catch_up().await;
        fixed.standing().await == (0, 0)
    })
    .await;
    assert_eq!(
        fixed
            .totals("totals")
            .await
            .into_values()
            .collect::<Vec<_>>(),
        [1015, 1668, 1007]
    );
}

async fn a_checkout_past_the_bad_event_frees_the_room(database: &TestDatabase) {
    let service = Service::open::<Buggy>(database).await;
    let mut writer = service.writer("r").await;
    let good = commit(&mut writer, &[added("x", 1)]).await;
    commit(&mut writer, &[added("x", 13)]).await;
    service.catch_up().await;
    assert_eq!(service.standing().await, (1, 1));

    writer.checkout("undo", &origin(), good).await.unwrap();
    commit(&mut writer, &[added("x", 2)]).await;
    service.catch_up().await;
    assert_eq!(
        (service.totals("totals").await, service.standing().await),
        (totals([("r/x", 3)]), (0, 0))
    );
}

async fn a_missing_record_parks_only_its_room(database: &TestDatabase) {
    let service = Service::open::<Totals>(database).await;
    let rooms = neighbours(&service);
    for room in &rooms {
        let mut writer = service.writer(room).await;
        for _ in 0..3 {
            commit(&mut writer, &[added("x", 1)]).await;
        }
    }
    let delete = sql("DELETE FROM roomlog_records WHERE room = $1 AND position = 2")
        .bind(service.store.key(&rooms[1]).id);
    service.store.db().execute(delete).await.unwrap();

    service.catch_up().await;
    let totals = service.totals("totals").await;
    assert_eq!(totals.into_values().collect::<Vec<_>>(), [3, 1, 3]);
    assert_eq!(service.standing().await.1, 1);
}
