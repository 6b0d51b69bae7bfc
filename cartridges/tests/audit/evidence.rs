//! Whatever is done to the database after an anchor, `verify` does not pass what it has not
//! checked.

use std::path::Path;

use roomlog::Store;
use roomlog_event_store::db::sql;

use crate::support::*;

on_both_backends!(
    a_room_that_was_wiped_and_flagged_is_not_called_intact,
    a_folder_of_archives_accounts_for_its_rooms,
    a_text_that_was_set_to_null_by_hand_is_caught,
    an_anchor_holds_texts_to_what_they_were,
    erasures_since_an_anchor_are_listed_and_earlier_ones_kept,
    an_erasure_verifies_through_archives_and_later_anchors,
    an_anchor_is_made_only_of_what_verifies,
    an_archived_rooms_head_is_carried_forward,
    a_column_that_would_hide_a_record_from_searches_is_caught,
    an_empty_room_is_anchored_too,
    a_text_that_is_put_back_after_its_erasure_is_caught,
    texts_under_a_marker_are_not_served,
    a_timer_that_is_hidden_or_made_up_in_the_rooms_row_is_caught,
);

/// Two texts of ann's, and then one of bob's.
fn chat(room: &str) -> String {
    let lines = [("ann", "one"), ("ann", "two"), ("bob", "three")];
    lines
        .map(|(subject, words)| said(room, subject, &format!("{words} in {room}"), LONG_AGO))
        .concat()
}

/// Runs statements, in which `ROOM` selects the room's rows. Each must change some.
async fn tamper(database: &TestDatabase, room: &str, statements: &[&str]) {
    let store = Store::open(database.location()).await.unwrap();
    for statement in statements {
        let statement = statement.replace("ROOM", &format!("room = {}", store.key(room).id));
        assert!(
            store.db().execute(sql(statement.clone())).await.unwrap() > 0,
            "{statement}"
        );
    }
    store.close().await;
}

const WIPE_AND_FLAG: &[&str] = &[
    "DELETE FROM roomlog_records WHERE ROOM",
    "DELETE FROM roomlog_personal WHERE ROOM",
    "UPDATE roomlog_rooms SET archived = 1 WHERE ROOM",
];

/// Makes an anchor in the test's folder, and returns its path.
fn anchor(database: &TestDatabase, name: &str, previous: Option<&str>) -> String {
    let path = file(database, name);
    let previous = previous.map_or(String::new(), |previous| format!("--previous {previous}"));
    stock(database).get(&format!("audit anchor --out {path} {previous}"));
    path
}

fn folder(database: &TestDatabase) -> String {
    let path = file(database, "archives");
    std::fs::create_dir(&path).unwrap();
    path
}

#[track_caller]
fn assert_only_problem(found: &Value, room: impl Into<Value>, words: &str) {
    let problem = &found["problems"][0];
    assert_eq!(
        (&found["problem_count"], &problem["room"]),
        (&json!(1), &room.into()),
        "{found}"
    );
    assert!(
        problem["cause"].as_str().unwrap().contains(words),
        "{found}"
    );
}

fn erasures(found: &Value) -> Value {
    found["erasures"]
        .as_array()
        .unwrap()
        .iter()
        .map(|erasure| fields(erasure, ["subject", "actor"]))
        .collect()
}

async fn a_room_that_was_wiped_and_flagged_is_not_called_intact(database: &TestDatabase) {
    let roomlog = stock(database);
    roomlog.import(&(chat("wiped") + &chat("good")));
    let anchor = anchor(database, "anchor", None);
    tamper(database, "wiped", WIPE_AND_FLAG).await;

    for scope in ["", "--room wiped"] {
        for command in [
            format!("audit verify {scope} --anchor {anchor}"),
            format!("audit verify {scope}"),
        ] {
            assert_eq!(
                fields(&roomlog.refused(&command), ["intact", "unchecked"]),
                json!([false, ["wiped"]])
            );
            assert!(!roomlog.run(&command).stdout.contains("Intact"));
        }
    }
    roomlog.get(&format!("audit verify --room good --anchor {anchor}"));
    let (host, auditor) = (
        Served::start(&roomlog, ""),
        token(&roomlog, "ida", "auditor", ""),
    );
    for route in ["/v1/verify", "/v1/verify?room=wiped"] {
        assert_eq!(host.get(route, &auditor).ok()["intact"], false);
    }
}

