//! Snapshots that are damaged, or of another shape, version or history.

use roomlog::Writer;
use roomlog_core::Refusal;
use roomlog_sdk::Fold;
use roomlog_sdk::Snapshot;
use roomlog_snapshotter::{Flaw, Ignored, Scope};
use test_support::{TestDatabase, on_both_backends};

use crate::support::*;

on_both_backends!(
    a_damaged_snapshot_is_counted_passed_over_and_replaced,
    swapped_fields_under_one_version_are_never_misread,
    versions_ignore_and_keep_each_other,
    a_snapshot_from_before_a_restore_is_another_history,
);

async fn a_damaged_snapshot_is_counted_passed_over_and_replaced(database: &TestDatabase) {
    let snapshots = open::<Ledger>(database).await;
    let (store, mut writer) = (
        snapshots.store(),
        Writer::open(snapshots.store(), "r").await.unwrap(),
    );
    for _ in 0..2 {
        earn(&mut writer, 10, 7).await;
        save_head(&snapshots, writer.head()).await;
    }
    let (older, sound) = (
        stored_at(store, 10).await.remove(0),
        stored_at(store, 20).await.remove(0),
    );
    let flipped = (0..sound.len()).step_by(13).map(|index| {
        let mut bytes = sound.clone();
        bytes[index] ^= 1;
        bytes
    });
    let cut = [0, 1, 111, 112, sound.len() - 1].map(|length| sound[..length].to_vec());

    for damaged in flipped.chain(cut).chain([older]) {
        overwrite(store, 20, &damaged).await;
        let loaded = load(&snapshots, "r", None).await;
        assert_eq!((loaded.snapshot, loaded.replayed), (Some(at("1@10")), 10));
        assert_eq!(
            loaded.ignored,
            [Ignored {
                at: at("1@20"),
                flaw: Flaw::Damaged
            }]
        );
    }
    overwrite(store, 10, b"").await;
    let loaded = load(&snapshots, "r", None).await;
    assert_eq!(
        (loaded.snapshot, loaded.replayed, loaded.ignored.len()),
        (None, 20, 2)
    );

    roomlog_snapshotter::Releases::of(&snapshots)
        .schedule("repair", &Scope::default(), None, None)
        .await
        .unwrap();
    assert_eq!(pregenerate(&snapshots).await, 1);
    assert_eq!(stored_at(store, 20).await, [sound]);
}

/// A state whose own way of reading itself back has a bug.
#[derive(
    Clone, Default, serde::Serialize, rkyv::Archive, rkyv::Serialize, roomlog_schemas::Shape,
)]
struct Brittle;

impl<D: rkyv::rancor::Fallible + ?Sized> rkyv::Deserialize<Brittle, D> for ArchivedBrittle {
    fn deserialize(&self, _: &mut D) -> Result<Brittle, D::Error> {
        panic!("the rules are broken")
    }
}

impl Fold for Brittle {
    const NAME: &str = "brittle";
    type Event = Event;

    fn apply(&mut self, _: Event) -> Result<(), Refusal> {
        Ok(())
    }
}

impl Snapshot for Brittle {
    const SCHEMA_VERSION: u32 = 1;
}

test_support::no_rules!(for Brittle);

#[tokio::test]
async fn a_snapshot_that_panics_when_it_is_read_is_passed_over() {
    let database = TestDatabase::sqlite();
    let snapshots = open::<Brittle>(&database).await;
    let mut writer = Writer::<Brittle>::open(snapshots.store(), "r")
        .await
        .unwrap();
    writer.commit("c1", &origin(), &[earned(1)]).await.unwrap();
    save_head(&snapshots, writer.head()).await;
    assert_eq!(
        load(&snapshots, "r", None).await.ignored,
        [Ignored {
            at: at("1@1"),
            flaw: Flaw::Damaged
        }]
    );
}

async fn swapped_fields_under_one_version_are_never_misread(database: &TestDatabase) {
    let (original, swapped) = (
        open::<Ledger>(database).await,
        open::<SwappedLedger>(database).await,
    );
    let mut writer = Writer::open(original.store(), "r").await.unwrap();
    earn(&mut writer, 3, 5).await;
    save_head(&original, writer.head()).await;

    let loaded = load(&swapped, "r", None).await;
    assert_eq!(
        loaded.ignored,
        [Ignored {
            at: at("1@3"),
            flaw: Flaw::OtherShape
        }]
    );
    let ledger = roomlog_sdk::game_of::<SwappedLedger>(&loaded.state).unwrap();
    assert_eq!((ledger.earned, ledger.spent, loaded.replayed), (15, 0, 3));

    save_head(&swapped, writer.head()).await;
    assert_eq!(load(&swapped, "r", None).await.replayed, 0);
}

async fn versions_ignore_and_keep_each_other(database: &TestDatabase) {
    let (old, new) = (
        open::<Ledger>(database).await,
        open::<NextLedger>(database).await,
    );
    let mut writer = Writer::open(old.store(), "r").await.unwrap();
    earn(&mut writer, 3, 5).await;
    save_head(&old, writer.head()).await;
    let loaded = load(&new, "r", None).await;
    assert_eq!((loaded.snapshot, loaded.ignored), (None, vec![]));

    for _ in 0..8 {
        save_head(&new, writer.head()).await;
        earn(&mut writer, 1, 5).await;
    }
    assert_eq!(load(&old, "r", None).await.snapshot, Some(at("1@3")));
    assert_eq!(load(&new, "r", None).await.snapshot, Some(at("1@10")));
}

async fn a_snapshot_from_before_a_restore_is_another_history(database: &TestDatabase) {
    let snapshots = open::<Ledger>(database).await.with_cache(1 << 20);
    let mut writer = Writer::open(snapshots.store(), "r").await.unwrap();
    earn(&mut writer, 50, 1).await;
    let backup = writer.head().clone();
    earn(&mut writer, 50, 1).await;
    save_head(&snapshots, writer.head()).await;

    restore_journal(snapshots.store(), &backup).await;
    assert_eq!(load(&snapshots, "r", None).await.snapshot, None);
    let mut writer = Writer::open(snapshots.store(), "r").await.unwrap();
    earn(&mut writer, 50, 2).await;
    earn(&mut writer, 10, 2).await;

    let loaded = load(&snapshots, "r", None).await;
    assert_eq!(
        loaded.ignored,
        [Ignored {
            at: at("1@100"),
            flaw: Flaw::OtherHistory
        }]
    );
    assert_eq!(
        roomlog_sdk::game_of::<Ledger>(&loaded.state)
            .unwrap()
            .earned,
        170
    );
}
