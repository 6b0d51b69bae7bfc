use std::collections::BTreeSet;

use roomlog_event_store::db::sql;
use roomlog_event_store::{ARTEFACT, Blob, Diagnostic, DocumentEnd, DocumentWrite};

use crate::support::*;

on_both_backends!(
    no_table_keeps_a_row_of_a_deleted_room,
    an_older_anchor_needs_the_receipt_and_a_later_one_covers_the_deletion,
    a_forged_record_gets_no_receipt,
    a_room_in_play_is_deleted_only_by_force,
    an_archived_room_leaves_the_totals_and_cannot_come_back,
);

const ROOM_TABLES: &str = "{postgres: SELECT CAST(table_name AS TEXT) FROM information_schema.columns
        WHERE column_name = 'room' AND table_name IN (SELECT tablename FROM pg_tables WHERE schemaname = current_schema())}
    {sqlite: SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.name = 'room'}";

fn delete(database: &TestDatabase, rest: &str) -> String {
    format!(
        "room delete {rest} --actor dpo --receipt {}",
        file(database, "receipts")
    )
}

/// Of all tables that have a `room` column: those with a row of this room, and those without.
async fn tables_by_use(store: &roomlog::Store, room: &str) -> [BTreeSet<String>; 2] {
    let mut tables = [BTreeSet::new(), BTreeSet::new()];
    for (table,) in store
        .db()
        .read::<(String,)>(sql(ROOM_TABLES))
        .await
        .unwrap()
    {
        let count =
            sql(format!("SELECT count(*) FROM {table} WHERE room = $1")).bind(store.key(room).id);
        let is_unused = store.db().read::<(i64,)>(count).await.unwrap() == [(0,)];
        tables[usize::from(is_unused)].insert(table);
    }
    tables
}

/// A new table with a `room` column fails this twice: until the room is given a row in it here, and
/// until deletion knows it.
async fn no_table_keeps_a_row_of_a_deleted_room(database: &TestDatabase) {
    let roomlog = stock(database);
    let set = |value: u32| {
        format!(
            "{}\n",
            json!({ "room": "doomed", "cartridge": "document", "type": "Set", "data": { "key": "a tell-tale key", "value": value } })
        )
    };
    roomlog.import(
        &((0..1500).map(set).collect::<String>()
            + &said("doomed", "ann", "12 Elm Row", None)
            + &said("kept", "bob", "hello", None)),
    );
    roomlog.get("projections run --until-idle");
    roomlog.get("compact");
    import_as_rows(database, (1500..2200).map(set).collect()).await;
    for command in [
        "projections run --until-idle",
        "snapshots schedule --release r --all",
        "snapshots work --until-idle",
    ] {
        roomlog.get(command);
    }
    let store = roomlog::Store::open(database.location()).await.unwrap();
    let head = store.head("doomed").await.unwrap();
    let blob = Blob {
        kind: ARTEFACT.into(),
        key: "maps 3".into(),
        bytes: vec![1],
    };
    store.blobs().put(&head, &[blob]).await.unwrap();
    let loaded = Diagnostic {
        time: store.now(),
        host: "h".into(),
        event: "loaded".into(),
        reason: String::new(),
    };
    let diagnostics = [(head.room.key, loaded)];
    store.diagnostics().record(&diagnostics).await.unwrap();
    let edit = DocumentWrite {
        room: head.room.key,
        name: "notes",
        after: DocumentEnd::default(),
        bytes: b"a tell-tale note",
        is_whole: false,
        writers: &BTreeSet::from(["ann".into()]),
        forgets_writers: false,
    };
    store.document_logs().append(edit).await.unwrap().unwrap();
    let hosts = store.document_hosts();
    hosts.add(head.room.key, "http://host").await.unwrap();
    let [_, unused] = tables_by_use(&store, "doomed").await;
    assert_eq!(unused, BTreeSet::new());

    let before = roomlog.run("export").stdout;
    let would = roomlog.get(&delete(database, "doomed --dry-run"));
    assert_eq!(roomlog.run("export").stdout, before);
    let did = roomlog.get(&delete(database, "doomed"));
    assert_eq!(
        fields(&did, ["position", "hash"]),
        fields(&would, ["position", "hash"])
    );
    assert_eq!(did["hash"], json!(head.hash));

    store.diagnostics().record(&diagnostics).await.unwrap();
    let [used, _] = tables_by_use(&store, "doomed").await;
    assert_eq!(Vec::from_iter(used), ["roomlog_feed", "roomlog_rooms"]);
    store.close().await;
    if let Ok(bytes) = std::fs::read(database.location()) {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains("tell-tale") && !text.contains("Elm Row"));
    }

    let actors = roomlog.list("projections query actors");
    assert_eq!(
        actors.iter().map(|row| &row["actor"]).collect::<Vec<_>>(),
        ["bob"]
    );
    roomlog.get("projections run --until-idle");
    assert!(
        roomlog
            .list("projections status")
            .iter()
            .all(|status| status["lacking"] == 0 && status["lag"] == 0)
    );
    roomlog.run("state doomed").could_not_run(&["was deleted"]);
    roomlog
        .pipe("import -", &set(1))
        .could_not_run(&["cannot be used again"]);
    assert_eq!(roomlog.get(&delete(database, "doomed"))["deleted"], false);
    assert_eq!(roomlog.get("audit verify")["deletions"][0]["actor"], "dpo");
}