async fn a_folder_of_archives_accounts_for_its_rooms(database: &TestDatabase) {
    let (roomlog, folder) = (stock(database), folder(database));
    roomlog.import(&["a", "b", "live"].map(chat).concat());
    let anchor = anchor(database, "anchor", None);
    roomlog.get(&format!("archive create a --out {folder}/a-1"));
    roomlog.get(&format!("archive restore {folder}/a-1"));
    roomlog.import(&said("a", "ann", "later", None));
    roomlog.get(&format!("archive create a --out {folder}/a-2"));
    let elsewhere = file(database, "b");
    roomlog.get(&format!("archive create b --out {elsewhere}"));
    std::fs::write(format!("{folder}/.hidden"), "").unwrap();

    let verify = format!("audit verify --anchor {anchor} --archives {folder}");
    assert_eq!(
        fields(&roomlog.refused(&verify), ["problem_count", "unchecked"]),
        json!([0, ["b"]])
    );
    std::fs::rename(elsewhere, format!("{folder}/b")).unwrap();
    assert_eq!(
        fields(&roomlog.get(&verify), ["rooms", "records"]),
        json!([3, 10])
    );
    assert_eq!(
        fields(
            &roomlog.get(&format!("{verify} --room a")),
            ["rooms", "records"]
        ),
        json!([1, 4])
    );
    roomlog
        .run(&format!("{verify}/none"))
        .could_not_run(&["folder", "cannot be read"]);

    let dropped = roomlog.with("ROOMLOG_DB", file(database, "dropped.db"));
    assert_eq!(
        dropped.refused(&verify)["unchecked"],
        json!(["live"]),
        "a dropped database passes for no room"
    );

    let other = TestDatabase::sqlite();
    stock(&other).import(&said("a", "ann", "another history", None));
    stock(&other).get(&format!("archive create a --out {folder}/a-0"));
    assert_only_problem(&roomlog.refused(&verify), "a", "does not start with");
}

async fn a_text_that_was_set_to_null_by_hand_is_caught(database: &TestDatabase) {
    let roomlog = stock(database);
    roomlog.import(&chat("erased"));
    roomlog.get("privacy erase --subject ann");
    roomlog.import(&said(
        "back",
        "ann",
        "I am back",
        Some(&now(database).await),
    ));
    let moved = database.sibling().await;
    stock(&moved).import(&roomlog.run("export").stdout);
    assert_eq!(
        stock(&moved).get("audit verify")["intact"],
        true,
        "texts may arrive erased"
    );
    assert_eq!(roomlog.get("audit verify")["intact"], true);

    for (room, subject, position) in [("erased", "bob", 3), ("back", "ann", 1)] {
        let null = format!(
            "UPDATE roomlog_personal SET salt = NULL, value = NULL WHERE ROOM AND subject = '{subject}'"
        );
        tamper(database, room, &[&null]).await;
        let found = roomlog.refused(&format!("audit verify --room {room}"));
        assert_only_problem(&found, room, "no recorded erasure covers it");
        assert_eq!(found["problems"][0]["position"], position);
    }
}

async fn now(database: &TestDatabase) -> String {
    Store::open(database.location())
        .await
        .unwrap()
        .now()
        .to_string()
}

