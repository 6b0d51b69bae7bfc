//! Following a room: who is woken, and how much is held.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use roomlog_core::Error;
use roomlog_event_store::{Follow, Store};

use crate::support::*;

sealed_too!(batches_are_small_whatever_the_size_of_the_records);
on_both_backends!(
    an_append_wakes_only_the_followers_of_its_room,
    a_follower_is_told_when_its_history_is_replaced,
);

const POLL: Duration = Duration::from_millis(20);

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

async fn append_and_see(store: &Store, follow: &mut Follow, number: u64) {
    let room = follow.room().name.clone();
    writer(store, &room)
        .await
        .commit(&format!("c{number}"), &ann(), &[note(number)])
        .await
        .unwrap();
    let records = tokio::time::timeout(PATIENCE, follow.next())
        .await
        .unwrap()
        .unwrap();
    assert_eq!(
        records
            .iter()
            .map(|record| record.data.as_str())
            .collect::<Vec<_>>(),
        [number.to_string()]
    );
}

async fn an_append_wakes_only_the_followers_of_its_room(database: &TestDatabase) {
    // In one partition, the rooms share a feed.
    let store = partitioned(database, 1).await;
    let elsewhere = open(database).await;
    take(&store, "played").await;
    take(&store, "silent").await;
    let mut played = roomlog_event_store::Follow::start(&store, "played", 0, POLL)
        .await
        .unwrap();
    append_and_see(&store, &mut played, 0).await;

    let mut silent = roomlog_event_store::Follow::start(&store, "silent", 0, POLL)
        .await
        .unwrap();
    let mut next = pin!(silent.next());
    let wakes = Arc::new(Wakes::default());
    assert!(
        next.as_mut()
            .poll(&mut Context::from_waker(&Waker::from(wakes.clone())))
            .is_pending()
    );
    for number in 1..=10 {
        append_and_see(
            if number % 2 == 0 { &store } else { &elsewhere },
            &mut played,
            number,
        )
        .await;
    }
    assert_eq!(wakes.0.load(Ordering::SeqCst), 0);

    writer(&elsewhere, "silent")
        .await
        .commit("c", &ann(), &[note(0)])
        .await
        .unwrap();
    assert_eq!(
        tokio::time::timeout(PATIENCE, next)
            .await
            .unwrap()
            .unwrap()
            .len(),
        1
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn on_postgresql_another_stores_append_is_heard_without_polling() {
    let database = TestDatabase::postgres().await;
    let store = open(&database).await;
    let elsewhere = open(&database).await;
    take(&store, "r").await;
    let mut follow = roomlog_event_store::Follow::start(&store, "r", 0, Duration::from_secs(3600))
        .await
        .unwrap();
    for number in 1..=5 {
        append_and_see(&elsewhere, &mut follow, number).await;
    }
}

async fn batches_are_small_whatever_the_size_of_the_records(database: &TestDatabase) {
    let store = open(database).await;
    let large = format!("\"{}\"", "x".repeat(100_000));
    import(
        &store,
        line("r", 1, "").repeat(1000) + &line("r", large, "").repeat(30),
    )
    .await
    .unwrap();
    let mut follow = roomlog_event_store::Follow::start(&store, "r", 0, POLL)
        .await
        .unwrap();
    let mut positions = Vec::new();
    while positions.len() < 1030 {
        let records = follow.next().await.unwrap();
        assert!(
            records
                .iter()
                .map(|record| record.data.len())
                .sum::<usize>()
                < 250_000
        );
        positions.extend(records.iter().map(|record| record.position));
    }
    assert_eq!(positions, (1..=1030).collect::<Vec<_>>());
}

async fn a_follower_is_told_when_its_history_is_replaced(database: &TestDatabase) {
    let store = open(database).await;
    take(&store, "r").await;
    let mut follow = roomlog_event_store::Follow::start(&store, "r", 0, POLL)
        .await
        .unwrap();
    append_and_see(&store, &mut follow, 1).await;
    append_and_see(&store, &mut follow, 2).await;
    // As a restore would leave them: a shorter journal, and a feed without the place that was last
    // read.
    run_sql(
        &store,
        "UPDATE roomlog_rooms SET position = 1, seq = 1, hash = (SELECT hash FROM roomlog_records WHERE position = 1)",
    )
    .await;
    run_sql(&store, "DELETE FROM roomlog_feed").await;
    run_sql(&store, "UPDATE roomlog_partitions SET feed = 0").await;
    let told = tokio::time::timeout(PATIENCE, follow.next()).await.unwrap();
    assert!(matches!(told, Err(Error::Unreadable { .. })), "{told:?}");
}
