//! Opening a database, and what messages say when that fails.

use std::path::Path;
use std::sync::Mutex;

use roomlog_core::Error;
use roomlog_event_store::{Store, StoreOptions};
use roomlog_migrations::LATEST;
use tracing::instrument::WithSubscriber;

use crate::support::*;

on_both_backends!(
    a_read_only_store_creates_nothing_and_writes_nothing,
    a_database_keeps_its_number_of_partitions,
    an_older_binary_works_on_a_newer_schema_only_if_it_is_additive,
);

fn read_only() -> StoreOptions {
    StoreOptions {
        read_only: true,
        ..Default::default()
    }
}

async fn a_read_only_store_creates_nothing_and_writes_nothing(database: &TestDatabase) {
    for _ in 0..2 {
        assert!(matches!(
            Store::open_with(database.location(), &read_only()).await,
            Err(Error::NotFound(_))
        ));
    }
    assert!(!Path::new(database.location()).exists());
    let store = open(database).await;
    writer(&store, "r")
        .await
        .commit("c1", &ann(), &[note(1)])
        .await
        .unwrap();
    let history = export(&store).await;
    store.close().await;

    let reader = open_with(database, read_only()).await;
    let head = reader.head("r").await.unwrap();
    assert_says(refusal(reader.rooms().take(&head.room).await), "read-only");
    assert_says(
        refusal(
            reader
                .appender()
                .append(append(&head, "c2", &[note(2)]))
                .await,
        ),
        "read-only",
    );
    assert_eq!(
        (export(&reader).await, reader.head("r").await),
        (history, Ok(head))
    );

    writer(&open(database).await, "r")
        .await
        .commit("c3", &ann(), &[note(3)])
        .await
        .unwrap();
    assert_eq!(replayed(&reader, "r").await.notes, noted([1, 3]));
}

#[tokio::test]
async fn reading_needs_no_right_to_write() {
    let database = TestDatabase::postgres().await;
    let store = open(&database).await;
    import(&store, line("r", 1, "") + &checkout_line("r", "1@1"))
        .await
        .unwrap();
    let url = proxy::with_parameters(&database, "options[default_transaction_read_only]=on");
    let reader = Store::open_with(&url, &read_only()).await.unwrap();
    assert_eq!(
        count(
            &reader,
            "pg_settings WHERE name = 'transaction_read_only' AND setting = 'on'"
        )
        .await,
        1
    );
    assert_eq!(replayed(&reader, "r").await.notes, noted([1]));
    assert_eq!(
        (export(&reader).await, reader.feed().ends().await),
        (export(&store).await, store.feed().ends().await)
    );
}

async fn a_database_keeps_its_number_of_partitions(database: &TestDatabase) {
    let none = StoreOptions {
        partitions: 0,
        ..Default::default()
    };
    assert_says(
        refusal(Store::open_with(database.location(), &none).await),
        "1 to 1024 partitions",
    );
    partitioned(database, 3).await;
    let store = open(database).await;
    // The start of the SHA-256 of "abc". A room that hashed otherwise could not be found again.
    let id = (0xba78_16bf_8f01_cfea_u64 >> 1) as i64;
    assert_eq!(
        (
            store.partitions(),
            store.key("abc").id,
            store.key("abc").part
        ),
        (3, id, id % 3)
    );
}

async fn an_older_binary_works_on_a_newer_schema_only_if_it_is_additive(database: &TestDatabase) {
    let newer = open(database).await;
    for table in ["rooms", "records", "feed", "partitions", "leases"] {
        run_sql(
            &newer,
            format!("ALTER TABLE roomlog_{table} ADD COLUMN added TEXT"),
        )
        .await;
    }
    run_sql(
        &newer,
        format!(
            "INSERT INTO roomlog_migrations (version, oldest_reader) VALUES ({}, {LATEST})",
            LATEST + 1
        ),
    )
    .await;
    let store = open(database).await;
    import(&store, line("r", 1, "") + &checkout_line("r", "1@1"))
        .await
        .unwrap();
    assert_eq!(journal(&store, "r").await.len(), 2);
    assert!(
        store
            .leases()
            .acquire("job", 0, "ann", PATIENCE)
            .await
            .unwrap()
            .is_some()
    );

    run_sql(
        &newer,
        format!(
            "INSERT INTO roomlog_migrations (version, oldest_reader) VALUES ({}, {})",
            LATEST + 2,
            LATEST + 1
        ),
    )
    .await;
    assert_says(
        refusal(Store::open(database.location()).await),
        "upgrade it",
    );
}