/// The room, what is done to its texts, and words of its problem. `cy` has been erased, and has a
/// text since.
#[rustfmt::skip]
const TAMPERED_TEXTS: &[(&str, &str, &str)] = &[
    ("nulled", "UPDATE roomlog_personal SET salt = NULL, value = NULL, first_erasure = 0 WHERE ROOM AND position = 1", "no recorded erasure"),
    ("nulled-under-an-old-erasure", "UPDATE roomlog_personal SET salt = NULL, value = NULL, first_erasure = 1 WHERE ROOM AND position = 5", "no recorded erasure"),
    ("nulled-as-anothers", "UPDATE roomlog_personal SET salt = NULL, value = NULL, subject = 'cy', first_erasure = 1 WHERE ROOM AND position = 1", "subjects"),
    ("erased-text-reassigned", "UPDATE roomlog_personal SET subject = 'dee' WHERE ROOM AND position = 4", "subjects"),
    ("deleted", "DELETE FROM roomlog_personal WHERE ROOM AND position = 2", "is gone"),
    ("all-deleted", "DELETE FROM roomlog_personal WHERE ROOM", "is gone"),
    ("moved-out", "UPDATE roomlog_personal SET part = 999 WHERE ROOM AND position = 1", "is gone"),
    ("reassigned", "UPDATE roomlog_personal SET subject = 'bob' WHERE ROOM AND position = 1", "its commitment"),
    ("swapped", "UPDATE roomlog_personal SET value = '\"two in swapped\"' WHERE ROOM AND position = 1", "its commitment"),
    ("value-nulled", "UPDATE roomlog_personal SET value = NULL WHERE ROOM AND position = 1", "its commitment"),
    ("put-back", "UPDATE roomlog_personal SET salt = {sqlite: zeroblob(16)}{postgres: decode(repeat('00', 16), 'hex')}, value = '\"gone\"' WHERE ROOM AND position = 4", "is back"),
];

async fn an_anchor_holds_texts_to_what_they_were(database: &TestDatabase) {
    let roomlog = stock(database);
    let rooms = || {
        TAMPERED_TEXTS
            .iter()
            .map(|(room, ..)| *room)
            .chain(["good"])
    };
    roomlog.import(
        &rooms()
            .map(|room| chat(room) + &said(room, "cy", "gone", LONG_AGO))
            .collect::<String>(),
    );
    roomlog.get("privacy erase --subject cy");
    let time = now(database).await;
    roomlog.import(
        &rooms()
            .map(|room| said(room, "cy", "new", Some(&time)))
            .collect::<String>(),
    );
    let anchor = anchor(database, "anchor", None);

    for (room, statement, words) in TAMPERED_TEXTS {
        tamper(database, room, &[statement]).await;
        assert_only_problem(
            &roomlog.refused(&format!("audit verify --room {room} --anchor {anchor}")),
            *room,
            words,
        );
    }
    let verify = format!("audit verify --anchor {anchor}");
    assert_eq!(
        roomlog.refused(&verify)["problem_count"],
        TAMPERED_TEXTS.len()
    );

    // Archiving does not make it honest.
    let archive = file(database, "nulled.gz");
    roomlog.get(&format!("archive create nulled --out {archive}"));
    for roomlog in [
        roomlog.with("ROOMLOG_DB", file(database, "none.db")),
        roomlog,
    ] {
        let found = roomlog.refused(&format!("{verify} --room nulled --archive {archive}"));
        assert_only_problem(&found, "nulled", "no recorded erasure");
    }
}

