//! Each part of a PostgreSQL URL is honoured, or refused by name.

use roomlog_event_store::db::{identify, sql};
use roomlog_event_store::{Store, StoreOptions};
use test_support::OwnPostgres;

use crate::support::*;

#[test]
fn hosts_and_names_are_read_as_libpq_reads_them() {
    for (url, label) in [
        (
            "postgres://ann@one,two:5433/game",
            "game at one:5432,two:5433",
        ),
        (
            "postgres://ann:a@b@[::1]:5433,[::2]/a%20game",
            "a game at [::1]:5433,[::2]:5432",
        ),
        (
            "postgres://ann@ignored:1/game?host=one,two&port=7",
            "game at one:7,two:7",
        ),
        (
            "postgresql:///game?hostaddr=127.0.0.1,127.0.0.2&port=1,2",
            "game at 127.0.0.1:1,127.0.0.2:2",
        ),
        (
            "postgres://ann@%2Frun%2Fpostgresql/a+b",
            "a+b at /run/postgresql",
        ),
        (
            "postgres://ann@one:5432?dbname=a+b&sslcrl=\n",
            "a+b at one:5432",
        ),
    ] {
        assert_eq!(
            identify(url),
            Ok((None, format!("the database {label}"))),
            "{url}"
        );
    }
}

#[test]
fn a_parameter_that_would_not_be_honoured_is_refused_by_name() {
    for parameter in [
        "sslcrl=revoked.pem",
        "require_auth=scram-sha-256",
        "channel_binding=require",
        "gssencmode=require",
        "sslmode=verify-ca",
        "sslmode=verify_full",
        "ssl_min_protocol_version=TLSv1.3",
        "target_session_attrs=prefer-standby",
        "load_balance_hosts=random",
        "keepalives_idle=5",
        "service=game",
        "passfile=secrets",
        "ssl=true",
        "sslmdoe=require",
        "connect_timeout=soon",
        "port=1,2,3",
        "port=70000",
        "hostaddr=one,two",
        "hostaddr=127.0.0.1",
    ] {
        let (name, _) = parameter.split_once('=').unwrap();
        assert_says(
            refusal(identify(&format!("postgres://one,two/game?{parameter}"))),
            &format!("{name:?}"),
        );
    }
}

#[tokio::test]
async fn parameters_reach_the_server() {
    let database = TestDatabase::postgres().await;
    let parameters = "fallback_application_name=a+b&options=-c+work_mem%3D5MB&options[temp_buffers]=9MB\
        &connect_timeout=30&channel_binding=prefer&client_encoding=UTF8&target_session_attrs=primary";
    let store = Store::open(&proxy::with_parameters(&database, parameters))
        .await
        .unwrap();
    let query = sql(
        "SELECT concat_ws(' ', current_setting('application_name'), current_setting('work_mem'), current_setting('temp_buffers'))",
    );
    assert_eq!(
        store.db().read(query).await,
        Ok(vec![("a+b 5MB 9MB".to_owned(),)])
    );
}

async fn port_reached(store: &Store) -> Option<u16> {
    let port = store
        .db()
        .read_first::<(i64,)>(sql("SELECT CAST(inet_server_port() AS BIGINT)"))
        .await;
    Some(port.ok()??.0 as u16)
}

#[tokio::test]
async fn the_host_of_the_kind_asked_for_is_found_and_followed_through_a_failover() {
    let (standby, primary) = (OwnPostgres::start_with(""), OwnPostgres::start_with(""));
    for server in [&standby, &primary] {
        Store::open(server.url()).await.unwrap();
        server.administer(&["CREATE ROLE ann LOGIN SUPERUSER PASSWORD 'ann'"]);
    }
    standby.restart_as_standby();
    let (_socket, closed) = closed_port();
    let url = format!(
        "postgres://ann:ann@{closed},{},{}/postgres",
        standby.address(),
        primary.address()
    );

    let reading = StoreOptions {
        read_only: true,
        ..Default::default()
    };
    for (kind, server) in [
        ("any", &standby),
        ("read-write", &primary),
        ("primary", &primary),
        ("read-only", &standby),
        ("standby", &standby),
    ] {
        let store = Store::open_with(&format!("{url}?target_session_attrs={kind}"), &reading)
            .await
            .unwrap();
        assert_eq!(
            port_reached(&store).await,
            Some(server.address().port()),
            "{kind}"
        );
    }
    let refused = Store::open(&format!(
        "{}?target_session_attrs=read-write",
        standby.url()
    ))
    .await
    .unwrap_err();
    assert_says(
        refused,
        "is read-only, which target_session_attrs rules out",
    );

    // A store that writes need not be told.
    let store = Store::open(&url).await.unwrap();
    assert_eq!(port_reached(&store).await, Some(primary.address().port()));
    primary.restart_as_standby();
    standby.administer(&["SELECT pg_promote()"]);
    eventually("it has moved", async || {
        port_reached(&store).await == Some(standby.address().port())
    })
    .await;
    writer(&store, "r")
        .await
        .commit("c1", &ann(), &[note(1)])
        .await
        .unwrap();
}