#[tokio::test]
async fn a_file_that_is_no_database_is_named_and_left_alone() {
    let database = TestDatabase::sqlite();
    let text = line("r", 1, "").repeat(100);
    std::fs::write(database.location(), &text).unwrap();
    for options in [StoreOptions::default(), read_only()] {
        let error = Store::open_with(database.location(), &options)
            .await
            .unwrap_err();
        assert_says(
            error,
            &format!("{}: file is not a database", database.location()),
        );
        for path in [
            database.scratch().to_owned(),
            database.scratch().join("no/such.db"),
        ] {
            let path = path.to_str().unwrap();
            assert_says(Store::open_with(path, &options).await.unwrap_err(), path);
        }
    }
    assert_eq!(std::fs::read_to_string(database.location()).unwrap(), text);
    assert_eq!(database.scratch().read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn an_unreachable_server_is_named_with_the_cause() {
    let (_socket, address) = closed_port();
    let error = Store::open(&format!("postgres://ann@{address}/game"))
        .await
        .unwrap_err();
    assert!(matches!(error, Error::Unavailable(_)));
    assert_says(
        error,
        &format!("the database game at {address} cannot be reached: Connection refused"),
    );
}

#[tokio::test]
async fn no_message_or_log_shows_a_password() {
    let ((_socket, address), database) = (closed_port(), TestDatabase::postgres().await);
    let log = database.scratch().join("log");
    let file = Mutex::new(std::fs::File::create(&log).unwrap());
    let logger = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::TRACE)
        .with_writer(file)
        .finish();
    let locations = [
        format!("postgres://ann:hunter2@{address}/game"),
        format!("POSTGRESQL://ann:hunter2@x@{address}/game"),
        format!("postgres://ann@{address}/game?password=hunter2"),
        format!("postgres://ann@{address}/game?sslpassword=hunter2"),
        format!("postgres://ann:hunter2@{address}/game?sslmode=nonsense"),
        format!("postgres://ann:1/hunter2@{address}/game"),
        format!("postgres://ann:hunter2#@{address}/game"),
        format!("postgres://ann:hunter2@{address}99/game"),
        format!("postgresql:/ann:hunter2@{address}/game"),
        format!("postgres//ann:hunter2@{address}/game"),
        format!("mysql://ann:hunter2@{address}/game"),
        format!("ann:hunter2@{address}/game"),
        "user=ann password=hunter2".to_owned(),
        "User=ann;Password=hunter2".to_owned(),
        proxy::with_parameters(
            &database,
            "dbname=roomlog_no_such_database&password=hunter2",
        ),
    ];
    let shown = async {
        tracing::info!("the log works");
        let mut shown = String::new();
        for location in locations {
            let error = Store::open_with(&location, &read_only()).await.unwrap_err();
            shown += &format!("{error} {error:?}\n");
        }
        shown
    };
    let shown = shown.with_subscriber(logger).await + &std::fs::read_to_string(log).unwrap();
    assert_says(&shown, "the log works");
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[tokio::test]
async fn debug_output_shows_no_password() {
    let database = TestDatabase::postgres().await;
    let given = database
        .location()
        .split_once('@')
        .and_then(|(user, _)| user.splitn(3, ':').nth(2));
    // A server that needs no password takes any.
    let password = given.unwrap_or("hunter2");
    let store = Store::open(&proxy::with_parameters(
        &database,
        &format!("password={password}"),
    ))
    .await
    .unwrap();
    let shown = format!("{:?}", writer(&store, "r").await);
    assert_says(&shown, "the database roomlog_test_");
    // A short one, such as "postgres", may be there for other reasons.
    assert!(!shown.contains("password") && (password.len() < 16 || !shown.contains(password)));
}
