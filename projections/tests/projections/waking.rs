//! Notifications only save time, and only PostgreSQL has them.

use std::time::Duration;

use roomlog_event_store::db::sql;
use roomlog_event_store::{Step, Worker, WorkerOptions};
use roomlog_projections::Projector;
use test_support::{TestDatabase, on_both_backends};

use crate::support::*;

on_both_backends!(with_no_notification_an_append_is_found_by_the_next_poll);

const LISTENERS: &str =
    "FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'";

async fn append_and_see(elsewhere: &Service, total: u64) {
    commit(&mut elsewhere.writer("r").await, &[added("x", 1)]).await;
    eventually(async || elsewhere.totals("totals").await == totals([("r/x", total)])).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn another_stores_append_is_heard_without_polling() {
    let database = TestDatabase::postgres().await;
    let (service, elsewhere) = (
        Service::open::<Totals>(&database).await,
        Service::open::<Totals>(&database).await,
    );
    let hour = Duration::from_secs(3600);
    let scenario = async {
        for total in 1..=5 {
            append_and_see(&elsewhere, total).await;
        }
    };
    service
        .working(
            WorkerOptions {
                lease: hour,
                poll: hour,
            },
            scenario,
        )
        .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_append_arrives_after_the_listener_is_cut_off() {
    let database = TestDatabase::postgres().await;
    let (service, elsewhere) = (
        Service::open::<Totals>(&database).await,
        Service::open::<Totals>(&database).await,
    );
    let count = async |what: &str| {
        elsewhere
            .store
            .db()
            .read::<(i64,)>(sql(format!("SELECT count({what}) {LISTENERS}")))
            .await
            .unwrap()[0]
            .0
    };
    let scenario = async {
        append_and_see(&elsewhere, 1).await;
        eventually(async || count("*").await == 1).await;
        assert_eq!(count("pg_terminate_backend(pid, 10000)").await, 1);
        append_and_see(&elsewhere, 2).await;
        eventually(async || count("*").await == 1).await;
    };
    service
        .working(
            WorkerOptions {
                poll: Duration::from_millis(200),
                ..BRISK
            },
            scenario,
        )
        .await;
}

/// A worker that is stepped by hand listens to nothing. One poll is its steps until it has no work.
async fn with_no_notification_an_append_is_found_by_the_next_poll(database: &TestDatabase) {
    let (service, elsewhere) = (
        Service::open::<Totals>(database).await,
        Service::open::<Totals>(database).await,
    );
    let mut worker = Projector::new(&service.projections, &cartridges(), BRISK);
    let mut poll = async || while worker.step(&|_| {}).await.unwrap() == Step::Worked {};
    poll().await;
    for total in 1..=3 {
        commit(&mut elsewhere.writer("r").await, &[added("x", 1)]).await;
        poll().await;
        assert_eq!(elsewhere.totals("totals").await, totals([("r/x", total)]));
    }
}
