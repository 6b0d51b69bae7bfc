//! Several processes on one database.

use futures_util::future::join_all;
use roomlog_core::{Error, Origin, Time};
use roomlog_event_store::{Appended, Store};

use crate::support::child::{self, Child};
use crate::support::*;

on_both_backends!(
    of_twenty_writers_at_one_position_one_wins,
    eight_processes_start_on_an_empty_database,
    a_history_written_in_another_time_zone_survives_copying,
);

async fn of_twenty_writers_at_one_position_one_wins(database: &TestDatabase) {
    if let Some(location) = child::location() {
        let store = Store::open(&location).await.unwrap();
        let mut appends = Vec::new();
        for name in ["new", "old"] {
            let head = store
                .rooms()
                .create(&store.room(name, "board").unwrap())
                .await
                .unwrap();
            appends.extend((0..10).map(|writer| {
                append(
                    &head,
                    &format!("{}-{writer}", std::process::id()),
                    &[note(2)],
                )
            }));
        }
        child::wait_for_start();
        for (outcome, append) in join_all(
            appends
                .iter()
                .map(|append| store.appender().append(append.clone())),
        )
        .await
        .iter()
        .zip(&appends)
        {
            match outcome {
                Ok(Appended::Stored) => child::report(format!("{} won", append.head().room.name)),
                Err(Error::Conflict { room, .. }) => child::report(format!("{room} conflict")),
                other => panic!("{other:?}"),
            }
        }
        return;
    }
    let store = open(database).await;
    writer(&store, "old")
        .await
        .commit("c1", &ann(), &[note(1)])
        .await
        .unwrap();
    let mut children = [(); 2].map(|()| {
        Child::spawn(
            "processes::of_twenty_writers_at_one_position_one_wins",
            database,
            &[],
        )
    });
    child::start_together(&mut children);
    let reports = children.map(Child::finish).concat();
    let times = |report| reports.iter().filter(|other| *other == report).count();
    assert_eq!(
        ["new won", "new conflict", "old won", "old conflict"].map(times),
        [1, 19, 1, 19]
    );
    assert_eq!(
        (
            journal(&store, "new").await.len(),
            journal(&store, "old").await.len()
        ),
        (1, 2)
    );
}

async fn eight_processes_start_on_an_empty_database(database: &TestDatabase) {
    if let Some(location) = child::location() {
        child::wait_for_start();
        let store = Store::open(&location).await.unwrap();
        writer(&store, &std::process::id().to_string())
            .await
            .commit("c1", &ann(), &[note(1)])
            .await
            .unwrap();
        return child::report(store.partitions());
    }
    let mut children = [(); 8].map(|()| {
        Child::spawn(
            "processes::eight_processes_start_on_an_empty_database",
            database,
            &[],
        )
    });
    child::start_together(&mut children);
    assert_eq!(children.map(Child::finish).concat(), ["16"; 8]);
    let store = open(database).await;
    assert_eq!(count(&store, "roomlog_records").await, 8);
    assert_eq!(
        count(&store, "roomlog_migrations").await,
        roomlog_migrations::LATEST
    );
}

async fn a_history_written_in_another_time_zone_survives_copying(database: &TestDatabase) {
    if let Some(location) = child::location() {
        let store = Store::open(&location).await.unwrap();
        let mut room = writer(&store, "r").await;
        let command = format!("c{}", room.head().position);
        room.commit(&command, &Origin::new("ann", Time::now()), &[note(1)])
            .await
            .unwrap();
        return child::report(journal(&store, "r").await.last().unwrap().time);
    }
    let other = if database.is_postgres() {
        TestDatabase::sqlite()
    } else {
        TestDatabase::postgres().await
    };
    let (mut history, mut records) = (String::new(), Vec::new());
    // These spellings need no time zone database.
    for (database, zone) in [
        (database, "NPT-5:45"),
        (&other, "HST10"),
        (&database.sibling().await, "LINT-14"),
    ] {
        let store = open(database).await;
        import(&store, &history).await.unwrap();
        let test = "processes::a_history_written_in_another_time_zone_survives_copying";
        let before = Time::now();
        let written: Time = Child::spawn(test, database, &[("TZ", zone)]).finish()[0]
            .parse()
            .unwrap();
        assert!(
            (before..=Time::now()).contains(&written),
            "in {zone} the clock gave {written}"
        );

        let copied = std::mem::replace(&mut records, journal(&store, "r").await);
        assert_eq!(
            (&records[..copied.len()], records[copied.len()].time),
            (&copied[..], written)
        );
        history = export(&store).await;
    }
}
