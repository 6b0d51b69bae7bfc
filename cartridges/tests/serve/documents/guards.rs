//! Bad input closes its connection with the reason, and harms nothing.

use roomlog_core::limits::{DOCUMENT_BYTES, DOCUMENTS};
use yrs::{Doc, Map, MapPrelim, Text, Transact};

use super::editor::append;
use super::*;

/// An update that puts this many maps one inside another.
fn nested_maps(doc: &Doc, depth: usize) -> Vec<u8> {
    let mut map = doc.get_or_insert_map("tree");
    let mut transaction = doc.transact_mut();
    for _ in 0..depth {
        map = map.insert(&mut transaction, "k", MapPrelim::default());
    }
    transaction.encode_update_v1()
}

/// yrs recurses into what it drops.
fn with_a_large_stack(test: fn()) {
    let thread = std::thread::Builder::new().stack_size(256 << 20);
    thread.spawn(test).unwrap().join().unwrap();
}

#[test]
fn a_malformed_or_oversized_message_closes_only_its_own_connection() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    let mut bystander = written(&host, "r/notes", &gm, "Safe.");
    let ann = player(&database, "ann");

    let whole = append(&Doc::new(), "Cut short");
    let too_much = append(&Doc::new(), &"x".repeat(DOCUMENT_BYTES));
    let far_too_much = append(&Doc::new(), &"x".repeat(2 * DOCUMENT_BYTES));
    for (update, code, cause) in [
        (whole[..whole.len() - 4].to_vec(), 4400, "cut short"),
        (b"plain words".to_vec(), 4400, "InvalidInput"),
        (too_much, 4413, "a document may have"),
        (far_too_much, 4413, "a message may have"),
    ] {
        let mut editor = Editor::open(&host, "r/notes", &ann);
        editor.sync();
        editor.send_update(update);
        let closed = editor.closed();
        assert!(closed.0 == code && closed.1.contains(cause), "{closed:?}");
    }
    let many_cursors = vec![1, 2, 0xff, 0x7f];
    for (message, cause) in [
        (vec![77], "no such type"),
        (many_cursors, "awareness states"),
    ] {
        let mut editor = Editor::open(&host, "r/notes", &ann);
        editor.send(message);
        assert!(editor.closed().1.contains(cause));
    }

    bystander.write(" Still.");
    assert_eq!(bystander.sync(), "Safe. Still.");
    assert_eq!(stored_text(&host, "r/notes", &gm), "Safe. Still.");
}

#[test]
fn an_update_with_any_byte_changed_is_merged_or_refused() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    let mut bystander = written(&host, "r/notes", &gm, "Safe.");
    let ann = player(&database, "ann");

    let doc = Doc::with_client_id(7);
    let (body, tree) = (
        doc.get_or_insert_text("draft"),
        doc.get_or_insert_map("tree"),
    );
    let mut transaction = doc.transact_mut();
    body.push(&mut transaction, "ж🐉 and more");
    body.remove_range(&mut transaction, 7, 3);
    tree.insert(&mut transaction, "k", MapPrelim::from([("n", 1)]));
    let update = transaction.encode_update_v1();

    let mut refused = 0;
    for place in 0..update.len() {
        let mut changed = update.clone();
        changed[place] ^= 0x85;
        let mut editor = Editor::open(&host, "r/notes", &ann);
        editor.send_update(changed);
        if let Err(closed) = editor.try_sync() {
            assert!([4400, 4413].contains(&closed.0), "{place}: {closed:?}");
            refused += 1;
        }
    }
    assert!(refused > update.len() / 2, "{refused}");
    assert_eq!(bystander.sync(), "Safe.");

    host.process.signal("KILL");
    let host = Served::start(&stock(database.location()), "");
    assert_eq!(stored_text(&host, "r/notes", &gm), "Safe.");
}

#[test]
fn the_deepest_document_can_be_cleared_and_a_deeper_one_is_refused() {
    with_a_large_stack(|| {
        let database = TestDatabase::sqlite();
        let (host, gm) = hosting(database.location(), "");
        let mut editor = Editor::open(&host, "r/deep", &gm);
        editor.sync();
        editor.send_update(nested_maps(&editor.doc, 19_999));
        editor.sync();
        editor.send_update(nested_maps(&Doc::new(), 20_001));
        assert_eq!(editor.closed().0, 4413);

        clear(&host, "r/deep", &gm);
        written(&host, "r/deep", &gm, "Level ground.");
        assert_eq!(stored_text(&host, "r/deep", &gm), "Level ground.");
    });
}

#[test]
fn a_room_has_only_so_many_documents() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    for number in 0..DOCUMENTS {
        written(&host, &format!("r/{number}"), &gm, "A page.");
    }
    let mut editor = Editor::open(&host, "r/one-more", &gm);
    editor.write("A page.");
    let (code, reason) = editor.closed();
    assert!(code == 4413 && reason.contains("documents"), "{reason}");
    written(
        &host,
        "r/gm.plot",
        &gm,
        "Those of the GMs are counted apart.",
    );
    assert_eq!(written(&host, "r/0", &gm, "!").text().len(), 8);
}
