//! One version of a read model takes over from another.

use roomlog_core::{Entry, Error, Refusal};
use roomlog_projections::BuildState::{Building, Live, Standby};
use roomlog_projections::{Projection, Query, Rows};
use test_support::{TestDatabase, on_both_backends};

use crate::parking::Buggy;
use crate::support::*;

on_both_backends!(
    readers_see_a_whole_version_while_another_takes_over,
    a_version_does_not_take_over_while_it_parks_a_served_room,
    old_and_new_run_together_and_roll_back,
    a_slower_older_version_does_not_displace_the_newest,
    only_a_version_out_of_use_is_retired,
);

/// Version 1, caught up with 5 in `r/x`.
async fn first_version(database: &TestDatabase) -> Service {
    let service = Service::open::<Scaled<1>>(database).await;
    commit(&mut service.writer("r").await, &[added("x", 5)]).await;
    service.catch_up().await;
    service
}

async fn readers_see_a_whole_version_while_another_takes_over(database: &TestDatabase) {
    let (old, new) = (
        Service::open::<Scaled<1>>(database).await,
        Service::open::<Scaled<2>>(database).await,
    );
    for room in 0..40 {
        commit(&mut old.writer(&format!("r{room}")).await, &[added("x", 1)]).await;
    }
    old.catch_up().await;
    let typed = new.projections.rows::<Scaled<2>>(&Query::default()).await;
    assert!(matches!(typed, Err(Error::Unavailable(_))));
    let after = new
        .projections
        .query(
            "totals",
            &Query {
                limit: Some(1),
                ..Query::default()
            },
        )
        .await
        .unwrap()
        .next;

    let reads_version = async |version| {
        let found = new
            .projections
            .query("totals", &Query::default())
            .await
            .unwrap();
        let rows: Vec<_> = found.rows.into_iter().map(|row| row.data).collect();
        assert_eq!(
            rows,
            vec![format!(r#"{{"total":{}}}"#, found.version.unwrap()); 40]
        );
        found.version == Some(version)
    };
    assert!(reads_version(1).await);
    new.working(BRISK, eventually(async || reads_version(2).await))
        .await;
    assert_eq!(
        refusal(
            new.projections
                .query(
                    "totals",
                    &Query {
                        after,
                        ..Query::default()
                    }
                )
                .await
        ),
        "VersionChanged"
    );
}

struct BuggySecond;

impl Projection for BuggySecond {
    const NAME: &str = "totals";
    const VERSION: u32 = 2;
    type Source = Tally;
    type Row = Total;

    fn project(event: Event, record: &Entry, rows: &mut Rows<Total>) -> Result<(), Refusal> {
        Buggy::project(event, record, rows)
    }
}

async fn a_version_does_not_take_over_while_it_parks_a_served_room(database: &TestDatabase) {
    let (old, buggy) = (
        Service::open::<Scaled<1>>(database).await,
        Service::open::<BuggySecond>(database).await,
    );
    commit(&mut old.writer("r").await, &[added("x", 13)]).await;
    old.catch_up().await;
    buggy.catch_up().await;
    assert_eq!(buggy.builds().await, [(1, Live), (2, Building)]);
    assert_eq!(buggy.totals("totals").await, totals([("r/x", 13)]));

    let fixed = Service::open::<Scaled<2>>(database).await;
    assert_eq!(fixed.projections.retry("totals", None).await, Ok(1));
    fixed.catch_up().await;
    assert_eq!(fixed.builds().await, [(1, Standby), (2, Live)]);
    assert_eq!(fixed.totals("totals").await, totals([("r/x", 26)]));
}

async fn old_and_new_run_together_and_roll_back(database: &TestDatabase) {
    let (old, new) = (
        first_version(database).await,
        Service::open::<Scaled<2>>(database).await,
    );
    commit(&mut old.writer("r").await, &[added("x", 1)]).await;
    tokio::join!(old.catch_up(), new.catch_up());
    assert_eq!(old.builds().await, [(1, Standby), (2, Live)]);
    assert_eq!(
        (old.totals("totals").await, new.totals("totals").await),
        (totals([("r/x", 6)]), totals([("r/x", 12)]))
    );

    commit(&mut old.writer("r").await, &[added("x", 1)]).await;
    old.projections.activate("totals").await.unwrap();
    assert_eq!(
        old.builds().await,
        [(1, Standby), (2, Live)],
        "it must catch up first"
    );
    old.catch_up().await;
    new.catch_up().await;
    assert_eq!(old.builds().await, [(1, Live), (2, Standby)]);
    assert_eq!(old.view("totals").await, Ok(totals([("r/x", 7)])));
}

async fn a_slower_older_version_does_not_displace_the_newest(database: &TestDatabase) {
    let (first, second) = (
        first_version(database).await,
        Service::open::<Scaled<2>>(database).await,
    );
    second.projections.rebuild("totals").await.unwrap();
    Service::open::<Scaled<3>>(database).await.catch_up().await;
    second.catch_up().await;
    assert_eq!(
        first.builds().await,
        [(1, Standby), (2, Standby), (3, Live)]
    );
}

async fn only_a_version_out_of_use_is_retired(database: &TestDatabase) {
    let (old, new) = (
        first_version(database).await,
        Service::open::<Scaled<2>>(database).await,
    );
    assert_eq!(
        refusal(new.projections.retire("totals", 1, false).await),
        "InvalidInput",
        "it is live"
    );
    new.catch_up().await;
    assert_eq!(
        refusal(old.projections.retire("totals", 1, false).await),
        "InvalidInput",
        "it is the binary's own"
    );
    assert!(matches!(
        new.projections.retire("totals", 9, false).await,
        Err(Error::NotFound(_))
    ));

    assert_eq!(new.projections.retire("totals", 1, false).await, Ok(1));
    assert_eq!(
        (new.builds().await, new.stored_rows().await),
        (vec![(2, Live)], 1)
    );
    assert_eq!(
        old.totals("totals").await,
        totals([("r/x", 10)]),
        "an old binary falls back on the live version"
    );
    assert_eq!(new.projections.retire("totals", 2, true).await, Ok(1));
    assert_eq!(new.stored_rows().await, 0);
}
