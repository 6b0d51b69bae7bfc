//! The feed never skips, repeats or stalls.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::{join, join_all};
use roomlog_core::{Error, RoomKey};
use roomlog_event_store::db::sql;
use roomlog_event_store::{Appended, Changes, Cursor, Store, StoreOptions};

use crate::support::*;

on_both_backends!(
    a_reader_racing_many_writers_sees_each_append_once,
    an_append_that_stalls_past_its_timeout_is_fed_once,
    refused_appends_leave_no_lag,
    rooms_come_once_each_in_the_order_of_their_first_new_append,
    a_reader_crosses_a_hole,
    a_cursor_from_before_a_restore_is_seen_as_another_history,
);

/// Reads one append at a time, and counts each room's.
#[derive(Default)]
struct Reader {
    cursors: BTreeMap<i64, Cursor>,
    seen: BTreeMap<RoomKey, u64>,
}

impl Reader {
    async fn catch_up(&mut self, store: &Store) -> u64 {
        for part in 0..store.partitions().into() {
            let cursor = self.cursors.entry(part).or_default();
            while let Some(changes) = store
                .feed()
                .changes(part, *cursor, 1)
                .await
                .map(Option::unwrap)
                .map(news)
                .unwrap()
            {
                *self.seen.entry(changes.rooms[0]).or_default() += 1;
                *cursor = changes.next;
            }
        }
        self.seen.values().sum()
    }
}

fn news(changes: Changes) -> Option<Changes> {
    (!changes.rooms.is_empty()).then_some(changes)
}

async fn write(store: &Store, room: &str, number: u64) {
    writer(store, room)
        .await
        .commit(&format!("c{number}"), &ann(), &[note(number)])
        .await
        .unwrap();
}

async fn a_reader_racing_many_writers_sees_each_append_once(database: &TestDatabase) {
    let stores = [
        partitioned(database, 2).await,
        open(database).await,
        open(database).await,
    ];
    let writing = join_all((0..12).map(async |room| {
        let mut room = writer(&stores[room % 3], &room.to_string()).await;
        for number in 0..20 {
            room.commit(&format!("c{number}"), &ann(), &notes([number, number]))
                .await
                .unwrap();
        }
        (room.head().room.key, 20)
    }));
    let mut reader = Reader::default();
    let reading = eventually("every append is seen", async || {
        reader.catch_up(&stores[0]).await >= 240
    });
    let (written, ()) = join(writing, reading).await;
    reader.catch_up(&stores[0]).await;
    assert_eq!(reader.seen, BTreeMap::from_iter(written));
    assert_eq!(
        Vec::from_iter(reader.cursors.into_values()),
        stores[0].feed().ends().await.unwrap()
    );
}

async fn an_append_that_stalls_past_its_timeout_is_fed_once(database: &TestDatabase) {
    let store = open(database).await;
    let impatient = open_with_retries(
        database.location(),
        StoreOptions {
            timeout: Duration::from_secs(2),
            ..Default::default()
        },
    )
    .await;
    let stalled = append(&take(&store, "r").await, "c1", &[note(1)]);
    let mut lock = store.db().begin(PATIENCE).await.unwrap();
    lock.execute(sql("UPDATE roomlog_rooms SET epoch = epoch"))
        .await
        .unwrap();
    assert!(
        impatient
            .appender()
            .append(stalled.clone())
            .await
            .unwrap_err()
            .is_transient()
    );
    let mut reader = Reader::default();
    assert_eq!(reader.catch_up(&store).await, 0);

    lock.rollback().await.unwrap();
    store.appender().append(stalled).await.unwrap();
    assert_eq!(
        (
            reader.catch_up(&store).await,
            journal(&store, "r").await.len()
        ),
        (1, 1)
    );
}

/// SQLite has one writer at a time, so only PostgreSQL can do this.
#[tokio::test]
async fn other_partitions_commit_and_are_fed_while_one_is_stalled() {
    let database = TestDatabase::postgres().await;
    let store = open(&database).await;
    assert_ne!(store.key("slow").part, store.key("quick").part);
    let slow = append(&take(&store, "slow").await, "c1", &[note(1)]);
    let mut lock = store.db().begin(PATIENCE).await.unwrap();
    lock.execute(sql("UPDATE roomlog_rooms SET epoch = epoch"))
        .await
        .unwrap();

    let mut reader = Reader::default();
    let (outcome, ()) = join(store.appender().append(slow), async {
        let waiting =
            "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        eventually("the append waits", async || {
            count(&store, waiting).await == 1
        })
        .await;
        for number in 1..=3 {
            write(&store, "quick", number).await;
            assert_eq!(reader.catch_up(&store).await, number);
        }
        lock.rollback().await.unwrap();
    })
    .await;
    assert_eq!(outcome, Ok(Appended::Stored));
    reader.catch_up(&store).await;
    assert_eq!(
        reader.seen,
        [(store.key("slow"), 1), (store.key("quick"), 3)].into()
    );
}

