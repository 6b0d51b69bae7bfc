//! Writes beside the journal that begin before a room's deletion has committed.

use std::time::Duration;

use roomlog_core::{Head, Result};
use roomlog_event_store::db::sql;
use roomlog_event_store::{Blob, Diagnostic, Store};

use crate::support::*;

on_both_backends!(
    a_blob_is_not_left_behind,
    a_diagnostic_is_not_left_behind,
    a_documents_host_is_not_left_behind,
);

async fn a_blob_is_not_left_behind(database: &TestDatabase) {
    let blob = [Blob {
        kind: "explored".into(),
        key: "party".into(),
        bytes: vec![1],
    }];
    let write = async |store: &Store, head: &Head| store.blobs().put(head, &blob).await;
    assert_leaves_nothing(database, "roomlog_blobs", write).await;
}

async fn a_diagnostic_is_not_left_behind(database: &TestDatabase) {
    let write = async |store: &Store, head: &Head| {
        let diagnostic = Diagnostic {
            time: store.now(),
            host: "a".into(),
            event: "loaded".into(),
            reason: "a command".into(),
        };
        let new = [(head.room.key, diagnostic)];
        store.diagnostics().record(&new).await
    };
    assert_leaves_nothing(database, "roomlog_diagnostics", write).await;
}

async fn a_documents_host_is_not_left_behind(database: &TestDatabase) {
    let write = async |store: &Store, head: &Head| {
        let hosts = store.document_hosts();
        hosts.add(head.room.key, "a").await
    };
    assert_leaves_nothing(database, "roomlog_document_hosts", write).await;
}

/// The purge that follows a deletion would not see a row that such a write had yet to commit.
async fn assert_leaves_nothing(
    database: &TestDatabase,
    table: &str,
    write: impl AsyncFn(&Store, &Head) -> Result<()>,
) {
    let store = open(database).await;
    let deleted = writer(&store, "deleted").await.head().clone();
    let kept = writer(&store, "kept").await.head().clone();

    let mut deletion = store.db().begin(PATIENCE).await.unwrap();
    for statement in [
        "SELECT 1 FROM roomlog_rooms WHERE part = $1 AND room = $2 {postgres: FOR UPDATE}",
        "UPDATE roomlog_rooms SET archived = 2, epoch = epoch + 1 WHERE part = $1 AND room = $2",
    ] {
        let room = deleted.room.key;
        let statement = sql(statement).bind(room.part).bind(room.id);
        deletion.execute(statement).await.unwrap();
    }
    let commit_later = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        deletion.commit().await
    };
    tokio::try_join!(write(&store, &deleted), commit_later).unwrap();
    assert_eq!(count(&store, table).await, 0);

    write(&store, &kept).await.unwrap();
    assert_eq!(count(&store, table).await, 1);
}
