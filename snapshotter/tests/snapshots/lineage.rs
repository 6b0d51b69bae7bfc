//! Which snapshot a load starts from, across branches.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use roomlog::Writer;
use roomlog_core::{At, Commit, EngineEvent, Error, Refusal, RequestDigest, Time};
use roomlog_event_store::db::sql;
use roomlog_sdk::Snapshot;
use roomlog_sdk::{Fold, Part, Upcasters};
use serde_json::json;
use test_support::{TestDatabase, on_both_backends};

use crate::support::*;

on_both_backends!(
    reloading_at_every_commit_equals_replay,
    each_branch_uses_only_snapshots_of_its_ancestry,
    upcast_parts_apply_once_across_snapshots_and_forks,
    a_snapshot_is_used_wherever_its_record_is_sealed,
    a_position_inside_a_commit_is_refused,
    old_snapshots_are_thinned_and_never_all_lost,
);

async fn reloading_at_every_commit_equals_replay(database: &TestDatabase) {
    let snapshots = open::<Ledger>(database).await;
    let store = snapshots.store();
    for seed in 0..3 {
        let (room, mut random) = (format!("room-{seed}"), ChaCha8Rng::seed_from_u64(seed));
        let mut head = store
            .rooms()
            .take(&store.room(&room, "ledger").unwrap())
            .await
            .unwrap();
        let mut ends = vec![At::START];
        for _ in 0..40 {
            let mut commit = Commit::new(&fresh_id(), RequestDigest::default()).unwrap();
            if random.random_ratio(1, 6) {
                let to = ends[random.random_range(0..ends.len())];
                let target = store
                    .journal()
                    .point(&store.journal().tree(&head).await.unwrap(), to)
                    .await
                    .unwrap();
                let mut state = load(&snapshots, &room, Some(to)).await.state;
                let prepared = roomlog_core::PreparedCheckout::new(
                    commit,
                    target,
                    &mut state,
                    &origin(),
                    None,
                );
                commit = prepared.unwrap().confirm(&mut state, &origin()).unwrap();
            } else {
                let loaded = load(&snapshots, &room, None).await;
                assert_eq!(loaded.replayed, 0);
                let (mut state, mut replayed) = (
                    loaded.state,
                    snapshots
                        .replay(&head, head.at, &|_| {})
                        .await
                        .unwrap()
                        .state,
                );
                let spend = Event::Spent {
                    purse: "purse-0".into(),
                    coins: random.random_range(0..9),
                };
                let decided = commit.clone().event(&mut replayed, &origin(), &spend);
                let mut trial = state.clone();
                assert_eq!(
                    commit.clone().event(&mut trial, &origin(), &spend),
                    decided,
                    "the next decision"
                );

                let command = serde_json::value::to_raw_value(&json!({})).unwrap();
                let due = Time::from_micros(random.random_range(0..1 << 50));
                let timer = EngineEvent::TimerSet {
                    name: "fuse".into(),
                    due,
                    command,
                };
                commit.event(&mut state, &origin(), &timer).unwrap();
                let event = if decided.is_ok() {
                    spend
                } else {
                    earned(random.random_range(0..9))
                };
                commit.event(&mut state, &origin(), &event).unwrap();
            }
            let append = commit.after(&head).unwrap();
            head = append.head().clone();
            store.appender().append(append).await.unwrap();
            save_head(&snapshots, &head).await;
            ends.push(head.at);
        }
        for end in ends {
            load(&snapshots, &room, Some(end)).await;
        }
    }
}

async fn each_branch_uses_only_snapshots_of_its_ancestry(database: &TestDatabase) {
    let snapshots = open::<Ledger>(database).await;
    let mut writer = Writer::open(snapshots.store(), "r").await.unwrap();
    for (events, save) in [
        (20, true),
        (10, false),
        (20, false),
        (30, true),
        (20, false),
    ] {
        earn(&mut writer, events, 1).await;
        if save {
            save_head(&snapshots, writer.head()).await;
        }
    }
    writer
        .checkout("fork", &origin(), at("1@50"))
        .await
        .unwrap();
    earn(&mut writer, 40, 100).await;
    save_head(&snapshots, writer.head()).await;
    writer
        .checkout("fork again", &origin(), at("2@30"))
        .await
        .unwrap();
    earn(&mut writer, 70, 10_000).await;

    let restarted = open::<Ledger>(database).await;
    for (address, snapshot, total) in [
        ("1@100", "1@80", 100),
        ("2@50", "1@20", 50),
        ("2@90", "2@90", 4050),
        ("3@100", "1@20", 700_030),
    ] {
        let loaded = load(&restarted, "r", Some(at(address))).await;
        assert_eq!(
            (
                loaded.snapshot,
                roomlog_sdk::game_of::<Ledger>(&loaded.state)
                    .unwrap()
                    .earned
            ),
            (Some(at(snapshot)), total),
            "{address}"
        );
    }
}