async fn an_older_anchor_needs_the_receipt_and_a_later_one_covers_the_deletion(
    database: &TestDatabase,
) {
    let roomlog = stock(database);
    let [older, later, receipts] = ["older", "later", "receipts"].map(|name| file(database, name));
    roomlog.import(&(said("a", "ann", "one", None) + &said("b", "bob", "two", None)));
    roomlog.get(&format!("audit anchor --out {older}"));
    roomlog.get(&delete(database, "a"));

    let refused = roomlog.refused(&format!("audit verify --anchor {older}"));
    assert_eq!(refused["problems"][0]["room"], "a");
    assert!(
        refused["problems"][0]["cause"]
            .as_str()
            .unwrap()
            .contains("deleted by \"dpo\"")
    );
    roomlog.refused(&format!("audit anchor --out {later} --previous {older}"));

    let mailed = format!(
        "\u{feff}{}\r\n",
        std::fs::read_to_string(&receipts)
            .unwrap()
            .replace('\n', "\r\n")
    );
    let copy = file(database, "mailed");
    std::fs::write(&copy, mailed).unwrap();
    let accounted = roomlog.get(&format!("audit verify --anchor {older} --receipt {copy}"));
    assert_eq!(
        fields(&accounted["deletions"][0], ["room", "has_receipt"]),
        json!(["a", true])
    );
    roomlog
        .run(&format!("audit verify --receipt {older}"))
        .could_not_run(&["line 1 is not a receipt"]);
    roomlog
        .run(&format!("room delete b --actor dpo --receipt {older}"))
        .could_not_run(&["not a file of receipts"]);

    roomlog.get(&format!(
        "audit anchor --out {later} --previous {older} --receipt {receipts}"
    ));
    assert_eq!(
        roomlog.get(&format!("audit verify --anchor {later}"))["deletions"],
        json!([])
    );

    run_sql(
        database,
        "UPDATE roomlog_rooms SET deleted_by = 'someone else' WHERE name = 'a'",
    )
    .await;
    roomlog.refused(&format!("audit verify --anchor {later}"));
    roomlog.refused(&format!(
        "audit verify --anchor {older} --receipt {receipts}"
    ));
}

async fn a_forged_record_gets_no_receipt(database: &TestDatabase) {
    let roomlog = stock(database);
    let [anchor, receipts] = ["anchor", "receipts"].map(|name| file(database, name));
    roomlog.import(&(said("a", "ann", "one", None) + &said("b", "bob", "two", None)));
    roomlog.get(&format!("audit anchor --out {anchor}"));
    roomlog.get(&delete(database, "b"));

    // This is also what a run leaves that is killed just after it has made the record.
    run_sql(database, "UPDATE roomlog_rooms SET archived = 2, deleted_by = 'dpo', deleted_at = 1 WHERE name = 'a'").await;
    assert_eq!(roomlog.get(&delete(database, "a"))["deleted"], true);
    assert_eq!(run_sql(database, "DELETE FROM roomlog_personal").await, 0);
    let refused = roomlog.refused(&format!(
        "audit verify --anchor {anchor} --receipt {receipts}"
    ));
    assert_eq!(
        (&refused["problem_count"], &refused["problems"][0]["room"]),
        (&json!(1), &json!("a"))
    );
}

async fn a_room_in_play_is_deleted_only_by_force(database: &TestDatabase) {
    let roomlog = stock(database);
    let host = Served::start(&roomlog, "");
    let gm = token(&roomlog, "gm", "gm", "");
    host.create("r", "document", &gm);
    let set = json!({ "type": "Set", "key": "a", "value": 1 });
    host.command("r", &gm, "one", &set).ok();

    roomlog
        .run(&delete(database, "r --dry-run"))
        .could_not_run(&["is in play", "--force"]);
    roomlog
        .run(&delete(database, "r"))
        .could_not_run(&["is in play", "--force"]);
    roomlog.get(&delete(database, "r --force"));
    host.command("r", &gm, "two", &set).problem(404, "NotFound");
    host.process.signal("TERM");
    host.process.finish();

    let store = roomlog::Store::open(database.location()).await.unwrap();
    let [used, _] = tables_by_use(&store, "r").await;
    assert_eq!(Vec::from_iter(used), ["roomlog_feed", "roomlog_rooms"]);
}

async fn an_archived_room_leaves_the_totals_and_cannot_come_back(database: &TestDatabase) {
    let (roomlog, archive) = (stock(database), file(database, "a.archive"));
    roomlog.import(&said("a", "ann", "one", None));
    roomlog.get(&format!("archive create a --out {archive}"));
    roomlog.get("projections run --until-idle");
    assert_eq!(roomlog.list("projections query actors").len(), 1);

    assert!(
        roomlog
            .run(&delete(database, "a"))
            .stdout
            .contains("delete its file too")
    );
    assert_eq!(roomlog.list("projections query actors").len(), 0);
    assert_eq!(
        roomlog.list("projections query activity --archived").len(),
        0
    );
    roomlog
        .run(&format!("archive restore {archive}"))
        .could_not_run(&["was deleted"]);
    roomlog.refused(&format!("audit verify --archive {archive}"));
}

#[test]
fn receipts_outlast_a_crash_in_the_middle_of_any_of_their_lines() {
    for cut_line in [&br#"{"ro"#[..], b"{\"room\":\"\xc3"] {
        let database = TestDatabase::sqlite();
        let roomlog = stock(&database);
        let receipts = file(&database, "receipts");
        std::fs::write(&receipts, cut_line).unwrap();
        for room in ["a", "b"] {
            let line = json!({ "room": room, "cartridge": "document", "type": "Set", "data": { "key": "k", "value": 1 } });
            roomlog.import(&line.to_string());
            roomlog.get(&delete(&database, room));
        }

        let verified = roomlog.get(&format!("audit verify --receipt {receipts}"));
        assert_eq!(verified["deletions"][1]["has_receipt"], true);
    }
}
