//! What becomes of an archived room's rows.

use roomlog::room_data::OWNERS;
use roomlog_audit::archive;
use roomlog_event_store::delete_room_data;
use roomlog_projections::{BuildState, Query};
use test_support::{TestDatabase, on_both_backends};

use crate::league::*;
use crate::support::*;

on_both_backends!(
    its_rows_stay_and_are_left_out_unless_asked_for,
    a_new_version_waits_for_the_archives_or_to_be_told,
    a_room_that_was_parked_is_named_as_lacking,
    a_room_that_an_older_binary_archived_is_named_and_blocks_nothing,
);

/// The rooms `a` to `d`, in which one player has 2, 4, 6 and 8 points. No worker has seen them.
async fn four_rooms(database: &TestDatabase) -> Service {
    let service = league::<1>(database).await;
    for (room, points) in [("a", 2), ("b", 4), ("c", 6), ("d", 8)] {
        let mut writer = service.writer(room).await;
        let kept = commit(&mut writer, &[added("x", points)]).await;
        commit(&mut writer, &[added("x", 100)]).await;
        writer.checkout("undo", &origin(), kept).await.unwrap();
    }
    service
}

/// The room of each row, a page at a time.
async fn rooms(service: &Service, mut query: Query) -> String {
    let mut rooms = String::new();
    query.limit = Some(1);
    loop {
        let found = service.projections.query("scores", &query).await.unwrap();
        rooms.extend(found.rows.into_iter().map(|row| row.room));
        let Some(next) = found.next else { return rooms };
        query.after = Some(next);
    }
}

async fn its_rows_stay_and_are_left_out_unless_asked_for(database: &TestDatabase) {
    let service = four_rooms(database).await;
    let file = service.archive(database, "b").await;
    service.archive(database, "c").await;

    let all = Query {
        archived: Some(true),
        ..Query::default()
    };
    let best_first = Query {
        index: Some("points".into()),
        descending: Some(true),
        ..all.clone()
    };
    let only_b = Query {
        room: Some("b".into()),
        ..all.clone()
    };
    for _ in ["as it is", "rebuilt"] {
        service.catch_up().await;
        assert_eq!(service.points().await, totals([("x", 20)]));
        assert_eq!(rooms(&service, Query::default()).await, "ad");
        assert_eq!(rooms(&service, all.clone()).await, "abcd");
        assert_eq!(rooms(&service, best_first.clone()).await, "dcba");
        assert_eq!(rooms(&service, only_b.clone()).await, "b");
        assert_eq!(service.count("roomlog_view_scores").await, 2);
        assert_eq!(service.count("roomlog_kept_scores").await, 2);
        assert_eq!(service.status_of("careers", 1).await.lacking, 0);
        service.projections.rebuild("scores").await.unwrap();
    }

    service.restore(&file).await;
    commit(&mut service.writer("b").await, &[added("x", 10)]).await;
    service.catch_up().await;
    assert_eq!(service.points().await, totals([("x", 30)]));
    assert_eq!(rooms(&service, best_first).await, "bdca");
    assert_eq!(service.count("roomlog_kept_scores").await, 1);
}

async fn a_new_version_waits_for_the_archives_or_to_be_told(database: &TestDatabase) {
    let old = four_rooms(database).await;
    let file = old.archive(database, "b").await;
    old.archive(database, "c").await;
    old.catch_up().await;

    let new = league::<2>(database).await;
    new.catch_up().await;
    let status = new.status_of("careers", 2).await;
    assert_eq!(status.state, BuildState::Building);
    assert_eq!(status.lacking_rooms, ["b", "c"]);
    assert_eq!(new.points().await, totals([("x", 20)]));
    assert_eq!(new.status_of("scores", 2).await.state, BuildState::Live);

    let marker = new.store.rooms().marker(new.store.key("b")).await.unwrap();
    let room = new
        .projections
        .archived_room(&cartridges(), marker.unwrap())
        .await;
    let mut room = room.unwrap().unwrap();
    room.follow(vec![(3, "1@1".parse().unwrap())]).unwrap();
    archive::read_records(&file, &new.store, |record| room.add(record)).unwrap();
    room.keep().await.unwrap();
    new.catch_up().await;
    let status = new.status_of("careers", 2).await;
    assert_eq!((status.state, status.lacking), (BuildState::Building, 1));

    new.projections
        .do_without_archived("careers")
        .await
        .unwrap();
    new.catch_up().await;
    assert_eq!(new.points().await, totals([("x", 2 * (2 + 4 + 8))]));
    assert_eq!(new.status_of("chain", 2).await.state, BuildState::Building);
}

async fn a_room_that_an_older_binary_archived_is_named_and_blocks_nothing(database: &TestDatabase) {
    let old = four_rooms(database).await;
    old.catch_up().await;
    let head = old.store.head("b").await.unwrap();
    let marker = old
        .store
        .markers()
        .archive(&head, &Default::default(), &[], || Ok(()))
        .await
        .unwrap();
    delete_room_data(&old.store, OWNERS, &marker).await.unwrap();

    for _ in ["as it is", "rebuilt"] {
        old.catch_up().await;
        assert_eq!(old.points().await, totals([("x", 16)]));
        assert_eq!(old.status_of("careers", 1).await.lacking_rooms, ["b"]);
        old.projections.rebuild("careers").await.unwrap();
    }
    let new = league::<2>(database).await;
    new.catch_up().await;
    assert_eq!(new.points().await, totals([("x", 32)]));
}

async fn a_room_that_was_parked_is_named_as_lacking(database: &TestDatabase) {
    let service = league::<1>(database).await;
    let mut writer = service.writer("r").await;
    for points in [2, 1919, 4] {
        commit(&mut writer, &[added("x", points)]).await;
    }
    service.archive(database, "r").await;
    service.catch_up().await;

    assert_eq!(service.points().await, totals([("x", 2)]));
    assert_eq!(service.status_of("careers", 1).await.lacking_rooms, ["r"]);
    let marker = service.store.rooms().marker(service.store.key("r")).await;
    let totals_alone = service.projections.only("careers").unwrap();
    let lacked = totals_alone
        .archived_room(&cartridges(), marker.unwrap().unwrap())
        .await;
    assert!(lacked.unwrap().is_some());
}
