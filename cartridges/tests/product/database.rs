//! The binary on a database as it finds it.

use roomlog_event_store::db::sql;
use test_support::{OwnPostgres, TestDatabase, WallClock, on_both_backends, wait_until};

use crate::support::*;

on_both_backends!(
    another_number_of_partitions_is_refused,
    the_first_and_last_times_work_in_every_reader
);

async fn another_number_of_partitions_is_refused(database: &TestDatabase) {
    let roomlog = stock(database.location());
    roomlog
        .pipe("import - --partitions 4 --json", &set("r", "k", "1", ""))
        .object(0);
    for command in ["import - --partitions 7", "state r --partitions 16"] {
        roomlog
            .run(command)
            .could_not_run(&["--partitions", "created with 4"]);
    }
    for command in ["state r", "state r --partitions 4"] {
        assert_eq!(roomlog.get(command)["at"], "1@1");
    }
}

async fn the_first_and_last_times_work_in_every_reader(database: &TestDatabase) {
    let roomlog = stock(database.location());
    let times = [
        "-009999-01-01T00:00:00Z",
        "0000-02-29T00:00:00.5Z",
        "9999-12-31T23:59:59.999999Z",
    ];
    for (room, time) in ["a", "b", "c"].iter().zip(times) {
        roomlog.import(&set(room, "k", "1", &format!(r#","time":"{time}""#)));
    }
    let time_of =
        |line: &roomlog::serde_json::Value, field: &str| line[field].as_str().unwrap().to_owned();
    let events = roomlog.list("audit events --until 9999-12-31T23:59:59Z");
    assert_eq!(
        events
            .iter()
            .map(|event| time_of(event, "time"))
            .collect::<Vec<_>>(),
        times[..2]
    );
    roomlog.get("projections run --until-idle");
    let rows = roomlog.list("projections query rooms --index last_time");
    assert_eq!(
        rows.iter()
            .map(|row| time_of(row, "last_time"))
            .collect::<Vec<_>>(),
        times
    );
    let store = roomlog::Store::open(database.location()).await.unwrap();
    assert_eq!(
        store
            .db()
            .read(sql("SELECT count(last_time) FROM roomlog_view_rooms"))
            .await,
        Ok(vec![(3_i64,)])
    );

    roomlog.get("snapshots schedule --release r --all");
    assert_eq!(roomlog.get("snapshots work --until-idle")["snapshots"], 3);
    assert_eq!(roomlog.get("audit verify")["intact"], true);
    let copy = database.sibling().await;
    let export = roomlog.run("export").stdout;
    stock(copy.location()).import(&export);
    assert_eq!(stock(copy.location()).run("export").stdout, export);

    let file = database.scratch().join("export.jsonl");
    std::fs::write(&file, export).unwrap();
    let verifier = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/verify.py");
    let verified = std::process::Command::new("python3")
        .arg(verifier)
        .arg(file)
        .output()
        .unwrap();
    assert!(verified.status.success(), "{verified:?}");
}

#[test]
fn a_variable_that_would_not_be_honoured_is_refused_by_name() {
    let roomlog = stock("postgres://127.0.0.1:1/game");
    for (variable, value) in [
        ("PGSSLCRL", "revoked.pem"),
        ("PGSSLMODE", "verify-ca"),
        ("PGSSLMODE", "required"),
    ] {
        roomlog
            .with(variable, value)
            .run("state r")
            .could_not_run(&[variable]);
    }
}

#[test]
fn long_rooms_with_command_ids_are_imported_into_a_new_database_without_being_walked() {
    const EVENTS: i64 = 20_000;
    let server = OwnPostgres::start_with("-c autovacuum=off");
    // So many take turns that their records are stored as rows.
    const ROOMS: i64 = 20;
    let line = |number: i64| {
        set(
            &format!("room-{}", number % ROOMS),
            "k",
            "1",
            &format!(r#","command":"{:.32}""#, digest(&number.to_string())),
        )
    };
    // In a room that has records already, every command is looked up.
    for numbers in [0..ROOMS, ROOMS..EVENTS] {
        stock(server.url()).import(&numbers.map(line).collect::<String>());
    }

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let store = runtime
        .block_on(roomlog::Store::open(server.url()))
        .unwrap();
    let counter = |name: &str| {
        let query = sql(format!(
            "SELECT {name} FROM pg_stat_user_tables WHERE relname = 'roomlog_records'"
        ));
        runtime.block_on(store.db().read::<(i64,)>(query)).unwrap()[0].0
    };
    let others = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";
    // A backend hands in its counts when it ends.
    wait_until("the import's backends ended", || {
        runtime.block_on(store.db().read(sql(others))) == Ok(vec![(0_i64,)])
    });
    assert_eq!(counter("n_tup_ins"), EVENTS);
    assert!(counter("idx_tup_fetch + seq_tup_read") < EVENTS);
}

#[test]
fn what_is_stored_goes_by_the_servers_clock_and_not_by_this_machines() {
    let server = OwnPostgres::start_with("");
    let a_year_ahead = WallClock::off_by(365 * 24 * 3600);
    let roomlog = a_year_ahead.given_to(&stock(server.url()));
    roomlog.import(&set("r", "k", "1", ""));
    roomlog.get("snapshots schedule --release next --active-within 1h");
    assert_eq!(roomlog.get("snapshots work --until-idle")["snapshots"], 1);
    assert_eq!(roomlog.get("snapshots gate --active-within 1h")["rooms"], 1);

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let store = runtime
        .block_on(roomlog::Store::open(server.url()))
        .unwrap();
    let ahead = runtime.block_on(store.db().read(sql(
        "SELECT count(*) FROM roomlog_records WHERE time > {now}",
    )));
    assert_eq!(ahead, Ok(vec![(0_i64,)]));
}
