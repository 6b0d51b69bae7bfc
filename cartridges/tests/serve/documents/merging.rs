//! Edits from many clients, through several hosts.

use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use roomlog_event_store::DocumentEnd;
use test_support::OwnPostgres;
use yrs::{Doc, Text, Transact};

use super::editor::append;
use super::*;

on_both_backends!(
    edits_and_cursors_cross_hosts_and_outlive_them,
    writers_on_two_hosts_converge_while_the_log_is_compacted,
    an_edit_that_arrives_before_the_one_it_follows_is_asked_for_again,
    the_rest_of_an_edit_follows_its_start_whatever_parent_it_names,
);

async fn edits_and_cursors_cross_hosts_and_outlive_them(database: &TestDatabase) {
    let (first, gm) = hosting(database.location(), "");
    let second = Served::start(&stock(database.location()), "");
    let mut ann = written(&first, "r/notes", &player(database, "ann"), "A door.");
    let mut bob = Editor::open(&second, "r/notes", &player(database, "bob"));
    assert_eq!(bob.sync(), "A door.");

    bob.write(" Locked.");
    bob.point_at("the lock");
    ann.read_until(|ann| ann.text() == "A door. Locked." && !ann.cursors.is_empty());
    assert_eq!(ann.cursors, [r#""the lock""#]);
    ann.write(" Trapped.");
    bob.read_until(|bob| bob.text().ends_with("Trapped."));

    // What another has seen is stored.
    for host in [first, second] {
        host.process.signal("KILL");
    }
    let third = Served::start(&stock(database.location()), "");
    assert_eq!(
        stored_text(&third, "r/notes", &gm),
        "A door. Locked. Trapped."
    );
    assert_eq!(stored_text(&third, "r/other", &gm), "");
}

async fn an_edit_that_arrives_before_the_one_it_follows_is_asked_for_again(
    database: &TestDatabase,
) {
    let (host, gm) = hosting(database.location(), "");
    let mut ann = written(&host, "r/notes", &player(database, "ann"), "A door.");
    let mut bob = Editor::open(&host, "r/notes", &player(database, "bob"));
    bob.sync();

    // The second does not stand on the first, so only its clock shows the gap.
    let title = bob.doc.get_or_insert_text("title");
    title.push(&mut bob.doc.transact_mut(), "Never sent");
    bob.write(" Locked.");
    bob.sync();
    assert_eq!(ann.sync(), "A door. Locked.");
    ann.write(" Trapped.");
    ann.sync();

    host.process.signal("KILL");
    let next = Served::start(&stock(database.location()), "");
    assert_eq!(
        stored_text(&next, "r/notes", &gm),
        "A door. Locked. Trapped."
    );
}

async fn the_rest_of_an_edit_follows_its_start_whatever_parent_it_names(database: &TestDatabase) {
    let (host, gm) = hosting(database.location(), "");
    let mut ann = Editor::open(&host, "r/notes", &player(database, "ann"));
    ann.send_update(append(&Doc::with_client_id(1), "ab"));
    ann.sync();

    let impostor = Doc::with_client_id(1);
    let elsewhere = impostor.get_or_insert_text("elsewhere");
    let mut transaction = impostor.transact_mut();
    elsewhere.push(&mut transaction, "abcd");
    ann.send_update(transaction.encode_update_v1());
    ann.sync();

    host.process.signal("KILL");
    let next = Served::start(&stock(database.location()), "");
    assert_eq!(stored_text(&next, "r/notes", &gm), "abcd");
}

async fn writers_on_two_hosts_converge_while_the_log_is_compacted(database: &TestDatabase) {
    const EDITS: usize = 130;
    let (first, gm) = hosting(database.location(), "");
    let second = Served::start(&stock(database.location()), "");
    let mut editors = [(&first, "a"), (&second, "b")].map(|(host, actor)| {
        let editor = Editor::open(host, "r/notes", &player(database, actor));
        (editor, actor)
    });
    std::thread::scope(|scope| {
        for (editor, letter) in &mut editors {
            scope.spawn(move || {
                for _ in 0..EDITS {
                    editor.write(letter);
                    editor.sync();
                }
                editor.read_until(|editor| editor.text().len() == 2 * EDITS);
            });
        }
    });

    let text = stored_text(&first, "r/notes", &gm);
    assert_eq!(text.matches('a').count(), EDITS);
    assert!(editors.iter().all(|(editor, _)| editor.text() == text));

    let store = roomlog::Store::open(database.location()).await.unwrap();
    let logs = store.document_logs();
    let log = logs.updates_after(store.key("r"), "notes", DocumentEnd::default());
    assert!(log.await.unwrap().len() < EDITS);
}

#[test]
fn updates_that_come_in_any_order_are_all_stored() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    for seed in 0..5 {
        let path = format!("r/{seed}");
        let mut editor = Editor::open(&host, &path, &gm);
        editor.sync();
        let words = ["a", "ж", "🐉", "d", "e", "f"];
        let mut updates = words.map(|word| append(&editor.doc, word));
        updates.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
        for update in updates {
            editor.send_update(update);
        }
        editor.sync();
        assert_eq!(
            stored_text(&host, &path, &gm),
            words.concat(),
            "seed {seed}"
        );
    }
}

#[test]
fn edits_made_apart_merge() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    for words in ["rope", "torch"] {
        let offline = Doc::new();
        append(&offline, words);
        Editor::with(offline, &host.url, "r/notes", &gm).sync();
    }
    let text = stored_text(&host, "r/notes", &gm);
    assert!(
        ["ropetorch", "torchrope"].contains(&text.as_str()),
        "{text}"
    );
}

#[test]
fn an_open_document_keeps_neither_its_room_nor_the_database_awake() {
    let server = OwnPostgres::start();
    let (host, gm) = hosting(server.url(), crate::idle::BRISK);
    let mut editor = written(&host, "r/notes", &gm, "Zzz.");
    wait_until("the server's log went quiet", || {
        let logged = server.client_log();
        std::thread::sleep(Duration::from_secs(2));
        server.client_log() == logged
    });
    assert_eq!(host.metric("rooms{liveness=\"active\"}"), 0.0);

    editor.write(" Awake.");
    editor.sync();
    assert_eq!(host.metric("rooms{liveness=\"active\"}"), 0.0);
    assert_eq!(stored_text(&host, "r/notes", &gm), "Zzz. Awake.");
}
