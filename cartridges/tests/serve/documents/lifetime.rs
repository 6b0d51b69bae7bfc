//! A document goes with its room, and is no part of its history.

use roomlog::serde_json::{Value, json};

use super::*;

on_both_backends!(
    a_cleared_document_stays_clear_and_erasure_no_longer_names_it,
    documents_go_through_an_archive_and_end_with_their_room,
    what_is_confirmed_while_its_room_is_archived_is_in_the_archive,
    an_earlier_archive_does_not_bring_back_what_was_cleared,
);

fn file(database: &TestDatabase, name: &str) -> String {
    database.scratch().join(name).display().to_string()
}

fn named_by_erasure(database: &TestDatabase, rest: &str) -> Value {
    let erasing = format!("privacy erase --subject ann {rest}");
    stock(database.location()).get(&erasing)["documents"].take()
}

async fn a_cleared_document_stays_clear_and_erasure_no_longer_names_it(database: &TestDatabase) {
    let (host, gm) = hosting(database.location(), "");
    let ann = player(database, "ann");
    let away = written(&host, "r/notes", &ann, "12 Elm Row").doc;
    Editor::open(&host, "r/only-read", &ann).sync();
    let mut watching = written(&host, "r/notes", &gm, "!");
    let notes = json!([{ "room": "r", "name": "notes" }]);
    assert_eq!(named_by_erasure(database, "--dry-run"), notes);

    let mistyped = host.try_send("DELETE", "/v1/rooms/r/documents/nots", &gm, "", "");
    mistyped.unwrap().problem(404, "NotFound");
    clear(&host, "r/notes", &gm);
    watching.read_until(|watching| watching.text().is_empty());
    assert_eq!(Editor::with(away, &host.url, "r/notes", &ann).sync(), "");
    assert_eq!(stored_text(&host, "r/notes", &gm), "");

    host.process.signal("TERM");
    host.process.finish();
    assert_eq!(named_by_erasure(database, ""), json!([]));
    if let Ok(bytes) = std::fs::read(database.location()) {
        assert!(!String::from_utf8_lossy(&bytes).contains("Elm Row"));
    }
}

async fn documents_go_through_an_archive_and_end_with_their_room(database: &TestDatabase) {
    let (host, gm) = hosting(database.location(), "");
    let (roomlog, folder) = (stock(database.location()), file(database, "archives"));
    std::fs::create_dir(&folder).unwrap();
    let archive = format!("{folder}/r.archive");
    host.command("r", &gm, "k", &set("a", 1)).ok();
    written(&host, "r/notes", &player(database, "ann"), "A door.");

    roomlog.get(&format!("archive create r --force --out {archive}"));
    assert_eq!(Editor::open(&host, "r/notes", &gm).closed().0, 4404);
    roomlog.get(&format!("audit verify --archive {archive}"));
    let erasure = roomlog.get(&format!(
        "privacy erase --subject ann --dry-run --archives {folder}"
    ));
    let in_file = json!([{ "file": archive, "room": "r", "name": "notes" }]);
    assert_eq!(erasure["archived_documents"], in_file);

    roomlog.get(&format!("archive restore {archive}"));
    let mut editor = Editor::open(&host, "r/notes", &gm);
    assert_eq!(editor.sync(), "A door.");
    assert_eq!(named_by_erasure(database, "--dry-run")[0]["name"], "notes");

    let receipts = file(database, "receipts");
    roomlog.get(&format!(
        "room delete r --force --actor dpo --receipt {receipts}"
    ));
    editor.write(" Too late.");
    assert_eq!(editor.closed().0, 4404);
    assert_eq!(named_by_erasure(database, "--dry-run"), json!([]));
}

