//! Archiving takes a room's records away under a reader, who must not call the room damaged.

use std::sync::Once;

use roomlog::Writer;
use roomlog_event_store::db::sql;
use roomlog_event_store::{Store, StoreRoomData, Until, delete_room_data, run_worker};
use roomlog_snapshotter::{Pregenerator, Releases, Scope, Snapshots, verify};
use test_support::{TestDatabase, on_both_backends};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use crate::support::*;

on_both_backends!(
    a_release_notes_no_failure_of_a_room_that_is_archived_midway,
    verifying_passes_over_a_room_that_is_archived_midway,
);

/// It has more pages than a reader fetches ahead.
async fn write_long_room(store: &Store) -> Writer<Ledger> {
    let mut writer = Writer::open(store, "long").await.unwrap();
    for _ in 0..3 {
        earn(&mut writer, 4000, 1).await;
    }
    writer
}

/// Archives the room when its reader first reports progress.
fn archive_midway(store: &Store) -> impl Fn(u64) + Sync {
    let once = Once::new();
    move |_| once.call_once(|| block_in_place(|| Handle::current().block_on(archive(store))))
}

async fn archive(store: &Store) {
    let head = store.head("long").await.unwrap();
    let markers = store.markers();
    let marker = markers
        .archive(&head, &Default::default(), &[], || Ok(()))
        .await
        .unwrap();
    delete_room_data(store, &[&StoreRoomData], &marker)
        .await
        .unwrap();
}

async fn pregenerate_while_archiving(snapshots: &Snapshots) {
    let store = snapshots.store();
    let mut worker = Pregenerator::new(snapshots, BRISK);
    let progress = archive_midway(store);
    run_worker(store.feed(), &mut worker, BRISK, Until::Idle, &progress)
        .await
        .unwrap();
}

async fn a_release_notes_no_failure_of_a_room_that_is_archived_midway(database: &TestDatabase) {
    let snapshots = open::<Ledger>(database).await;
    let store = snapshots.store();
    write_long_room(store).await;
    Releases::of(&snapshots)
        .schedule("r1", &Scope::default(), None, None)
        .await
        .unwrap();

    pregenerate_while_archiving(&snapshots).await;
    assert_eq!(store.rooms().marker_count().await.unwrap(), 1);
    let outcomes = sql("SELECT count(*) FROM roomlog_release_rooms");
    assert_eq!(store.db().read::<(i64,)>(outcomes).await.unwrap(), [(0,)]);
}

async fn verifying_passes_over_a_room_that_is_archived_midway(database: &TestDatabase) {
    let snapshots = open::<Ledger>(database).await;
    let store = snapshots.store();
    let writer = write_long_room(store).await;
    save_head(&snapshots, writer.head()).await;

    let progress = archive_midway(store);
    let report = verify(&snapshots, &Scope::default(), false, &progress)
        .await
        .unwrap();
    assert_eq!(store.rooms().marker_count().await.unwrap(), 1);
    assert!(report.intact, "{:?}", report.problems);
}
