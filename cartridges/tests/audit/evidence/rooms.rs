//! Rooms that are wiped, archived or replaced, and the anchors that account for them.

use std::path::Path;

use super::*;

on_both_backends!(
    a_room_that_was_wiped_and_flagged_is_not_called_intact,
    a_folder_of_archives_accounts_for_its_rooms,
    an_anchor_is_made_only_of_what_verifies,
    an_archived_rooms_head_is_carried_forward,
    an_empty_room_is_anchored_too,
);

const WIPE_AND_FLAG: &[&str] = &[
    "DELETE FROM roomlog_records WHERE ROOM",
    "DELETE FROM roomlog_personal WHERE ROOM",
    "UPDATE roomlog_rooms SET archived = 1 WHERE ROOM",
];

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
        (
            one_room,
            "room b: the anchor has it, but the export does not",
        ),
        (stock(&other).run("export").stdout, "not the anchor's"),
        (without_texts, "not those that the anchor saw"),
        (roomlog.run("export").stdout, "'ann' are null"),
    ] {
        let (status, said) = python(&export);
        assert!(status == Some(1) && said.contains(words), "{said}");
    }
}
