//! Which records the background worker seals, and how fast.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use roomlog_core::Time;
use roomlog_event_store::{
    SEGMENT_RECORDS, SealingOptions, SealingWorker, Step, Store, Until, Worker, WorkerOptions,
    import_as_rows, run_worker,
};

use crate::support::*;

on_both_backends!(
    old_records_are_sealed_and_recent_ones_stay_rows,
    a_worker_that_has_used_up_its_rate_waits,
    a_worker_leaves_the_partitions_of_another_alone,
);

const HOUR: Duration = Duration::from_secs(3600);

const PACE: WorkerOptions = WorkerOptions {
    lease: HOUR,
    poll: Duration::from_millis(10),
};

fn worker(store: &Store, rate: u32) -> SealingWorker {
    let options = SealingOptions {
        rate: NonZeroU32::new(rate).unwrap(),
        ..SealingOptions::default()
    };
    SealingWorker::new(store, options, PACE)
}

async fn add(store: &Store, room: &str, records: u64, time: Time) {
    let lines = line(room, 0, &format!(r#","time":"{time}""#)).repeat(records as usize);
    let input = std::io::Cursor::new(lines);
    import_as_rows(store, &cartridges(), input).await.unwrap();
}

async fn rows_of(store: &Store, room: &str) -> u64 {
    let id = store.key(room).id;
    count(store, &format!("roomlog_records WHERE room = {id}")).await as u64
}

async fn old_records_are_sealed_and_recent_ones_stay_rows(database: &TestDatabase) {
    let store = open(database).await;
    let now = store.now();
    add(&store, "left", 1100, now - 2 * HOUR).await;
    add(&store, "recent", 1100, now - HOUR / 2).await;
    add(&store, "played on", SEGMENT_RECORDS + 30, now - 2 * HOUR).await;
    add(&store, "played on", 2, now).await;
    add(&store, "misdated", 3, now + 9000 * HOUR).await;
    add(&store, "damaged", 3, now - 2 * HOUR).await;
    let id = store.key("damaged").id;
    let damage = format!("UPDATE roomlog_records SET actor = 'eve' WHERE room = {id}");
    run_sql(&store, damage).await;

    let mut sealing = worker(&store, u32::MAX);
    let done = run_worker(store.feed(), &mut sealing, PACE, Until::Idle, &|_| {});
    done.await.unwrap();
    for (room, rows) in [
        ("left", 0),
        ("recent", 1100),
        ("played on", 32),
        ("misdated", 0),
        ("damaged", 3),
    ] {
        assert_eq!(rows_of(&store, room).await, rows, "{room}");
    }
}

async fn a_worker_that_has_used_up_its_rate_waits(database: &TestDatabase) {
    let store = partitioned(database, 1).await;
    add(&store, "r", 3 * SEGMENT_RECORDS, store.now() - 2 * HOUR).await;

    // At this rate the second segment is due in a quarter of an hour.
    let mut sealing = worker(&store, 1);
    let sealed = AtomicU64::new(0);
    let note = |records| _ = sealed.fetch_add(records, SeqCst);
    for _ in 0..10 {
        assert_eq!(sealing.step(&note).await, Ok(Step::Worked));
    }
    assert_eq!(sealed.into_inner(), SEGMENT_RECORDS);
    assert_eq!(rows_of(&store, "r").await, 2 * SEGMENT_RECORDS);
}

async fn a_worker_leaves_the_partitions_of_another_alone(database: &TestDatabase) {
    let store = partitioned(database, 2).await;
    let rooms = ["a", "b", "c", "d", "e", "f"];
    for room in rooms {
        add(&store, room, 1, store.now() - 2 * HOUR).await;
    }
    let held = store.leases().acquire("sealing", 0, "another", HOUR).await;
    assert!(held.unwrap().is_some());

    let mut sealing = worker(&store, u32::MAX);
    let done = run_worker(store.feed(), &mut sealing, PACE, Until::Idle, &|_| {});
    done.await.unwrap();
    for room in rooms {
        let is_anothers = store.key(room).part == 0;
        assert_eq!(rows_of(&store, room).await, u64::from(is_anothers));
    }
    assert!((1..6).contains(&count(&store, "roomlog_records").await));
}
