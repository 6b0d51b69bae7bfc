//! What the commands answer does not depend on what is sealed.

use roomlog_event_store::db::sql;
use test_support::wait_until;

use crate::support::*;

on_both_backends!(
    every_answer_is_the_same_before_and_after_sealing,
    a_search_passes_over_segments_that_cannot_match,
    sealed_texts_are_erased_archived_and_restored,
    a_compaction_that_is_killed_is_finished_by_the_next,
);

const SEARCHES: &[&str] = &[
    "--limit 1000",
    "--actor player-2 --limit 1000",
    "--actor ann",
    "--actor nobody",
    "--type Died",
    "--type Died --all-branches",
    "--type roomlog.Checkout",
    "--type Damaged --limit 1000",
    "--type Damaged --raw --limit 1000",
    "--room campaign-1 --actor gm --type Damaged --limit 1000",
    "--room campaign-1 --where amount=7 --limit 1000",
    "--where value=hello",
    "--where value=10",
    "--entity k,ey",
    "--entity ey",
    "--room notes --since 2021-05-19T07:18:21Z --until 2021-05-19T07:18:22Z",
    "--room notes --since 2021-05-19T07:18:22Z",
];

const OTHERS: &[&str] = &[
    "export",
    "audit branches campaign-1",
    "audit explain campaign-1 1@700",
    "audit diff notes 1@1 2@2",
    "privacy export --subject ann",
    "state campaign-1 --replay",
    "audit verify",
];

fn notes() -> String {
    let set = |key: &str, value: &str| {
        let data = format!(r#"{{"key":"{key}","value":{value}}}"#);
        format!(r#"{{"room":"notes","type":"Set","data":{data},"time":"2022-01-01"}}"#) + "\n"
    };
    [
        said("notes", "ann", "hello", LONG_AGO),
        set("k,ey", "1e1"),
        set("ey", r#""h\u0065llo""#),
        "{\"room\":\"notes\",\"checkout\":\"1@2\"}\n".into(),
        set("ey", "10"),
    ]
    .concat()
}

fn answers(roomlog: &Binary) -> Vec<(String, String)> {
    let searches = SEARCHES.iter().map(|flags| format!("audit events {flags}"));
    let commands = searches.chain(OTHERS.iter().map(|command| command.to_string()));
    let answer = |command: String| {
        let ran = roomlog.run(&format!("{command} --json --log off"));
        assert_eq!(ran.status, Some(0), "{command}: {}", ran.stderr);
        (command, ran.stdout + &ran.stderr)
    };
    commands.map(answer).collect()
}

async fn every_answer_is_the_same_before_and_after_sealing(database: &TestDatabase) {
    let roomlog = stock(database);
    import_as_rows(database, campaigns(1, 6500) + &notes()).await;
    let anchor = file(database, "anchor");
    roomlog.get(&format!("audit anchor --out {anchor}"));
    let before = answers(&roomlog);

    let assert_same = |stage: &str| {
        for (now, then) in answers(&roomlog).iter().zip(&before) {
            assert!(now == then, "{stage}: {}", now.0);
        }
        roomlog.get(&format!("audit verify --anchor {anchor}"));
    };
    seal(database, 1, 2).await;
    seal(database, 70, 3000).await;
    assert_same("partly sealed");

    assert!(roomlog.get("compact --shrink")["sealed"].as_u64() > Some(3000));
    assert_eq!(roomlog.get("compact")["sealed"], 0);
    assert_same("compacted");
}

async fn a_search_passes_over_segments_that_cannot_match(database: &TestDatabase) {
    let roomlog = stock(database);
    let lines = [
        json!({ "type": "Set", "data": { "key": "k", "value": 1 }, "actor": "ann", "time": "2021-01-01" }),
        json!({ "type": "Remove", "data": { "key": "k" }, "actor": "bob", "time": "2022-01-01" }),
    ];
    for mut line in lines {
        line["room"] = "r".into();
        line["cartridge"] = "document".into();
        roomlog.import(&line.to_string());
    }
    seal(database, 1, 2).await;

    // Whatever reads the second one now fails.
    let spoil = "UPDATE roomlog_segments SET payloads = hash, envelopes = hash WHERE last = 2";
    run_sql(database, spoil).await;
    for flags in ["--actor ann", "--type Set", "--until 2022-01-01"] {
        assert_eq!(roomlog.list(&format!("audit events {flags}")).len(), 1);
    }
    assert!(roomlog.list("audit events --since 2022-01-02").is_empty());
    let matching = roomlog.run("audit events --actor bob");
    matching.could_not_run(&["positions 2 to 2"]);
}

async fn sealed_texts_are_erased_archived_and_restored(database: &TestDatabase) {
    let roomlog = stock(database);
    let words = (0..300).map(|number| format!("secret {number}"));
    let lines = words.map(|words| said("r", "ann", &words, LONG_AGO));
    roomlog.import(&(lines.collect::<String>() + &said("r", "bob", "kept", LONG_AGO)));
    assert_eq!(roomlog.get("compact")["sealed"], 0);

    assert_eq!(roomlog.get("privacy erase --subject ann")["texts"], 300);
    let exported = roomlog.run("export").stdout;
    assert!(exported.contains("kept") && !exported.contains("secret"));

    let archive = file(database, "archive");
    let created = roomlog.get(&format!("archive create r --out {archive}"));
    assert_eq!(
        created["artefacts"]["cartridge"].as_array().unwrap().len(),
        1
    );
    let touch = "UPDATE roomlog_segments SET format = format";
    assert_eq!(run_sql(database, touch).await, 0);
    roomlog.get(&format!("archive restore {archive}"));
    assert_eq!(run_sql(database, touch).await, 1);
    assert_eq!(roomlog.run("export").stdout, exported);
    roomlog.get("audit verify");
}

async fn a_compaction_that_is_killed_is_finished_by_the_next(database: &TestDatabase) {
    let roomlog = stock(database);
    let line = |number: u32| {
        let data = json!({ "key": "k", "value": number });
        let room = format!("room-{}", number % 300);
        json!({ "room": room, "cartridge": "document", "type": "Set", "data": data }).to_string()
            + "\n"
    };
    roomlog.import(&(0..3000).map(line).collect::<String>());
    let before = roomlog.run("export").stdout;

    let store = roomlog::Store::open(database.location()).await.unwrap();
    let rows = || {
        let count = store
            .db()
            .read_first(sql("SELECT count(*) FROM roomlog_records"));
        let runtime = tokio::runtime::Handle::current();
        let counted = tokio::task::block_in_place(|| runtime.block_on(count));
        let (rows,): (i64,) = counted.unwrap().unwrap();
        rows
    };
    for _ in 0..5 {
        let left = rows();
        let compacting = roomlog.start("compact");
        wait_until("it had sealed some", || left == 0 || rows() < left);
        drop(compacting);
        roomlog.get("audit verify");
    }

    roomlog.get("compact");
    assert_eq!(rows(), 0);
    assert_eq!(roomlog.run("export").stdout, before);
    roomlog.get("audit verify");
}
