//! A host may be saving a snapshot of a room just as the room is deleted.

use std::time::Duration;

use roomlog::Writer;
use roomlog_core::Head;
use roomlog_event_store::db::{IDLE_LIMIT, sql};
use roomlog_event_store::{Deletion, Store};
use test_support::{TestDatabase, on_both_backends};

use crate::support::*;

on_both_backends!(
    a_deleted_rooms_snapshot_is_not_stored_even_for_a_moment,
    a_deletion_waits_for_a_save_that_is_under_way,
);

async fn delete(store: Store, head: Head) {
    let receipt = Deletion::of(&head, "dpo", store.now());
    let recorded = store.deletions().record(&[head], &[receipt]).await;
    assert_eq!(recorded.unwrap().len(), 1);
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