async fn what_is_confirmed_while_its_room_is_archived_is_in_the_archive(database: &TestDatabase) {
    let (host, gm) = hosting(database.location(), "");
    let (roomlog, archive) = (stock(database.location()), file(database, "r.archive"));
    host.command("r", &gm, "k", &set("a", 1)).ok();
    let mut editor = written(&host, "r/notes", &gm, "x");
    let writing = std::thread::spawn(move || {
        let mut confirmed = 1;
        for _ in 0..100 {
            editor.write("x");
            if editor.try_sync().is_err() {
                break;
            }
            confirmed += 1;
        }
        confirmed
    });

    // It is refused if an edit came while it wrote the file.
    let archiving = format!("archive create r --force --out {archive}");
    wait_until("it was archived", || {
        roomlog.run(&archiving).status == Some(0)
    });
    let confirmed = writing.join().unwrap();
    roomlog.get(&format!("archive restore {archive}"));
    assert!(stored_text(&host, "r/notes", &gm).len() >= confirmed);
}

async fn an_earlier_archive_does_not_bring_back_what_was_cleared(database: &TestDatabase) {
    let (roomlog, folder) = (stock(database.location()), file(database, "archives"));
    let line = json!({ "room": "r", "cartridge": "document", "type": "Set", "data": { "key": "a", "value": 1 } });
    roomlog.import(&line.to_string());
    let host = Served::start(&roomlog, "");
    let gm = token(&roomlog, "gm", "gm", "");
    let archive = || {
        let retaining = format!("retention run --idle-for 1s --archive-to {folder}");
        wait_until("it was archived", || roomlog.get(&retaining)["rooms"] == 1);
        let files = std::fs::read_dir(&folder).unwrap();
        let latest = files.map(|file| file.unwrap().path()).max().unwrap();
        format!("archive restore {}", latest.display())
    };

    written(&host, "r/notes", &gm, "12 Elm Row");
    let restoring_first = archive();
    roomlog.get(&restoring_first);
    clear(&host, "r/notes", &gm);
    let restoring_second = archive();

    roomlog
        .run(&restoring_first)
        .could_not_run(&["restore its later archive"]);

    // Nor does an erasure take it for the later one.
    let only_first = file(database, "only-first");
    std::fs::create_dir(&only_first).unwrap();
    let first = restoring_first.trim_start_matches("archive restore ");
    std::fs::copy(first, format!("{only_first}/r.archive")).unwrap();
    let out_of_reach = |folder: &str| {
        let erasing = format!("privacy erase --subject ann --dry-run --archives {folder}");
        roomlog.get(&erasing)["archived_rooms"].take()
    };
    assert_eq!(out_of_reach(&only_first), json!(["r"]));
    assert_eq!(out_of_reach(&folder), json!([]));

    roomlog.get(&restoring_second);
    assert_eq!(stored_text(&host, "r/notes", &gm), "");
}

#[test]
fn a_checkout_rewinds_no_document() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    for key in ["a", "b"] {
        host.command("r", &gm, key, &set(key, 1)).ok();
    }
    written(&host, "r/notes", &gm, "Afterwards.");

    let checkout = json!({ "to": "1@1" });
    let prepared = host
        .send("POST", "/v1/rooms/r/checkouts", &gm, &checkout)
        .ok();
    let candidate = prepared["candidate"].as_str().unwrap();
    let commit = format!("/v1/rooms/r/checkouts/{candidate}/commit");
    host.try_send("POST", &commit, &gm, "undo", "{}")
        .unwrap()
        .ok();
    assert_eq!(stored_text(&host, "r/notes", &gm), "Afterwards.");
}

#[test]
fn retention_leaves_a_room_whose_document_is_in_use() {
    let database = TestDatabase::sqlite();
    let roomlog = stock(database.location());
    for room in ["noted", "quiet"] {
        let line = json!({
            "room": room, "cartridge": "document", "type": "Set",
            "data": { "key": "a", "value": 1 }, "time": "2020-01-01T00:00:00Z",
        });
        roomlog.import(&line.to_string());
    }
    let host = Served::start(&roomlog, "");
    written(&host, "noted/notes", &player(&database, "ann"), "Today.");

    let receipts = file(&database, "receipts");
    let run = format!("retention run --idle-for 365d --delete --receipt {receipts}");
    assert_eq!(roomlog.get(&run)["names"], json!(["quiet"]));
}
