//! Pre-generating snapshots for a release.

use std::time::Duration;

use futures_util::FutureExt;
use roomlog::Writer;
use roomlog_core::{Origin, Time};
use roomlog_event_store::Worker;
use roomlog_event_store::db::sql;
use roomlog_snapshotter::{Pregenerator, Scope};
use test_support::{TestDatabase, on_both_backends};

use crate::support::*;

on_both_backends!(
    every_room_in_scope_gets_one_snapshot_at_its_head,
    nothing_is_written_without_a_release_that_has_started_and_suits,
    two_workers_share_the_rooms,
    a_worker_that_is_stopped_while_it_leaves_keeps_no_lease,
);

async fn every_room_in_scope_gets_one_snapshot_at_its_head(database: &TestDatabase) {
    let snapshots = open::<Ledger>(database).await;
    let store = snapshots.store();
    let (mut played, mut rewound) = (
        Writer::open(store, "played").await.unwrap(),
        Writer::open(store, "rewound").await.unwrap(),
    );
    for writer in [&mut played, &mut rewound] {
        earn(writer, 4, 1).await;
        earn(writer, 4, 1).await;
    }
    rewound
        .checkout("undo", &origin(), at("1@4"))
        .await
        .unwrap();
    Writer::<Ledger>::open(store, "empty").await.unwrap();
    let long_ago = Origin::new("ann", Time::now() - Duration::from_secs(7200));
    Writer::<Ledger>::open(store, "idle")
        .await
        .unwrap()
        .commit("c", &long_ago, &[earned(1)])
        .await
        .unwrap();

    let scope = Scope {
        active_since: Some(Time::now() - Duration::from_secs(3600)),
        cartridge: None,
    };
    roomlog_snapshotter::Releases::of(&snapshots)
        .schedule("r1", &scope, None, None)
        .await
        .unwrap();
    assert_eq!(pregenerate(&snapshots).await, 2);
    for (room, snapshot) in [
        ("played", Some(at("1@8"))),
        ("rewound", Some(at("1@4"))),
        ("empty", None),
        ("idle", None),
    ] {
        assert_eq!(
            load(&snapshots, room, None).await.snapshot,
            snapshot,
            "{room}"
        );
    }
    assert_eq!(
        &store.head("played").await.unwrap(),
        played.head(),
        "pre-generation leaves a room as it was"
    );

    assert_eq!(pregenerate(&snapshots).await, 0);
    earn(&mut played, 1, 1).await;
    assert_eq!(pregenerate(&snapshots).await, 1);
    assert_eq!(load(&snapshots, "played", None).await.replayed, 0);
}

async fn nothing_is_written_without_a_release_that_has_started_and_suits(database: &TestDatabase) {
    let (old, new) = (
        open::<Ledger>(database).await,
        open::<NextLedger>(database).await,
    );
    earn(&mut Writer::open(old.store(), "r").await.unwrap(), 3, 1).await;
    assert_eq!(pregenerate(&new).await, 0);

    roomlog_snapshotter::Releases::of(&new)
        .schedule("superseded", &Scope::default(), None, None)
        .await
        .unwrap();
    roomlog_snapshotter::Releases::of(&new)
        .schedule(
            "next",
            &Scope::default(),
            None,
            Some(Time::now() + Duration::from_secs(3600)),
        )
        .await
        .unwrap();
    assert_eq!(pregenerate(&new).await, 0);

    roomlog_snapshotter::Releases::of(&new)
        .schedule("next", &Scope::default(), None, None)
        .await
        .unwrap();
    assert_eq!(pregenerate(&old).await, 0);
    assert_eq!(pregenerate(&new).await, 1);
}

async fn two_workers_share_the_rooms(database: &TestDatabase) {
    let (one, other) = (
        open::<Ledger>(database).await,
        open::<Ledger>(database).await,
    );
    for number in 0..40 {
        earn(
            &mut Writer::open(one.store(), &format!("room-{number}"))
                .await
                .unwrap(),
            5,
            number,
        )
        .await;
    }
    roomlog_snapshotter::Releases::of(&one)
        .schedule("r1", &Scope::default(), None, None)
        .await
        .unwrap();
    let written = tokio::join!(pregenerate(&one), pregenerate(&other));
    assert_eq!(written.0 + written.1, 40);
    for number in 0..40 {
        assert_eq!(
            load(&one, &format!("room-{number}"), None).await.replayed,
            0
        );
    }
}

/// A drain sends a host's workers to sleep, and then stops them.
async fn a_worker_that_is_stopped_while_it_leaves_keeps_no_lease(database: &TestDatabase) {
    let snapshots = open::<Ledger>(database).await;
    roomlog_snapshotter::Releases::of(&snapshots)
        .schedule("r1", &Scope::default(), None, None)
        .await
        .unwrap();
    let traces = async || {
        let query = sql("SELECT owner FROM roomlog_workers
             UNION ALL SELECT owner FROM roomlog_leases WHERE owner <> ''");
        let db = snapshots.store().db();
        db.read::<(String,)>(query).await.unwrap()
    };
    let mut worker = Pregenerator::new(&snapshots, BRISK);
    worker.step(&|_| {}).await.unwrap();
    assert!(!traces().await.is_empty());

    worker.leave().now_or_never();
    worker.leave().await.unwrap();
    assert_eq!(traces().await, []);
}