#[derive(
    Clone,
    Default,
    serde::Serialize,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
    roomlog_schemas::Shape,
)]
struct Notes(Vec<u32>);

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
enum Noted {
    Note(u32),
}

impl Fold for Notes {
    const NAME: &str = "notes";
    type Event = Noted;

    fn apply(&mut self, Noted::Note(note): Noted) -> Result<(), Refusal> {
        self.0.push(note);
        Ok(())
    }

    fn upcasters(upcasters: &mut Upcasters) {
        upcasters.drop("Rest", 1).split("Chord", 1, |root: u32| {
            [0, 4, 7]
                .map(|step| Part::new("Note", 1, root + step))
                .into()
        });
    }
}

impl Snapshot for Notes {
    const SCHEMA_VERSION: u32 = 1;
}

test_support::no_rules!(for Notes);

async fn upcast_parts_apply_once_across_snapshots_and_forks(database: &TestDatabase) {
    let snapshots = open::<Notes>(database).await;
    let store = snapshots.store();
    let steps = [
        (r#""type":"Chord","data":10"#, "1@1", vec![10, 14, 17]),
        (r#""type":"Rest","data":{}"#, "1@2", vec![10, 14, 17]),
        (r#""type":"Note","data":1"#, "1@3", vec![10, 14, 17, 1]),
        (r#""checkout":"1@2""#, "2@2", vec![10, 14, 17]),
        (r#""checkout":"2@1""#, "3@1", vec![10, 14, 17]),
        (
            r#""type":"Chord","data":20"#,
            "3@2",
            vec![10, 14, 17, 20, 24, 27],
        ),
    ];
    for (body, address, notes) in steps {
        let line = format!(r#"{{"room":"r","cartridge":"notes","command":"{address}",{body}}}"#);
        roomlog_event_store::import(store, snapshots.cartridges(), std::io::Cursor::new(line))
            .await
            .unwrap();
        let loaded = load(&snapshots, "r", None).await;
        assert_eq!(
            (
                loaded.at,
                &roomlog_sdk::game_of::<Notes>(&loaded.state).unwrap().0
            ),
            (at(address), &notes)
        );
        assert!(loaded.replayed <= 1);
        save_head(&snapshots, &store.head("r").await.unwrap()).await;
    }
}

async fn a_snapshot_is_used_wherever_its_record_is_sealed(database: &TestDatabase) {
    let snapshots = open::<Ledger>(database).await;
    let store = snapshots.store();
    let mut writer = Writer::open(store, "r").await.unwrap();
    for _ in 0..4 {
        earn(&mut writer, 2, 1).await;
        save_head(&snapshots, writer.head()).await;
    }
    earn(&mut writer, 1, 1).await;
    let sealer = store.sealer().with_segments_of(3);
    assert_eq!(sealer.seal(writer.head(), 6).await, Ok(6));

    // Inside a segment, at the end of one, and in a row.
    let restarted = open::<Ledger>(database).await;
    for address in ["1@2", "1@4", "1@6", "1@8"] {
        let loaded = load(&restarted, "r", Some(at(address))).await;
        assert_eq!(loaded.snapshot, Some(at(address)));
        assert!(loaded.ignored.is_empty());
    }
}

async fn a_position_inside_a_commit_is_refused(database: &TestDatabase) {
    let snapshots = open::<Ledger>(database).await;
    let mut writer = Writer::open(snapshots.store(), "r").await.unwrap();
    earn(&mut writer, 3, 1).await;
    for address in ["1@2", "1@4", "2@0"] {
        let refused = snapshots
            .hydrate(writer.head(), at(address), &|_| {})
            .await
            .unwrap_err();
        assert!(
            matches!(&refused, Error::Refused(refusal) if refusal.message.contains(address)),
            "{refused}"
        );
    }
}

async fn old_snapshots_are_thinned_and_never_all_lost(database: &TestDatabase) {
    let snapshots = open::<Ledger>(database).await;
    let mut writer = Writer::open(snapshots.store(), "r").await.unwrap();
    for _ in 0..10 {
        earn(&mut writer, 1500, 1).await;
        save_head(&snapshots, writer.head()).await;
    }
    let kept = snapshots
        .store()
        .db()
        .read::<(i64,)>(sql("SELECT seq FROM roomlog_snapshots ORDER BY seq"))
        .await
        .unwrap();
    assert_eq!(kept, [(1500,), (9000,), (12_000,), (13_500,), (15_000,)]);
}