async fn erasures_since_an_anchor_are_listed_and_earlier_ones_kept(database: &TestDatabase) {
    let roomlog = stock(database);
    roomlog.import(&chat("r"));
    roomlog.get("privacy erase --subject cy --actor first");
    let anchor = anchor(database, "anchor", None);
    let verify = format!("audit verify --anchor {anchor}");
    assert_eq!(roomlog.get(&verify)["erasures"], json!([]));

    let honest = roomlog.get("privacy erase --subject ann --actor dpo");
    let backdated = [
        "INSERT INTO roomlog_erasures (subject, time, actor, texts) VALUES ('bob', 0, 'forger', 0)",
        "UPDATE roomlog_personal SET salt = NULL, value = NULL WHERE subject = 'bob'",
    ];
    tamper(database, "r", &backdated).await;
    for scope in ["", "--room r"] {
        let found = roomlog.get(&format!("{verify} {scope}"));
        assert_eq!(erasures(&found), json!([["bob", "forger"], ["ann", "dpo"]]));
        assert_eq!(found["erasures"][1]["time"], honest["history"][0]["time"]);
    }
    let said = roomlog.run(&verify).stdout;
    assert!(
        said.contains(r#"subject "bob", by "forger", at 1970-01-01T00:00:00Z"#),
        "{said}"
    );

    for change in ["actor = 'someone'", "time = time - 1"] {
        tamper(
            database,
            "r",
            &[&format!(
                "UPDATE roomlog_erasures SET {change} WHERE subject = 'cy'"
            )],
        )
        .await;
        assert_only_problem(&roomlog.refused(&verify), Value::Null, "gone or altered");
    }
    tamper(
        database,
        "r",
        &["DELETE FROM roomlog_erasures WHERE subject = 'cy'"],
    )
    .await;
    assert_only_problem(
        &roomlog.refused(&format!("{verify} --room r")),
        Value::Null,
        "gone or altered",
    );
    tamper(
        database,
        "r",
        &["UPDATE roomlog_erasures SET time = 9000000000000000000 WHERE subject = 'bob'"],
    )
    .await;
    assert_only_problem(&roomlog.refused("audit verify"), Value::Null, "malformed");
    tamper(database, "r", &["DELETE FROM roomlog_erasures"]).await;
    assert_only_problem(&roomlog.refused("audit verify"), "r", "no recorded erasure");
}

async fn an_erasure_verifies_through_archives_and_later_anchors(database: &TestDatabase) {
    let (roomlog, folder) = (stock(database), folder(database));
    roomlog.import(&(chat("before") + &chat("after")));
    let first = anchor(database, "first", None);
    roomlog.get(&format!("archive create before --out {folder}/before"));
    roomlog.get("privacy erase --subject ann --actor dpo");
    let second = anchor(database, "second", Some(&first));
    roomlog.get(&format!("archive create after --out {folder}/after"));

    let verify = |roomlog: &Binary, anchor| {
        roomlog.get(&format!(
            "audit verify --anchor {anchor} --archives {folder}"
        ))
    };
    let offline = roomlog.with("ROOMLOG_DB", file(database, "none.db"));
    let holds = |roomlog: &Binary| {
        assert_eq!(erasures(&verify(roomlog, &first)), json!([["ann", "dpo"]]));
        assert_eq!(erasures(&verify(roomlog, &second)), json!([]));
    };
    holds(&roomlog);
    holds(&offline);
    for room in ["before", "after"] {
        roomlog.get(&format!("archive restore {folder}/{room}"));
    }
    holds(&roomlog);
}

async fn an_anchor_is_made_only_of_what_verifies(database: &TestDatabase) {
    let roomlog = stock(database);
    roomlog.import(&["dropped", "edited", "good"].map(chat).concat());
    let [first, second, third] = ["first", "second", "third"].map(|name| file(database, name));
    let digest = roomlog.get(&format!("audit anchor --out {first}"))["digest"].take();
    roomlog.get("privacy erase --subject bob --actor dpo");
    let made = roomlog.get(&format!("audit anchor --out {second} --previous {first}"));
    assert_eq!(
        (&made["previous"], erasures(&made)),
        (&digest, json!([["bob", "dpo"]]))
    );
    assert_eq!(
        roomlog.get(&format!("audit verify --anchor {second}"))["anchor"]["previous"],
        digest
    );

    tamper(
        database,
        "edited",
        &["UPDATE roomlog_records SET actor = 'eve' WHERE ROOM AND position = 2"],
    )
    .await;
    let next = format!("audit anchor --out {third}");
    assert_only_problem(&roomlog.refused(&next), "edited", "its hash");
    let tables = ["records", "personal", "feed", "rooms"]
        .map(|table| format!("DELETE FROM roomlog_{table} WHERE ROOM"));
    tamper(database, "dropped", &tables.each_ref().map(String::as_str)).await;
    let next = format!("{next} --previous {second} --except edited");
    assert_only_problem(&roomlog.refused(&next), "dropped", "gone");
    assert!(!Path::new(&third).exists());

    roomlog.get(&format!("{next} --except dropped"));
    assert_eq!(
        roomlog.refused(&format!("audit verify --anchor {third}"))["problem_count"],
        2,
        "nothing is forgiven"
    );
}

async fn an_archived_rooms_head_is_carried_forward(database: &TestDatabase) {
    let roomlog = stock(database);
    roomlog.import(&(chat("honest") + &chat("rewritten")));
    let first = anchor(database, "first", None);
    let [honest, forged] = ["honest.gz", "forged.gz"].map(|name| file(database, name));
    roomlog.import(&said("honest", "ann", "later", None));
    roomlog.get(&format!("archive create honest --out {honest}"));

    // A longer history takes the room's place, and is archived before the next anchor can read it.
    let tables = ["records", "personal", "feed", "rooms"]
        .map(|table| format!("DELETE FROM roomlog_{table} WHERE ROOM"));
    tamper(
        database,
        "rewritten",
        &tables.each_ref().map(String::as_str),
    )
    .await;
    roomlog.import(&(said("rewritten", "eve", "zero", LONG_AGO) + &chat("rewritten")));
    roomlog.get(&format!("archive create rewritten --out {forged}"));
    let second = anchor(database, "second", Some(&first));
    let third = anchor(database, "third", Some(&second));

    let verify = format!("audit verify --anchor {third}");
    assert_eq!(
        roomlog.refused(&verify)["unchecked"],
        json!(["honest", "rewritten"])
    );
    roomlog.get(&format!("{verify} --room honest --archive {honest}"));
    let found = roomlog.refused(&format!("{verify} --room rewritten --archive {forged}"));
    assert_only_problem(&found, "rewritten", "was rewritten");

    tamper(
        database,
        "honest",
        &["UPDATE roomlog_rooms SET position = 3 WHERE ROOM"],
    )
    .await;
    let next = format!(
        "audit anchor --out {} --previous {third}",
        file(database, "fourth")
    );
    assert_only_problem(&roomlog.refused(&next), "honest", "anchor");
}

async fn a_column_that_would_hide_a_record_from_searches_is_caught(database: &TestDatabase) {
    let roomlog = stock(database);
    let mut changes = vec![
        r#"entities = '[ "ann"]'"#.to_owned(),
        r#"entities = '["\u0061nn"]'"#.to_owned(),
    ];
    if !database.is_postgres() {
        changes.extend(
            ["actor", "type", "signpost", "time"]
                .map(|column| format!("{column} = CAST({column} AS BLOB)")),
        );
    }
    for (number, change) in changes.iter().enumerate() {
        let room = format!("room-{number}");
        roomlog.import(&chat(&room));
        tamper(
            database,
            &room,
            &[&format!(
                "UPDATE roomlog_records SET {change} WHERE ROOM AND position = 1"
            )],
        )
        .await;
        assert_only_problem(
            &roomlog.refused(&format!("audit verify --room {room}")),
            room,
            "malformed",
        );
    }
}

#[tokio::test]
async fn a_record_between_two_positions_is_caught_on_sqlite() {
    let database = TestDatabase::sqlite();
    stock(&database).import(&chat("r"));
    let copy =
        "INSERT INTO roomlog_records (part, room, position, branch, seq, time, commit_index, commit_size, version,
            signpost, type, data, actor, command, cause, cartridge_version, entities, request, hash)
        SELECT part, room, 2.5, branch, seq, time, commit_index, commit_size, version,
            signpost, type, data, 'eve', 'forged', cause, cartridge_version, entities, request, hash
        FROM roomlog_records WHERE ROOM AND position = 2";
    tamper(&database, "r", &[copy]).await;
    assert_only_problem(
        &stock(&database).refused("audit verify"),
        "r",
        "not whole numbers",
    );
}