/// A feed that waits for the oldest open transaction would show nothing here.
#[tokio::test]
async fn an_unrelated_open_transaction_holds_nothing_back() {
    let database = TestDatabase::postgres().await;
    let store = open(&database).await;
    run_sql(&store, "CREATE TABLE unrelated (number BIGINT)").await;
    let mut unrelated = store.db().begin(PATIENCE).await.unwrap();
    unrelated
        .execute(sql("INSERT INTO unrelated VALUES (1)"))
        .await
        .unwrap();
    let mut reader = Reader::default();
    for number in 1..=3 {
        write(&store, "r", number).await;
        assert_eq!(reader.catch_up(&store).await, number);
    }
    unrelated.commit().await.unwrap();
}

async fn refused_appends_leave_no_lag(database: &TestDatabase) {
    let store = partitioned(database, 1).await;
    reject_poison(&store).await;
    let stale = take(&store, "r").await;
    store
        .appender()
        .append(append(&stale, "c1", &[note(1)]))
        .await
        .unwrap();
    let (head, ends) = (
        store.head("r").await.unwrap(),
        store.feed().ends().await.unwrap(),
    );
    for attempt in 0..100 {
        let outcome = match attempt % 10 {
            0 => {
                store
                    .appender()
                    .append(append(&head, "c2", &[note(r#""poison""#)]))
                    .await
            }
            1..5 => {
                store
                    .appender()
                    .append(append(&head, "c1", &[note(1)]))
                    .await
            }
            _ => {
                store
                    .appender()
                    .append(append(&stale, "c2", &[note(2)]))
                    .await
            }
        };
        assert!(matches!(
            outcome,
            Ok(Appended::Repeated(..)) | Err(Error::Conflict { .. } | Error::Unavailable(_))
        ));
    }
    assert_eq!(store.feed().ends().await.unwrap(), ends);
    assert_eq!(
        store.feed().changes(0, ends[0], 10).await,
        Ok(Some(Changes {
            rooms: vec![],
            next: ends[0]
        }))
    );
}

async fn rooms_come_once_each_in_the_order_of_their_first_new_append(database: &TestDatabase) {
    let store = partitioned(database, 1).await;
    for (number, room) in (1..).zip(["a", "b", "a", "b", "c"]) {
        write(&store, room, number).await;
    }
    let mut cursor = Cursor::default();
    for (appends, rooms) in [
        (1, vec!["a"]),
        (0, vec![]),
        (3, vec!["b", "a"]),
        (u32::MAX, vec!["c"]),
    ] {
        let changes = store
            .feed()
            .changes(0, cursor, appends)
            .await
            .unwrap()
            .unwrap();
        assert_eq!(
            changes.rooms,
            rooms.iter().map(|room| store.key(room)).collect::<Vec<_>>()
        );
        cursor = changes.next;
    }
    assert_eq!(store.feed().ends().await.unwrap(), [cursor]);
}

async fn a_reader_crosses_a_hole(database: &TestDatabase) {
    let store = partitioned(database, 1).await;
    for (number, room) in (1..).zip(["a", "archived", "archived", "b"]) {
        write(&store, room, number).await;
    }
    run_sql(&store, "DELETE FROM roomlog_feed WHERE feed IN (2, 3)").await;
    assert_eq!(Reader::default().catch_up(&store).await, 2);
}

async fn a_cursor_from_before_a_restore_is_seen_as_another_history(database: &TestDatabase) {
    let backup = database.sibling().await;
    let (store, restored) = (
        partitioned(database, 1).await,
        partitioned(&backup, 1).await,
    );
    write(&store, "r", 1).await;
    write(&restored, "r", 1).await;
    let backed_up = store.feed().ends().await.unwrap()[0];
    write(&store, "r", 2).await;
    let lost = store.feed().ends().await.unwrap()[0];

    for number in [3, 4, 5] {
        assert_eq!(restored.feed().changes(0, lost, 10).await, Ok(None));
        write(&restored, "r", number).await;
    }
    assert_eq!(
        restored
            .feed()
            .changes(0, backed_up, 10)
            .await
            .unwrap()
            .unwrap()
            .rooms,
        [store.key("r")]
    );
}
