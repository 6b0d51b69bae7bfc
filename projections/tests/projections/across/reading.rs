//! Queries, ranks, views, waiting and status.

use std::time::Duration;

use roomlog_event_store::db::sql;
use roomlog_projections::{BuildState, Definition, Query, RankQuery};
use test_support::{TestDatabase, on_both_backends};

use crate::league::*;
use crate::support::*;

on_both_backends!(
    the_top_and_a_rank_go_by_an_index,
    a_read_waits_for_its_write_to_be_counted,
    a_large_undo_reaches_the_totals_at_once,
    a_new_version_of_the_rows_is_one_of_their_totals,
    a_part_that_cannot_be_made_parks_its_room_alone,
    a_fold_that_fails_stands_still_until_the_row_is_undone,
);

async fn play(service: &Service, room: &str, events: &[Event]) -> roomlog_core::At {
    commit(&mut service.writer(room).await, events).await
}

async fn the_top_and_a_rank_go_by_an_index(database: &TestDatabase) {
    let service = league::<1>(database).await;
    play(
        &service,
        "one",
        &[
            added("a", 10),
            added("b", 20),
            added("c", 30),
            added("d", 2),
        ],
    )
    .await;
    play(&service, "two", &[added("a", 20), added("b", 20)]).await;
    service.catch_up().await;

    let top = async |index: &str, within: Option<&str>| {
        let mut query = Query {
            index: Some(index.into()),
            within: within.map(Into::into),
            descending: Some(true),
            limit: Some(1),
            ..Query::default()
        };
        let mut players = String::new();
        loop {
            let found = service.projections.totals::<Careers>(&query).await.unwrap();
            players.extend(found.rows.into_iter().map(|row| row.data.player));
            let Some(next) = found.next else {
                return players;
            };
            query.after = Some(next);
        }
    };
    assert_eq!(top("points", None).await, "bcad");
    assert_eq!(top("rooms,points", Some("1")).await, "cd");
    assert_eq!(top("rooms,points", Some("2")).await, "ba");

    let rank = async |key: &str, index: &str, within: Option<&str>, descending| {
        let query = RankQuery {
            key: key.into(),
            index: index.into(),
            within: within.map(Into::into),
            descending: Some(descending),
        };
        service.projections.rank("careers", &query).await
    };
    for (player, from_top, from_bottom) in [("b", 1, 4), ("a", 2, 2), ("c", 2, 2), ("d", 4, 1)] {
        assert_eq!(rank(player, "points", None, true).await, Ok(Some(from_top)));
        assert_eq!(
            rank(player, "points", None, false).await,
            Ok(Some(from_bottom))
        );
    }
    assert_eq!(
        rank("d", "rooms,points", Some("1"), true).await,
        Ok(Some(2))
    );
    assert_eq!(
        rank("a", "rooms,points", Some("2"), false).await,
        Ok(Some(1))
    );
    assert_eq!(rank("a", "rooms,points", Some("1"), true).await, Ok(None));
    assert_eq!(rank("nobody", "points", None, true).await, Ok(None));
    assert_eq!(
        refusal(rank("a", "rooms,points", None, true).await),
        "InvalidInput"
    );

    assert_eq!(
        service
            .count("roomlog_view_careers WHERE points = 30")
            .await,
        2
    );
    assert_eq!(
        service.count("roomlog_view_chain WHERE key = 'all'").await,
        1
    );
}

async fn a_read_waits_for_its_write_to_be_counted(database: &TestDatabase) {
    let service = league::<1>(database).await;
    let wait = |name, at, seconds| {
        service
            .projections
            .wait_for(name, "r", at, Duration::from_secs(seconds))
    };
    let at = play(&service, "r", &[added("a", 2)]).await;
    assert_eq!(refusal(wait("careers", at, 0).await), "NotCaughtUp");

    let scenario = async {
        for turn in 2..30 {
            let at = play(&service, "r", &[added("a", 2)]).await;
            wait("chain", at, 60).await.unwrap();
            assert_eq!(
                service.results::<Link>("chain").await["all"].value,
                2 * turn
            );
            wait("careers", at, 60).await.unwrap();
            assert_eq!(service.points().await["a"], u64::from(2 * turn));
        }
    };
    service.working(BRISK, scenario).await;
}

