//! When a worker wakes, and when it rests. Notifications only save time, and only PostgreSQL has
//! them.

use std::time::Duration;

use roomlog_event_store::db::sql;
use roomlog_event_store::{Step, Store, StoreOptions, Worker, WorkerOptions};
use roomlog_projections::{Definition, Projections, Projector};
use test_support::{Flow, OwnPostgres, Proxy, TestDatabase, on_both_backends};

use crate::league::Chain;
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

/// No step of a model across rooms ends while the worker waits for it.
#[test]
fn a_worker_comes_to_rest_on_a_slow_link() {
    let server = OwnPostgres::start_with("");
    let link = Proxy::start(Some(server.address()));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let options = StoreOptions {
            partitions: 1,
            ..StoreOptions::default()
        };
        let store = Store::open_with(&server.url_through(&link), &options)
            .await
            .unwrap();
        let definitions = [Definition::ordered_fold::<Chain<1>>().unwrap()];
        let service = Service {
            projections: Projections::new(&store, definitions).unwrap(),
            store,
        };
        commit(&mut service.writer("r").await, &[added("x", 1)]).await;
        service.catch_up().await;

        link.set_flow(Flow::Slow(Duration::from_millis(60)));
        let resting = tokio::time::timeout(Duration::from_secs(120), service.catch_up());
        resting.await.expect("it finds that it has nothing to do");
    });
}
