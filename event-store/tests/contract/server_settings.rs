//! No setting of the server, the database or the role changes a result.

use roomlog_event_store::db::sql;
use roomlog_event_store::{Appended, Store, StoreOptions};
use sqlx::{Connection, PgConnection};
use test_support::{OwnPostgres, Pooler};

use crate::support::route::{Route, block_on, on_both_routes};
use crate::support::*;

on_both_routes!(
    a_write_waits_for_a_lock_and_then_goes_on,
    whatever_is_acknowledged_survives_a_crash
);

async fn a_write_waits_for_a_lock_and_then_goes_on(route: &Route) {
    let bystander = route.bystander().await;
    route.server.administer(&[
        "ALTER DATABASE postgres SET default_transaction_isolation = serializable",
        "ALTER ROLE roomlog SET lock_timeout = 1",
        "ALTER ROLE roomlog SET statement_timeout = 1500",
    ]);
    let store = route.open(StoreOptions::default()).await;
    let head = take(&store, "r").await;

    let mut rival = bystander.db().begin(PATIENCE).await.unwrap();
    rival
        .execute(sql("UPDATE roomlog_partitions SET feed = feed"))
        .await
        .unwrap();
    let release = async {
        let waiting = "pg_stat_activity WHERE wait_event_type = 'Lock' AND query_start < now() - interval '2 seconds'";
        eventually("the append has waited", async || {
            count(&bystander, waiting).await == 1
        })
        .await;
        rival.commit().await.unwrap();
    };
    let appended = async {
        assert_eq!(
            store
                .appender()
                .append(append(&head, "c1", &[note(1)]))
                .await,
            Ok(Appended::Stored)
        )
    };
    tokio::join!(appended, release);
}

async fn whatever_is_acknowledged_survives_a_crash(route: &Route) {
    route.server.administer(&[
        "ALTER SYSTEM SET synchronous_commit = off",
        "ALTER SYSTEM SET wal_writer_delay = '10s'",
        "ALTER SYSTEM SET bgwriter_lru_maxpages = 0",
    ]);
    route.server.crash_and_restart();
    let store = route.open(StoreOptions::default()).await;

    store
        .rooms()
        .create(&store.room("created", "board").unwrap())
        .await
        .unwrap();
    route.server.crash_and_restart();
    assert_eq!(
        count(
            &route.bystander().await,
            "roomlog_rooms WHERE name = 'created'"
        )
        .await,
        1
    );

    eventually("it is back", async || store.head("created").await.is_ok()).await;
    let mut transaction = store.db().begin(PATIENCE).await.unwrap();
    transaction
        .execute(sql("UPDATE roomlog_rooms SET owner = 'ann'"))
        .await
        .unwrap();
    transaction.commit().await.unwrap();
    route.server.crash_and_restart();
    assert_eq!(
        count(
            &route.bystander().await,
            "roomlog_rooms WHERE owner = 'ann'"
        )
        .await,
        1
    );
}

#[test]
fn others_who_share_a_poolers_backend_get_none_of_our_settings() {
    let server = OwnPostgres::start_with("");
    let pooler = Pooler::start(&server, 1);
    block_on(async {
        let store = Store::open(&pooler.url()).await.unwrap();
        writer(&store, "r")
            .await
            .commit("c1", &ann(), &[note(1)])
            .await
            .unwrap();
        let changed = "pg_settings WHERE source = 'session' AND name <> 'application_name' AND setting <> reset_val
            AND name NOT IN ('TimeZone', 'DateStyle') AND name NOT LIKE 'transaction%'";
        assert!(count(&store, changed).await > 0);

        let options = pooler
            .url()
            .parse::<sqlx::postgres::PgConnectOptions>()
            .unwrap()
            .extra_float_digits(None);
        let mut other = PgConnection::connect_with(&options).await.unwrap();
        let query = sqlx::raw_sql(sqlx::AssertSqlSafe(format!("SELECT name FROM {changed}")));
        assert_eq!(query.fetch_all(&mut other).await.unwrap().len(), 0);
    });
}

#[tokio::test]
async fn a_stronger_promise_of_durability_is_kept() {
    let database = TestDatabase::postgres().await;
    for (given, used) in [("off", "on"), ("remote_apply", "remote_apply")] {
        let url = proxy::with_parameters(
            &database,
            &format!("options=-c%20synchronous_commit%3D{given}"),
        );
        let store = Store::open(&url).await.unwrap();
        let setting = store
            .db()
            .read(sql("SELECT current_setting('synchronous_commit')"))
            .await;
        assert_eq!(setting, Ok(vec![(used.to_owned(),)]));
    }
}

#[tokio::test]
async fn sqlite_syncs_to_the_medium() {
    let database = TestDatabase::sqlite();
    let store = open(&database).await;
    for (pragma, value) in [("synchronous", 2), ("fullfsync", 1)] {
        assert_eq!(
            store.db().write(sql(format!("PRAGMA {pragma}"))).await,
            Ok(vec![(value,)]),
            "{pragma}"
        );
    }
}

#[tokio::test]
async fn tables_that_a_role_cannot_see_are_named_and_not_made_again() {
    let server = OwnPostgres::start_with("");
    Store::open(server.url()).await.unwrap();
    server.administer(&[
        "CREATE ROLE ann LOGIN PASSWORD 'ann'",
        "CREATE SCHEMA ann AUTHORIZATION ann",
        "REVOKE USAGE ON SCHEMA public FROM PUBLIC",
    ]);
    let as_ann = format!("{}?user=ann&password=ann", server.url());
    for read_only in [true, false] {
        let opened = Store::open_with(
            &as_ann,
            &StoreOptions {
                read_only,
                ..Default::default()
            },
        )
        .await;
        assert_says(refusal(opened), "GRANT USAGE ON SCHEMA public TO ann");
    }

    for options in [
        "search_path=Public,ann",
        "search_path=%22public%22,ann",
        "quote_all_identifiers=on",
    ] {
        let opened = Store::open(&format!("{as_ann}&options=-c%20{options}")).await;
        assert_says(refusal(opened), "on which the role ann has no USAGE");
    }

    let apart = format!("{as_ann}&options[search_path]=ann");
    let reader = Store::open_with(
        &apart,
        &StoreOptions {
            read_only: true,
            ..Default::default()
        },
    )
    .await;
    assert_says(reader.unwrap_err(), "not on the search_path: public");
    assert_eq!(
        count(
            &Store::open(&apart).await.unwrap(),
            "pg_tables WHERE tablename = 'roomlog_rooms'"
        )
        .await,
        2
    );
}
