//! A host or a worker may be saving a snapshot of a room just as the room is deleted.

use std::sync::Once;
use std::time::Duration;

use roomlog::Writer;
use roomlog::room_data::OWNERS;
use roomlog_core::Head;
use roomlog_event_store::db::{IDLE_LIMIT, sql};
use roomlog_event_store::{Deletion, RecordedDeletion, Store, Worker, purge_rooms};
use roomlog_snapshotter::{Pregenerator, ReleaseState, Releases, Scope};
use test_support::{TestDatabase, on_both_backends};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use crate::support::*;

on_both_backends!(
    a_deleted_rooms_snapshot_is_not_stored_even_for_a_moment,
    a_deletion_waits_for_a_save_that_is_under_way,
    a_worker_stores_nothing_of_it_whatever_has_become_of_the_release,
);

async fn delete(store: Store, head: Head) -> Vec<RecordedDeletion> {
    let receipt = Deletion::of(&head, "dpo", store.now());
    let recorded = store.deletions().record(&[head], &[receipt]).await;
    let recorded = recorded.unwrap();
    assert_eq!(recorded.len(), 1);
    recorded
}

/// A host that stored it and then looked could die in between.
async fn a_deleted_rooms_snapshot_is_not_stored_even_for_a_moment(database: &TestDatabase) {
    let snapshots = open::<Ledger>(database).await;
    let store = snapshots.store();
    let mut writer = Writer::open(store, "r").await.unwrap();
    earn(&mut writer, 3, 7).await;
    let loaded = load(&snapshots, "r", None).await;
    delete(store.clone(), writer.head().clone()).await;

    let break_writes = sql("ALTER TABLE roomlog_snapshots RENAME COLUMN bytes TO elsewhere");
    store.db().execute(break_writes).await.unwrap();
    let saved = snapshots.save(writer.head(), &loaded.state).await;
    assert!(saved.unwrap().is_none());
}

async fn a_deletion_waits_for_a_save_that_is_under_way(database: &TestDatabase) {
    let snapshots = open::<Ledger>(database).await;
    let store = snapshots.store();
    let mut writer = Writer::open(store, "r").await.unwrap();
    earn(&mut writer, 3, 7).await;
    let room = writer.head().room.key;

    let deletions = store.deletions();
    let mut saving = store.db().begin(IDLE_LIMIT).await.unwrap();
    assert!(deletions.hold_off(&mut saving, room).await.unwrap());
    if database.is_postgres() {
        // Play does not wait. On SQLite, every write waits for any other.
        earn(&mut writer, 1, 7).await;
    }

    let deleting = tokio::spawn(delete(store.clone(), writer.head().clone()));
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert!(!deleting.is_finished());
    saving.commit().await.unwrap();
    deleting.await.unwrap();

    let mut later = store.db().begin(IDLE_LIMIT).await.unwrap();
    assert!(!deletions.hold_off(&mut later, room).await.unwrap());
}

async fn a_worker_stores_nothing_of_it_whatever_has_become_of_the_release(database: &TestDatabase) {
    let snapshots = open::<Ledger>(database).await;
    let store = snapshots.store();
    let releases = Releases::of(&snapshots);

    for state in [
        ReleaseState::Running,
        ReleaseState::Paused,
        ReleaseState::Cancelled,
    ] {
        let mut writer = Writer::open(store, &fresh_id()).await.unwrap();
        earn(&mut writer, 3, 7).await;
        let scope = Scope::default();
        releases.schedule("r1", &scope, None, None).await.unwrap();

        // By the time of its first progress, the worker has read the whole room.
        let overtake = async || {
            releases.set_state("r1", state).await.unwrap();
            let recorded = delete(store.clone(), writer.head().clone()).await;
            purge_rooms(store, OWNERS, &recorded).await.unwrap();
        };
        let once = Once::new();
        let progress =
            |_| once.call_once(|| block_in_place(|| Handle::current().block_on(overtake())));
        let mut worker = Pregenerator::new(&snapshots, BRISK);
        worker.step(&progress).await.unwrap();
        worker.leave().await.unwrap();
        assert!(once.is_completed());

        for table in ["roomlog_snapshots", "roomlog_release_rooms"] {
            let count = sql(format!("SELECT count(*) FROM {table}"));
            let rows: Vec<(i64,)> = store.db().read(count).await.unwrap();
            assert_eq!(rows, [(0,)], "{table}, when {state:?}");
        }
    }
}