async fn a_text_that_is_put_back_after_its_erasure_is_caught(database: &TestDatabase) {
    let roomlog = stock(database);
    roomlog.import(&chat("r"));
    let earlier = anchor(database, "anchor", None);
    let store = Store::open(database.location()).await.unwrap();
    let first = sql("SELECT salt, value FROM roomlog_personal WHERE position = 1");
    let (salt, value): (Vec<u8>, String) = store.db().read_first(first).await.unwrap().unwrap();
    roomlog.get("privacy erase --subject ann");

    let put_back = sql("UPDATE roomlog_personal SET salt = $1, value = $2 WHERE position = 1");
    store
        .db()
        .execute(put_back.bind(&salt[..]).bind(value.as_str()))
        .await
        .unwrap();
    for command in [
        "audit verify".to_owned(),
        format!("audit verify --anchor {earlier}"),
    ] {
        assert_only_problem(&roomlog.refused(&command), "r", "is back");
    }
}

async fn texts_under_a_marker_are_not_served(database: &TestDatabase) {
    let roomlog = stock(database);
    roomlog.import(&(chat("flagged") + &chat("live")));
    tamper(
        database,
        "flagged",
        &["UPDATE roomlog_rooms SET archived = 1 WHERE ROOM"],
    )
    .await;
    let texts = roomlog.list("privacy export --subject bob");
    assert_eq!(
        texts.iter().map(|text| &text["room"]).collect::<Vec<_>>(),
        ["live"]
    );
}

