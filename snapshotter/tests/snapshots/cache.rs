//! The cache of snapshots in memory.

use roomlog::Writer;
use roomlog_snapshotter::{BranchId, SnapshotKey};
use test_support::{TestDatabase, on_both_backends};

use crate::support::*;

on_both_backends!(
    the_key_is_branch_seq_and_version_and_the_bytes_are_the_stored_ones,
    a_cache_hit_needs_no_stored_bytes
);

async fn the_key_is_branch_seq_and_version_and_the_bytes_are_the_stored_ones(
    database: &TestDatabase,
) {
    let writing = open::<Ledger>(database).await.with_cache(1 << 20);
    let store = writing.store();
    let mut writer = Writer::open(store, "r").await.unwrap();
    earn(&mut writer, 5, 1).await;
    save_head(&writing, writer.head()).await;
    let reading = open::<Ledger>(database).await.with_cache(1 << 20);
    load(&reading, "r", None).await;

    // Written out in full, so that a part added to the key or taken from it fails to compile.
    let branch = BranchId {
        room: store.key("r"),
        number: 1,
    };
    let key = SnapshotKey {
        branch,
        seq: 5,
        schema_version: 1,
    };
    let others = [
        SnapshotKey {
            branch: BranchId {
                number: 2,
                ..branch
            },
            ..key
        },
        SnapshotKey {
            branch: BranchId {
                room: store.key("other"),
                ..branch
            },
            ..key
        },
        SnapshotKey { seq: 4, ..key },
        SnapshotKey {
            schema_version: 2,
            ..key
        },
    ];
    for snapshots in [&writing, &reading] {
        assert_eq!(
            vec![snapshots.cached(key).unwrap()],
            stored_at(store, 5).await
        );
        assert_eq!(
            others.map(|other| snapshots.cached(other)),
            [const { None }; 4]
        );
    }
}

async fn a_cache_hit_needs_no_stored_bytes(database: &TestDatabase) {
    let snapshots = open::<Ledger>(database).await.with_cache(1 << 20);
    let mut writer = Writer::open(snapshots.store(), "r").await.unwrap();
    earn(&mut writer, 5, 1).await;
    save_head(&snapshots, writer.head()).await;
    overwrite(snapshots.store(), 5, b"").await;

    assert_eq!(load(&snapshots, "r", None).await.snapshot, Some(at("1@5")));
    assert_eq!(
        load(&open::<Ledger>(database).await, "r", None)
            .await
            .snapshot,
        None
    );
}
