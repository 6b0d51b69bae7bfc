//! A server that is slow, silent or gone. A store that is to get by without its timeout has one
//! that never comes.

use std::time::Duration;

use futures_util::future::join_all;
use roomlog_core::Error;
use roomlog_event_store::db::sql;
use roomlog_event_store::{Appended, Store, StoreOptions};
use test_support::{Flow, OwnPostgres};

use crate::support::route::{Route, block_on, on_both_routes};
use crate::support::*;

on_both_routes!(
    a_silent_connection_is_given_up_and_what_it_held_is_freed,
    a_long_statement_is_waited_for,
    statements_that_wait_for_a_lock_are_called_slow_and_do_not_pile_up,
    a_commit_that_no_standby_has_is_stopped_and_never_acknowledged,
    a_statement_whose_caller_has_left_is_stopped,
);

fn endless() -> StoreOptions {
    StoreOptions {
        timeout: Duration::from_secs(24 * 3600),
        ..Default::default()
    }
}

/// A store that gives a statement this little time, on a database that is ready.
async fn impatient(route: &Route, connections: u32) -> Store {
    let options = StoreOptions {
        timeout: Duration::from_secs(1),
        connections,
        ..Default::default()
    };
    open_with_retries(&route.url, options).await
}

async fn a_silent_connection_is_given_up_and_what_it_held_is_freed(route: &Route) {
    let store = route.open(endless()).await;
    take(&store, "r").await;
    let mut transaction = store.db().begin(Duration::MAX).await.unwrap();
    transaction
        .execute(sql("UPDATE roomlog_rooms SET owner = 'ann'"))
        .await
        .unwrap();
    // These leave idle connections, which are lost too.
    join_all((0..4).map(|_| count(&store, "pg_sleep(0.1)"))).await;

    route.link.lose_connections();
    let lost = transaction.commit().await.unwrap_err();
    assert!(matches!(lost, Error::OutcomeUnknown(_)), "{lost:?}");
    assert_says(lost, "went silent");
    assert_eq!(take(&store, "r").await.epoch, 2);
    assert_eq!(count(&store, "roomlog_rooms WHERE owner = 'ann'").await, 0);
}

async fn a_long_statement_is_waited_for(route: &Route) {
    // Each of these hides something of the backend from whoever asks about it.
    route.server.administer(&[
        "ALTER ROLE roomlog SET track_activities = off",
        "CREATE ROLE ann",
    ]);
    let store = route.open(endless()).await;
    let mut transaction = store.db().begin(PATIENCE).await.unwrap();
    transaction
        .execute(sql("SET LOCAL ROLE ann"))
        .await
        .unwrap();
    assert_eq!(
        transaction
            .fetch(sql("SELECT count(*) FROM pg_sleep(4)"))
            .await,
        Ok(vec![(1_i64,)])
    );
}

async fn statements_that_wait_for_a_lock_are_called_slow_and_do_not_pile_up(route: &Route) {
    let bystander = route.bystander().await;
    let store = impatient(route, 3).await;
    let mut lock = bystander.db().begin(PATIENCE).await.unwrap();
    lock.execute(sql("LOCK roomlog_rooms")).await.unwrap();

    let waiting = "pg_stat_activity WHERE wait_event_type = 'Lock'";
    let mut failures = String::new();
    for _ in 0..4 {
        for outcome in join_all((0..6).map(|_| store.head("r"))).await {
            failures += &outcome.unwrap_err().to_string();
        }
        assert!(count(&bystander, waiting).await <= 3);
    }
    assert_says(failures, "was too slow: it had no answer in 1s");
    eventually("none is left", async || {
        count(&bystander, waiting).await == 0
    })
    .await;
}

async fn a_commit_that_no_standby_has_is_stopped_and_never_acknowledged(route: &Route) {
    let bystander = route.bystander().await;
    let head = take(&bystander, "r").await;
    let store = impatient(route, 3).await;
    route
        .server
        .administer(&["ALTER SYSTEM SET synchronous_standby_names = 'absent'"]);
    route.server.crash_and_restart();
    eventually("it is back", async || {
        store.head("r").await.is_ok() && bystander.head("r").await.is_ok()
    })
    .await;

    let waiting = "pg_stat_activity WHERE wait_event = 'SyncRep'";
    let send = async || {
        store
            .appender()
            .append(append(&head, "c1", &[note(1)]))
            .await
    };
    eventually("the commit can be read", async || {
        assert!(send().await.unwrap_err().is_transient());
        bystander.head("r").await.unwrap().position == 1
    })
    .await;
    for _ in 0..4 {
        assert!(send().await.unwrap_err().is_transient());
        assert!(count(&bystander, waiting).await <= 3);
    }
    eventually("none is left", async || {
        count(&bystander, waiting).await == 0
    })
    .await;

    route.server.administer(&[
        "ALTER SYSTEM RESET synchronous_standby_names",
        "SELECT pg_reload_conf()",
    ]);
    eventually("it is acknowledged", async || {
        matches!(send().await, Ok(Appended::Repeated(..)))
    })
    .await;
}

async fn a_statement_whose_caller_has_left_is_stopped(route: &Route) {
    let bystander = route.bystander().await;
    let store = route.open(endless()).await;
    let sleeping = "pg_stat_activity WHERE wait_event = 'PgSleep'";
    tokio::select! {
        _ = count(&store, "pg_sleep(3600)") => panic!("it woke"),
        () = eventually("it sleeps", async || count(&bystander, sleeping).await == 1) => {}
    }
    eventually("it is stopped", async || {
        count(&bystander, sleeping).await == 0
    })
    .await;
}

#[test]
fn a_primary_that_vanishes_is_left_for_the_one_that_takes_its_address() {
    let route = Route::direct();
    let successor = OwnPostgres::start_with("");
    let password = route.server.url().split(['@', ':']).nth(2).unwrap();
    successor.administer(&[&format!("ALTER ROLE roomlog PASSWORD '{password}'")]);
    block_on(async {
        let store = route.open(endless()).await;
        take(
            &Store::open(&format!("{}?password={password}", successor.url()))
                .await
                .unwrap(),
            "only there",
        )
        .await;
        route.link.point_at(Some(successor.address()));
        route.link.lose_connections();
        eventually("it has moved", async || {
            store.head("only there").await.is_ok()
        })
        .await;
    });
}

#[test]
fn a_connection_that_is_lost_while_it_is_made_holds_nothing_up() {
    let route = Route::direct();
    block_on(async {
        let store = Store::open_with(&format!("{}connect_timeout=0", route.url), &endless())
            .await
            .unwrap();
        let _only_connection = store.db().begin(Duration::MAX).await.unwrap();
        route.link.set_flow(Flow::Stalled);
        let mend = async {
            tokio::time::sleep(Duration::from_millis(500)).await;
            route.link.lose_connections();
            route.link.set_flow(Flow::Both);
        };
        assert_eq!(tokio::join!(count(&store, "roomlog_rooms"), mend).0, 0);
    });
}

#[test]
fn one_refusal_to_write_retires_every_connection_that_was_made_read_only() {
    let route = Route::direct();
    block_on(async {
        route.bystander().await;
        route.server.turn_read_only();
        let store = route.open(endless()).await;
        join_all((0..4).map(|_| count(&store, "pg_sleep(0.1)"))).await;
        route.server.turn_writable();
        let room = store.room("r", "board").unwrap();
        assert_says(store.rooms().create(&room).await.unwrap_err(), "read-only");
        store.rooms().create(&room).await.unwrap();
    });
}
