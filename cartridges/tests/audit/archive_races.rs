//! Others who write to a room, or read it, while it is being archived.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::path::Path;
use std::sync::Once;
use std::task::Poll;
use std::time::Duration;

use roomlog::Store;
use roomlog::room_data::OWNERS;
use roomlog_audit::archive::create;
use roomlog_event_store::db::{IDLE_LIMIT, sql};
use roomlog_event_store::{DocumentEnd, DocumentWrite};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use crate::support::*;

on_both_backends!(
    a_room_stays_if_its_host_stores_a_blob_meanwhile,
    a_reader_whom_archiving_overtakes_fails_and_shows_no_commitment,
    a_file_whose_manifest_missed_an_edit_is_not_taken_up,
    a_file_whose_manifest_missed_an_erasure_is_not_taken_up,
);

/// Explored cells and expulsions are blobs, which change neither the room's position nor its epoch.
async fn a_room_stays_if_its_host_stores_a_blob_meanwhile(database: &TestDatabase) {
    stock(database).import(&said("talk", "ann", "hello", LONG_AGO));
    let archive = file(database, "talk.gz");
    let archive = Path::new(&archive);
    let store = Store::open(database.location()).await.unwrap();
    let room = store.key("talk");

    // As `Blobs::put` does, but with the commit held back until the file has been written.
    let mut storing = store.db().begin(IDLE_LIMIT).await.unwrap();
    let deletions = store.deletions();
    assert!(deletions.hold_off(&mut storing, room).await.unwrap());
    let insert = sql("INSERT INTO roomlog_blobs (part, room, kind, key, bytes)
         VALUES ($1, $2, 'mine', 'k', $3)");
    let insert = insert.bind(room.part).bind(room.id).bind(&b"late"[..]);
    storing.execute(insert).await.unwrap();
    let committing = async {
        while !archive.exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        tokio::time::sleep(Duration::from_millis(300)).await;
        storing.commit().await.unwrap();
    };

    let archiving = create(&store, OWNERS, "talk", archive, true, &|_| {});
    let (archived, ()) = tokio::join!(archiving, committing);
    let refusal = archived.unwrap_err().to_string();
    assert!(refusal.contains("is in use"), "{refusal}");
    assert!(!archive.exists());
    let blobs = store.blobs().of_rooms(&[room], Some("mine")).await.unwrap();
    assert_eq!(blobs[0][0].bytes, b"late");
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

/// Starts to archive the room `talk`, calls `interfere` once the first records are in the file, and
/// is cut short as soon as the file is whole.
async fn leave_a_file(store: &Store, path: &Path, interfere: impl Fn() + Sync) {
    let once = Once::new();
    let progress = |_| once.call_once(|| block_in_place(&interfere));
    // It needs no waker, since it is polled whenever the archiving has been.
    let file_is_whole = poll_fn(|_| match path.exists() {
        true => Poll::Ready(()),
        false => Poll::Pending,
    });
    tokio::select! {
        biased;
        ended = create(store, OWNERS, "talk", path, false, &progress) => panic!("{ended:?}"),
        () = file_is_whole => {}
    }
}

/// A restore would refuse that file, as older than the room's documents.
async fn a_file_whose_manifest_missed_an_edit_is_not_taken_up(database: &TestDatabase) {
    let (roomlog, archive) = (stock(database), file(database, "talk.gz"));
    roomlog.import(&said("talk", "ann", "hello", LONG_AGO));
    let store = Store::open(database.location()).await.unwrap();
    let edit = async |after| {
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
    };
    let end = edit(DocumentEnd::default()).await;
    let edit_again = || {
        Handle::current().block_on(edit(end));
    };
    leave_a_file(&store, Path::new(&archive), edit_again).await;

    roomlog
        .run(&format!("archive create talk --out {archive}"))
        .could_not_run(&["is not an archive of"]);
    roomlog.get("state talk");
}

/// That file would have a null text that no erasure in it accounts for.
async fn a_file_whose_manifest_missed_an_erasure_is_not_taken_up(database: &TestDatabase) {
    let (roomlog, archive) = (stock(database), file(database, "talk.gz"));
    // Ann's text is more pages in than a reader fetches ahead.
    let earlier: String = (0..7000)
        .map(|_| said("talk", "bob", "hello", LONG_AGO))
        .collect();
    roomlog.import(&(earlier + &said("talk", "ann", "hello", LONG_AGO)));
    let store = Store::open(database.location()).await.unwrap();
    let erase = || {
        roomlog.get("privacy erase --subject ann");
    };
    leave_a_file(&store, Path::new(&archive), erase).await;

    roomlog
        .run(&format!("archive create talk --out {archive}"))
        .could_not_run(&["is not an archive of"]);
    roomlog.get("state talk");
}