async fn a_new_version_of_the_rows_is_one_of_their_totals(database: &TestDatabase) {
    let old = league::<1>(database).await;
    let new = league::<2>(database).await;
    play(&old, "r", &[added("a", 4)]).await;
    old.catch_up().await;
    assert_eq!(new.points().await, totals([("a", 4)]));

    new.catch_up().await;
    assert_eq!(old.points().await, totals([("a", 4)]));
    assert_eq!(new.points().await, totals([("a", 8)]));
    assert_eq!(new.status_of("careers", 2).await.state, BuildState::Live);

    for name in ["careers", "chain", "scores"] {
        new.projections.retire(name, 1, false).await.unwrap();
        new.projections.retire(name, 2, true).await.unwrap();
    }
    for table in ["rows", "checkpoints", "parts", "part_changes", "fold_undo"] {
        assert_eq!(new.count(format!("roomlog_{table}")).await, 0, "{table}");
    }
}

async fn a_part_that_cannot_be_made_parks_its_room_alone(database: &TestDatabase) {
    let service = league::<1>(database).await;
    play(&service, "bad", &[added("a", 1313)]).await;
    play(&service, "good", &[added("a", 2)]).await;
    service.catch_up().await;

    assert_eq!(service.points().await, totals([("a", 2)]));
    let parked = service.status_of("careers", 1).await.parked_rooms.remove(0);
    assert!(
        parked.room == "bad" && parked.cause.contains("unlucky"),
        "{parked:?}"
    );

    service.archive(database, "bad").await;
    service.catch_up().await;
    assert_eq!(service.status_of("careers", 1).await.parked, 1);
}

async fn a_fold_that_fails_stands_still_until_the_row_is_undone(database: &TestDatabase) {
    let service = league::<1>(database).await;
    let all = async || service.results::<Link>("chain").await["all"].value;
    play(&service, "first", &[added("a", 1)]).await;
    service.catch_up().await;
    play(&service, "second", &[added("a", 1717)]).await;
    let at = play(&service, "third", &[added("a", 2)]).await;
    service.catch_up().await;

    assert_eq!(all().await, 1);
    let status = service.status_of("chain", 1).await;
    assert_eq!(
        (status.parked, &*status.parked_rooms[0].room),
        (1, "second")
    );
    let waiting = service
        .projections
        .wait_for("chain", "third", at, Duration::from_secs(60));
    assert_eq!(refusal(waiting.await), "RoomParked");

    let mut writer = service.writer("second").await;
    writer
        .checkout("undo", &origin(), roomlog_core::At::START)
        .await
        .unwrap();
    service.catch_up().await;
    assert_eq!(all().await, 31 + 2);
    assert_eq!(service.status_of("chain", 1).await.lag, 0);
}

async fn a_large_undo_reaches_the_totals_at_once(database: &TestDatabase) {
    const PLAYERS: i64 = 6000;

    let definition = Definition::totals::<Careers>().unwrap();
    let service = Service::with(database, [definition]).await;
    let events: Vec<_> = (0..PLAYERS)
        .map(|player| added(&player.to_string(), 2))
        .collect();
    play(&service, "r", &events).await;
    service.catch_up().await;
    let transactions = async || {
        let revision = sql("SELECT revision FROM roomlog_combiners");
        service.store.db().read::<(i64,)>(revision).await.unwrap()[0].0
    };
    assert_eq!(service.count("roomlog_view_careers").await, PLAYERS);
    let before = transactions().await;

    let mut writer = service.writer("r").await;
    writer
        .checkout("undo", &origin(), roomlog_core::At::START)
        .await
        .unwrap();
    service.catch_up().await;
    assert_eq!(service.count("roomlog_view_careers").await, 0);
    assert_eq!(transactions().await, before + 1);
}