async fn a_timer_that_is_hidden_or_made_up_in_the_rooms_row_is_caught(database: &TestDatabase) {
    let roomlog = stock(database);
    let set = |name: &str, due: &str| {
        let data = json!({ "name": name, "due": due, "command": { "type": "Remove", "key": "a" } });
        json!({ "room": "timed", "cartridge": "document", "type": "roomlog.TimerSet", "data": data })
    };
    let lines = [
        set("kept", "2100-01-03T00:00:00Z"),
        set("cancelled", "2100-01-02T00:00:00Z"),
        set("undone", "2100-01-01T00:00:00Z"),
        json!({ "room": "timed", "checkout": "1@2" }),
        json!({ "room": "timed", "type": "roomlog.TimerCancelled", "data": { "name": "cancelled" } }),
    ];
    roomlog.import(&(lines.map(|line| format!("{line}\n")).concat() + &chat("untimed")));
    roomlog.get("audit verify");
    for (room, due) in [("timed", "NULL"), ("untimed", "1")] {
        tamper(
            database,
            room,
            &[&format!(
                "UPDATE roomlog_rooms SET next_due = {due} WHERE ROOM"
            )],
        )
        .await;
        assert_only_problem(
            &roomlog.refused(&format!("audit verify --room {room}")),
            room,
            "next timer",
        );
    }
}

async fn an_empty_room_is_anchored_too(database: &TestDatabase) {
    let store = Store::open(database.location()).await.unwrap();
    store
        .rooms()
        .create(&store.room("empty", "document").unwrap())
        .await
        .unwrap();
    let verify = format!("audit verify --anchor {}", anchor(database, "anchor", None));
    for (statement, words) in [
        ("UPDATE roomlog_rooms SET cartridge = 'route'", "cartridge"),
        ("DELETE FROM roomlog_rooms", "gone"),
    ] {
        tamper(database, "empty", &[statement]).await;
        assert_only_problem(&stock(database).refused(&verify), "empty", words);
    }
}

#[test]
fn the_python_verifier_holds_an_export_to_an_anchor() {
    let database = TestDatabase::sqlite();
    let (roomlog, path) = (stock(&database), file(&database, "export"));
    roomlog.import(&(chat("a") + &chat("b")));
    roomlog.get("privacy erase --subject bob");
    let anchor = anchor(&database, "anchor", None);
    let python = |export: &str| {
        std::fs::write(&path, export).unwrap();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/verify.py");
        let ran = std::process::Command::new("python3")
            .args([script, &path, "--anchor", &anchor])
            .output()
            .unwrap();
        (ran.status.code(), String::from_utf8(ran.stderr).unwrap())
    };
    roomlog.import(&said("a", "ann", "later", None));
    let export = roomlog.run("export").stdout;
    assert_eq!(python(&export).0, Some(0));

    let other = TestDatabase::sqlite();
    stock(&other).import(&(chat("a").replace("2021", "2022") + &chat("b")));
    let without_texts = ["a", "b"]
        .map(|room| roomlog.run(&format!("schema fixture --room {room}")).stdout)
        .concat();
    let one_room = roomlog.run("export --room a").stdout;
    roomlog.get("privacy erase --subject ann");
    for (export, words) in [
        (one_room, "room b: the anchor has it up to position 3"),
        (stock(&other).run("export").stdout, "not the anchor's"),
        (without_texts, "not those that the anchor saw"),
        (roomlog.run("export").stdout, "'ann' are null"),
    ] {
        let (status, said) = python(&export);
        assert!(status == Some(1) && said.contains(words), "{said}");
    }
}
