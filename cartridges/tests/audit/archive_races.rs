//! Others who write to a room, or read it, while it is being archived.

use std::collections::BTreeSet;
use std::path::Path;
use std::pin::pin;
use std::sync::Once;
use std::time::Duration;

use roomlog::Store;
use roomlog::room_data::OWNERS;
use roomlog_audit::archive::{Created, create};
use roomlog_core::Result;
use roomlog_event_store::db::{IDLE_LIMIT, sql};
use roomlog_event_store::{DocumentEnd, DocumentWrite};
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::block_in_place;
use tokio::time::sleep;

use crate::support::*;

on_both_backends!(
    a_room_stays_if_its_host_stores_a_blob_meanwhile,
    a_file_stays_if_another_run_has_archived_the_room_to_it,
    a_reader_whom_archiving_overtakes_fails_and_shows_no_commitment,
    an_append_meanwhile_leaves_no_file,
    an_edit_meanwhile_leaves_no_file,
    an_erasure_meanwhile_leaves_no_file,
    an_earlier_file_is_not_called_the_only_copy,
);

fn assert_in_use(archived: Result<Created>) {
    let refusal = archived.unwrap_err().to_string();
    assert!(refusal.contains("is in use"), "{refusal}");
}

/// Archives the room `talk`, whose lock someone holds until `commit` is awaited.
async fn overtake(store: &Store, archive: &Path, commit: impl Future) -> Result<Created> {
    let is_writing = Notify::new();
    let progress = |_| is_writing.notify_one();
    let mut archiving = pin!(create(store, OWNERS, "talk", archive, true, &progress));
    let reaches_the_lock = async {
        is_writing.notified().await;
        sleep(Duration::from_millis(500)).await;
    };
    tokio::select! {
        ended = &mut archiving => panic!("it did not wait for the lock: {ended:?}"),
        () = reaches_the_lock => {}
    }
    // Another run would take up a file that had its name by now.
    assert!(!archive.exists());

    commit.await;
    archiving.await
}

