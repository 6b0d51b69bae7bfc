//! A room may be deleted, or archived and restored, just as its rows are being made.

use std::sync::{Barrier, Once};

use roomlog::room_data::OWNERS;
use roomlog_audit::archive;
use roomlog_core::{Entry, Head, Refusal};
use roomlog_event_store::{Deletion, Worker, purge_rooms};
use roomlog_projections::{Projection, Projector, Query, Rows};
use test_support::{TestDatabase, on_both_backends};
use tokio::task::block_in_place;

use crate::support::*;

on_both_backends!(
    catching_up_for_an_archive_stores_no_row_of_it,
    a_worker_stores_no_row_of_it_for_a_build_that_is_dropped,
    a_worker_does_not_go_on_from_a_checkpoint_from_before_a_restore,
);

/// One for each test and backend, since all run at once.
static MEETINGS: [Barrier; 6] = [const { Barrier::new(2) }; 6];
static FIRST_RUNS: [Once; 6] = [const { Once::new() }; 6];

fn meet(meeting: u64) {
    block_in_place(|| MEETINGS[meeting as usize].wait());
}

/// It meets the test twice, and stands still in between. An event's amount names the meeting, if
/// there is one of that number.
struct Held;

impl Projection for Held {
    const NAME: &str = "held";
    type Source = Tally;
    type Row = Total;

    fn project(event: Event, _: &Entry, rows: &mut Rows<Total>) -> Result<(), Refusal> {
        if let Event::Added(_, meeting) = event
            && let Some(first_run) = FIRST_RUNS.get(meeting as usize)
        {
            first_run.call_once(|| {
                meet(meeting);
                meet(meeting);
            });
        }
        add_up(event, rows)
    }
}

async fn write_room(service: &Service, meeting: u64) -> Head {
    let mut writer = service.writer("r").await;
    commit(&mut writer, &[added("x", meeting)]).await;
    writer.head().clone()
}

async fn delete(service: &Service, head: Head) {
    let store = &service.store;
    let receipt = Deletion::of(&head, "dpo", store.now());
    let recorded = store.deletions().record(&[head], &[receipt]).await.unwrap();
    assert_eq!(recorded.len(), 1);
    purge_rooms(store, OWNERS, &recorded).await.unwrap();
}

async fn assert_nothing_is_stored(service: &Service) {
    assert_eq!(service.stored_rows().await, 0);
    assert_eq!(service.count("roomlog_checkpoints").await, 0);
}

async fn catching_up_for_an_archive_stores_no_row_of_it(database: &TestDatabase) {
    let service = Service::open::<Held>(database).await;
    let meeting = u64::from(database.is_postgres());
    let head = write_room(&service, meeting).await;

    let projections = service.projections.clone();
    let room = head.room.clone();
    let catching_up = tokio::spawn(async move { projections.catch_up(&cartridges(), &room).await });

    meet(meeting);
    delete(&service, head).await;
    meet(meeting);

    catching_up.await.unwrap().unwrap();
    assert_nothing_is_stored(&service).await;
}

/// The worker takes only one step, as if it died before it could tidy up.
async fn a_worker_stores_no_row_of_it_for_a_build_that_is_dropped(database: &TestDatabase) {
    let service = Service::open::<Held>(database).await;
    let meeting = 2 + u64::from(database.is_postgres());
    let mut worker = Projector::new(&service.projections, &cartridges(), BRISK);
    // Its first step tidies up too.
    worker.step(&|_| {}).await.unwrap();
    let head = write_room(&service, meeting).await;
    let stepping = tokio::spawn(async move { worker.step(&|_| {}).await });

    meet(meeting);
    service.projections.retire("held", 1, true).await.unwrap();
    delete(&service, head).await;
    meet(meeting);

    stepping.await.unwrap().unwrap();
    assert_nothing_is_stored(&service).await;
}

/// Archiving has deleted the rows that the checkpoint stood for.
async fn a_worker_does_not_go_on_from_a_checkpoint_from_before_a_restore(database: &TestDatabase) {
    let service = Service::open::<Held>(database).await;
    let meeting = 4 + u64::from(database.is_postgres());
    let mut worker = Projector::new(&service.projections, &cartridges(), BRISK);
    let mut writer = service.writer("r").await;
    commit(&mut writer, &[added("x", 100)]).await;
    while service.stored_rows().await == 0 {
        worker.step(&|_| {}).await.unwrap();
    }
    commit(&mut writer, &[added("x", meeting)]).await;
    let stepping = tokio::spawn(async move { worker.step(&|_| {}).await });

    meet(meeting);
    let file = database.scratch().join("r.archive");
    let archiving = archive::create(&service.store, OWNERS, "r", &file, true, &|_| {});
    archiving.await.unwrap();
    service.restore(&file).await;
    meet(meeting);

    stepping.await.unwrap().unwrap();
    service.catch_up().await;
    let found = service.projections.rows::<Held>(&Query::default()).await;
    assert_eq!(found.unwrap().rows[0].data.total, 100 + meeting);
}
