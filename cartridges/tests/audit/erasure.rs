//! An erasure holds nobody up, leaves no bytes, and is not undone.

use std::sync::Mutex;
use std::time::Duration;

use roomlog::Store;
use roomlog_event_store::db::sql;
use test_support::wait_until;

use crate::support::*;

on_both_backends!(
    others_write_between_the_steps_of_a_large_erasure,
    an_erased_text_stays_erased_whatever_time_it_comes_back_with,
    a_host_drops_a_text_that_an_erasure_overtook,
    an_erasure_that_was_cut_short_is_finished_by_the_next,
);

const SECRET: &str = "my address is 12 Elm Row";

const WAITING: &str =
    "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";

/// So many texts of ann's, in three rooms.
fn chatter(texts: usize) -> String {
    (0..texts)
        .map(|n| {
            said(
                &format!("room-{}", n % 3),
                "ann",
                &format!("{SECRET} {n}"),
                LONG_AGO,
            )
        })
        .collect()
}

async fn count(store: &Store, rows: &str) -> i64 {
    store
        .db()
        .read::<(i64,)>(sql(format!("SELECT count(*) FROM {rows}")))
        .await
        .unwrap()[0]
        .0
}

async fn others_write_between_the_steps_of_a_large_erasure(database: &TestDatabase) {
    let (roomlog, anchor) = (stock(database), file(database, "anchor"));
    roomlog.import(&chatter(2500));
    let store = Store::open(database.location()).await.unwrap();
    let steps = Mutex::new(Vec::new());
    let between_steps = |texts| {
        let mut steps = steps.lock().unwrap();
        steps.push(texts);
        roomlog.import(&said(
            "other",
            "bob",
            &format!("step {}", steps.len()),
            None,
        ));
        if steps.len() == 1 {
            roomlog.get(&format!("audit anchor --out {anchor}"));
        }
    };
    assert_eq!(
        store
            .erasures()
            .erase("ann", "dpo", &between_steps)
            .await
            .unwrap(),
        2500
    );
    assert_eq!(*steps.lock().unwrap(), [1000, 1000, 500]);
    assert_eq!(
        count(&store, "roomlog_personal WHERE value IS NOT NULL").await,
        3,
        "only bob's are left"
    );

    let found = roomlog.get(&format!("audit verify --anchor {anchor}"));
    assert_eq!(
        fields(&found["erasures"][0], ["subject", "texts"]),
        json!(["ann", 2500]),
        "it ended after the anchor"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_erasure_that_is_held_up_holds_up_no_other_room() {
    let database = TestDatabase::postgres().await;
    let roomlog = stock(&database);
    roomlog.import(&chatter(3));
    let store = Store::open(database.location()).await.unwrap();
    let mut holder = store.db().begin(Duration::from_secs(600)).await.unwrap();
    holder
        .execute(sql("UPDATE roomlog_personal SET position = position"))
        .await
        .unwrap();

    let erasing = roomlog
        .with("ROOMLOG_DB_TIMEOUT", "10m")
        .start("privacy erase --subject ann --json");
    while count(&store, WAITING).await == 0 {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    assert_eq!(
        roomlog.import(&said("other", "bob", "hello", None))["events"],
        1
    );
    holder.commit().await.unwrap();
    assert_eq!(erasing.finish().object(0)["texts"], 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_erasure_reaches_an_archive_that_appears_while_it_runs() {
    let database = TestDatabase::postgres().await;
    let roomlog = stock(&database);
    let (archive, folder) = (file(&database, "room.gz"), file(&database, "archives"));
    std::fs::create_dir(&folder).unwrap();
    roomlog.import(&chatter(2));
    roomlog.get(&format!("archive create room-0 --out {archive}"));
    let store = Store::open(database.location()).await.unwrap();
    let mut holder = store.db().begin(Duration::from_secs(600)).await.unwrap();
    let hold = sql("UPDATE roomlog_personal SET position = position");
    holder.execute(hold).await.unwrap();

    let erasing = roomlog.start(&format!(
        "privacy erase --subject ann --archives {folder} --json"
    ));
    while count(&store, WAITING).await == 0 {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    std::fs::rename(&archive, format!("{folder}/room.gz")).unwrap();
    holder.commit().await.unwrap();
    assert_eq!(erasing.finish().object(0)["archived_texts"], 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_erasure_takes_a_text_that_was_being_written_as_it_began() {
    let (database, elsewhere) = (TestDatabase::postgres().await, TestDatabase::sqlite());
    let [history, archive] = ["history", "archive"].map(|name| file(&database, name));
    std::fs::write(&history, said("imported", "ann", SECRET, LONG_AGO)).unwrap();
    stock(&elsewhere).import(&said("restored", "bob", SECRET, LONG_AGO));
    stock(&elsewhere).get(&format!("archive create restored --out {archive}"));
    // A write stops after it has looked for erasures, and before it commits.
    let gate = "CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END'";
    run_sql(&database, gate).await;
    run_sql(
        &database,
        "CREATE TRIGGER gate AFTER INSERT ON roomlog_personal FOR EACH ROW EXECUTE FUNCTION gate()",
    )
    .await;

    let roomlog = stock(&database).with("ROOMLOG_DB_TIMEOUT", "10m");
    let store = Store::open(database.location()).await.unwrap();
    for (write, subject) in [
        (format!("import {history}"), "ann"),
        (format!("archive restore {archive}"), "bob"),
    ] {
        let mut holder = store.db().begin(Duration::from_secs(600)).await.unwrap();
        holder
            .execute(sql("SELECT pg_advisory_xact_lock(1)"))
            .await
            .unwrap();
        let writing = roomlog.start(&write);
        while count(&store, WAITING).await == 0 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let erasing = roomlog.start(&format!("privacy erase --subject {subject} --json"));
        let finished = format!("roomlog_erasures WHERE subject = '{subject}' AND finished = 1");
        while count(&store, WAITING).await < 2 && count(&store, &finished).await == 0 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        holder.commit().await.unwrap();
        assert_eq!(writing.finish().status, Some(0));
        assert_eq!(erasing.finish().object(0)["texts"], 1, "{write}");
    }
    assert!(!roomlog.run("export").stdout.contains(SECRET));
}

async fn an_erased_text_stays_erased_whatever_time_it_comes_back_with(database: &TestDatabase) {
    let roomlog = stock(database);
    roomlog.import(&said("first", "ann", SECRET, LONG_AGO));
    roomlog.get("privacy erase --subject ann");
    let store = Store::open(database.location()).await.unwrap();
    let after = store.now().to_string();
    let unseen = format!("{SECRET}, in other words");
    let returning = [
        said("no-time", "ann", &unseen, None),
        said("earlier", "ann", &unseen, LONG_AGO),
        said("future", "ann", &unseen, Some("2999-01-01")),
        said("redated", "ann", SECRET, Some(&after)),
    ];
    let imported = roomlog.pipe("import -", &returning.concat());
    assert!(
        imported.status == Some(0) && imported.stderr.contains("texts=4"),
        "{imported:?}"
    );

    let elsewhere = TestDatabase::sqlite();
    let archive = file(database, "redated.gz");
    stock(&elsewhere).import(&said("restored", "ann", SECRET, Some(&after)));
    stock(&elsewhere).get(&format!("archive create restored --out {archive}"));
    roomlog.get(&format!("archive restore {archive}"));

    roomlog.import(
        &(said("back", "ann", "I am back", Some(&after)) + &said("back", "bob", "Welcome", None)),
    );
    let export = roomlog.run("export").stdout;
    assert!(!export.contains(SECRET), "{export}");
    assert!(
        export.contains("I am back") && export.contains("Welcome"),
        "{export}"
    );
    assert_eq!(roomlog.get("audit verify")["rooms"], 7);
}

async fn a_host_drops_a_text_that_an_erasure_overtook(database: &TestDatabase) {
    let roomlog = stock(database);
    let (host, ann) = (
        Served::start(&roomlog, "--recheck-interval-ms 50"),
        token(&roomlog, "ann", "gm", ""),
    );
    host.create("table", "tabletop", &ann);
    // As if it had been recorded between the command's decision and its append.
    let later = "INSERT INTO roomlog_erasures (subject, time, actor, texts) VALUES ('ann', {now} + 3600000000, 'dpo', 0)";
    run_sql(database, later).await;
    let _watcher = host.live("table", &ann);
    host.command(
        "table",
        &ann,
        "chat",
        &json!({ "type": "Say", "text": SECRET }),
    )
    .ok();
    wait_until("the host has dropped the text", || {
        !host.get("/v1/rooms/table/view", &ann).text.contains(SECRET)
    });
}

async fn an_erasure_that_was_cut_short_is_finished_by_the_next(database: &TestDatabase) {
    let roomlog = stock(database);
    roomlog.import(&chatter(1500));
    let store = Store::open(database.location()).await.unwrap();
    let first_step = tokio::sync::Notify::new();
    let note_step = |_| first_step.notify_one();
    tokio::select! {
        biased;
        () = first_step.notified() => {}
        _ = store.erasures().erase("ann", "first", &note_step) => panic!("it was not cut short"),
    }
    assert_eq!(roomlog.get("audit verify")["intact"], true);

    let erasure = roomlog.get("privacy erase --subject ann --actor second");
    let history = erasure["history"].as_array().unwrap();
    let history: Vec<_> = history
        .iter()
        .map(|it| fields(it, ["actor", "texts", "finished"]))
        .collect();
    assert_eq!(
        history,
        [json!(["first", 1000, true]), json!(["second", 500, true])]
    );
}

/// Whether the secret is in the files of the table of texts, or of its TOAST table.
async fn is_in_the_heap(store: &Store) -> bool {
    store.db().execute(sql("CHECKPOINT")).await.unwrap();
    let files = "pg_class WHERE 'roomlog_personal' IN (relname, (SELECT t.relname FROM pg_class t WHERE t.reltoastrelid = pg_class.oid))";
    let holds =
        format!("position('{SECRET}' IN pg_read_binary_file(pg_relation_filepath(oid))) > 0");
    count(store, &format!("{files} AND {holds}")).await > 0
}

#[tokio::test(flavor = "multi_thread")]
async fn an_erasure_leaves_no_bytes_in_the_heap_or_says_why() {
    // Only the erasure may clear the table, and only the test may hold it up.
    let start = || test_support::OwnPostgres::start_with("-c autovacuum=off");
    let server = tokio::task::spawn_blocking(start).await.unwrap();
    let roomlog = stock(&TestDatabase::sqlite()).with("ROOMLOG_DB", server.url());
    let noise: String = (0..400_u64)
        .map(|n| format!("{:x}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15)))
        .collect();
    roomlog.import(&(chatter(200) + &said("long", "ann", &format!("{SECRET} {noise}"), None)));
    roomlog.import(&said("other", "bob", "hello", None));
    let store = Store::open(server.url()).await.unwrap();

    let mut reader = store.db().begin(Duration::from_secs(600)).await.unwrap();
    reader
        .execute(sql(
            "DECLARE old_snapshot CURSOR FOR SELECT * FROM roomlog_partitions",
        ))
        .await
        .unwrap();
    let impatient = roomlog.with("ROOMLOG_DB_TIMEOUT", "5s");
    impatient
        .run("privacy erase --subject ann")
        .could_not_run(&["still in the database's files", "open transaction"]);
    reader.commit().await.unwrap();

    for statement in [
        "CREATE ROLE clerk LOGIN PASSWORD 'pw'",
        "GRANT pg_read_all_data, pg_write_all_data TO clerk",
    ] {
        store.db().execute(sql(statement)).await.unwrap();
    }
    let clerk = roomlog.with(
        "ROOMLOG_DB",
        format!("postgres://clerk:pw@{}/postgres", server.address()),
    );
    clerk
        .run("privacy erase --subject ann")
        .could_not_run(&["still in the database's files", "owner"]);
    assert!(!roomlog.run("export").stdout.contains(SECRET));
    assert!(is_in_the_heap(&store).await);

    roomlog.get("privacy erase --subject ann");
    assert!(!is_in_the_heap(&store).await);
    assert!(roomlog.run("export").stdout.contains("hello"));
}