/// Explored cells and expulsions are blobs, which change neither the room's position nor its epoch.
async fn a_room_stays_if_its_host_stores_a_blob_meanwhile(database: &TestDatabase) {
    let (roomlog, archive) = (stock(database), file(database, "talk.gz"));
    roomlog.import(&said("talk", "ann", "hello", LONG_AGO));
    let store = Store::open(database.location()).await.unwrap();
    let room = store.key("talk");

    // As `Blobs::put` does, but with the commit held back until the archiving waits for it.
    let mut storing = store.db().begin(IDLE_LIMIT).await.unwrap();
    let deletions = store.deletions();
    assert!(deletions.hold_off(&mut storing, room).await.unwrap());
    let insert = sql("INSERT INTO roomlog_blobs (part, room, kind, key, bytes)
         VALUES ($1, $2, 'mine', 'k', $3)");
    let insert = insert.bind(room.part).bind(room.id).bind(&b"late"[..]);
    storing.execute(insert).await.unwrap();

    let commit = async { storing.commit().await.unwrap() };
    assert_in_use(overtake(&store, Path::new(&archive), commit).await);
    assert!(!Path::new(&archive).exists());
    let blobs = store.blobs().of_rooms(&[room], Some("mine")).await.unwrap();
    assert_eq!(blobs[0][0].bytes, b"late");
}

/// Two runs of retention choose the same name.
async fn a_file_stays_if_another_run_has_archived_the_room_to_it(database: &TestDatabase) {
    let (roomlog, archive) = (stock(database), file(database, "talk.gz"));
    roomlog.import(&said("talk", "ann", "hello", LONG_AGO));
    let others_file = file(database, "other.gz");
    roomlog.get(&format!("archive create talk --out {others_file}"));
    roomlog.get(&format!("archive restore {others_file}"));
    let store = Store::open(database.location()).await.unwrap();

    let mut other_run = store.db().begin(IDLE_LIMIT).await.unwrap();
    let mark = sql("UPDATE roomlog_rooms SET archived = 1, epoch = epoch + 1");
    other_run.execute(mark).await.unwrap();
    let commit = async {
        std::fs::rename(&others_file, &archive).unwrap();
        other_run.commit().await.unwrap();
    };

    assert_in_use(overtake(&store, Path::new(&archive), commit).await);
    roomlog.get(&format!("archive restore {archive}"));
    assert!(roomlog.run("state talk").stdout.contains("hello"));
}

async fn a_reader_whom_archiving_overtakes_fails_and_shows_no_commitment(database: &TestDatabase) {
    let (roomlog, archive) = (stock(database), file(database, "talk.gz"));
    roomlog.import(&said("talk", "ann", "hello", LONG_AGO));
    let store = Store::open(database.location()).await.unwrap();
    let head = store.head("talk").await.unwrap();
    let mut pages = store.journal().records(&head);
    let mut records = pages.next().await.unwrap().unwrap();

    roomlog.get(&format!("archive create talk --out {archive}"));
    let overtaken = store.texts().attach(head.room.key, &mut records).await;
    assert!(overtaken.is_err_and(|error| error.is_transient()));

    roomlog.get(&format!("archive restore {archive}"));
    let restored = store.texts().attach(head.room.key, &mut records).await;
    restored.unwrap();
    assert_eq!(records[0].personal[0].json(), r#""hello""#);
}

/// Archives the room `talk`, and calls `interfere` once the first records are in the file.
async fn assert_leaves_no_file(database: &TestDatabase, interfere: impl Fn() + Sync) {
    let archive = file(database, "overtaken.gz");
    let archive = Path::new(&archive);
    let store = Store::open(database.location()).await.unwrap();
    let once = Once::new();
    let progress = |_| once.call_once(|| block_in_place(&interfere));

    assert_in_use(create(&store, OWNERS, "talk", archive, false, &progress).await);
    assert!(!archive.exists());
    stock(database).get("state talk");
}

async fn an_append_meanwhile_leaves_no_file(database: &TestDatabase) {
    let history = said("talk", "ann", "hello", LONG_AGO);
    stock(database).import(&history);
    let longer = history + &said("talk", "bob", "hello", LONG_AGO);
    assert_leaves_no_file(database, || {
        stock(database).import(&longer);
    })
    .await;
}

/// Stores an update of a document of the room `talk`.
async fn edit(store: &Store, after: DocumentEnd) -> DocumentEnd {
    let empty_update = [0, 0];
    let write = DocumentWrite {
        room: store.key("talk"),
        name: "notes",
        after,
        bytes: &empty_update,
        is_whole: true,
        writers: &BTreeSet::new(),
        forgets_writers: false,
    };
    store.document_logs().append(write).await.unwrap().unwrap()
}

/// A restore would refuse that file, whose manifest is older than the room's documents.
async fn an_edit_meanwhile_leaves_no_file(database: &TestDatabase) {
    stock(database).import(&said("talk", "ann", "hello", LONG_AGO));
    let store = Store::open(database.location()).await.unwrap();
    let end = edit(&store, DocumentEnd::default()).await;
    assert_leaves_no_file(database, || {
        Handle::current().block_on(edit(&store, end));
    })
    .await;
}

/// That file could have a null text that no erasure in it accounts for.
async fn an_erasure_meanwhile_leaves_no_file(database: &TestDatabase) {
    let roomlog = stock(database);
    roomlog.import(&said("talk", "ann", "hello", LONG_AGO));
    // So the manifest lists an erasure of Ann, though not the one that matters.
    roomlog.get("privacy erase --subject ann");
    let hold_epoch = "UPDATE roomlog_rooms SET epoch = 100";
    run_sql(database, hold_epoch).await;

    assert_leaves_no_file(database, || {
        roomlog.get("privacy erase --subject ann");
        // An erasure of many texts raises the epoch only with the room's last page.
        Handle::current().block_on(run_sql(database, hold_epoch));
    })
    .await;
}

async fn an_earlier_file_is_not_called_the_only_copy(database: &TestDatabase) {
    let roomlog = stock(database);
    let (earlier, later) = (file(database, "earlier.gz"), file(database, "later.gz"));
    roomlog.import(&said("talk", "ann", "hello", LONG_AGO));
    roomlog.get(&format!("archive create talk --out {earlier}"));
    roomlog.get(&format!("archive restore {earlier}"));
    let store = Store::open(database.location()).await.unwrap();
    edit(&store, DocumentEnd::default()).await;
    roomlog.get(&format!("archive create talk --out {later}"));

    roomlog
        .run(&format!("archive create talk --out {earlier}"))
        .could_not_run(&["is not an archive of", "move that file away"]);
    roomlog.get(&format!("archive create talk --out {later}"));
}
