//! What a subscription is given, in what order, and how often.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use roomlog::room_data::OWNERS;
use roomlog_audit::deletion::Deleter;
use roomlog_core::{At, Head, Record, Time};
use roomlog_event_store::db::sql;
use roomlog_event_store::{Step, Store, Worker, WorkerOptions, delete_room_data};
use roomlog_projections::{Definition, Delivery, Projector, Start, Subscription};
use test_support::{TestDatabase, on_both_backends};
use tokio::sync::Semaphore;

use crate::support::*;

on_both_backends!(
    records_come_in_journal_order_and_not_again_for_a_rebuild,
    a_failure_or_a_panic_parks_the_room_and_resumes_there,
    a_crash_loses_no_delivery,
    sealing_neither_repeats_nor_loses_a_delivery,
    a_new_one_starts_from_when_its_worker_did,
    one_that_has_begun_keeps_its_place,
    a_parked_record_can_be_skipped,
    a_worker_that_parks_a_room_says_when_it_is_due,
    a_delivery_that_hangs_holds_up_no_other_room,
    a_room_that_is_archived_while_parked_goes_on_from_there,
    an_archived_room_is_remembered_across_a_restore_of_the_database,
    a_delivery_that_ends_after_its_room_was_deleted_leaves_no_checkpoint,
);

/// Notes each position that it has handled. Until it is fixed it fails on 13, panics on 666 and
/// hangs on 99.
#[derive(Clone, Default)]
struct Mailer {
    handled: Arc<Mutex<Vec<(String, u64)>>>,
    fixed: Arc<AtomicBool>,
    /// The positions of those that were off their timelines.
    undone: Arc<Mutex<Vec<u64>>>,
    starts_now: bool,
}

impl Subscription for Mailer {
    const NAME: &str = "mailer";
    type Source = Tally;

    fn start(&self) -> Start {
        if self.starts_now {
            Start::Now
        } else {
            Start::Beginning
        }
    }

    async fn handle(
        &self,
        event: Event,
        delivery: Delivery<'_>,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        match event {
            _ if self.fixed.load(SeqCst) => {}
            Event::Added(_, 13) => return Err("unlucky number".into()),
            Event::Added(_, 666) => panic!("beastly number"),
            Event::Added(_, 99) => std::future::pending().await,
            _ => {}
        }
        self.note(delivery);
        Ok(())
    }

    async fn checkout(
        &self,
        _: At,
        delivery: Delivery<'_>,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        self.note(delivery);
        Ok(())
    }
}

impl Mailer {
    async fn open(database: &TestDatabase) -> (Self, Service) {
        let mailer = Self::default();
        let definitions = [
            Definition::subscription(mailer.clone()),
            Definition::of::<Totals>(),
        ];
        (
            mailer,
            Service::with(database, definitions.map(Result::unwrap)).await,
        )
    }

    fn note(&self, delivery: Delivery<'_>) {
        if !delivery.is_on_timeline {
            self.undone.lock().unwrap().push(delivery.record.position);
        }
        self.handled
            .lock()
            .unwrap()
            .push((delivery.room.into(), delivery.record.position));
    }

    fn positions(&self, room: &str) -> Vec<u64> {
        self.handled
            .lock()
            .unwrap()
            .iter()
            .filter(|(name, _)| name == room)
            .map(|(_, position)| *position)
            .collect()
    }
}

async fn records_come_in_journal_order_and_not_again_for_a_rebuild(database: &TestDatabase) {
    let (mailer, service) = Mailer::open(database).await;
    let mut writer = service.writer("r").await;
    let kept = commit(&mut writer, &[added("x", 1)]).await;
    service.catch_up().await;
    commit(&mut writer, &[added("x", 2)]).await;
    writer.checkout("undo", &origin(), kept).await.unwrap();
    commit(&mut writer, &[added("x", 3)]).await;
    service.catch_up().await;
    assert_eq!(mailer.positions("r"), [1, 2, 3, 4]);
    assert_eq!(*mailer.undone.lock().unwrap(), [2]);

    assert_eq!(
        refusal(service.projections.rebuild("mailer").await),
        "InvalidInput"
    );
    assert_eq!(
        refusal(service.projections.rebuild_room("mailer", "r").await),
        "InvalidInput"
    );
    service.projections.rebuild("totals").await.unwrap();
    service
        .projections
        .rebuild_room("totals", "r")
        .await
        .unwrap();
    service.catch_up().await;
    assert_eq!(mailer.positions("r"), [1, 2, 3, 4]);
}

async fn sealing_neither_repeats_nor_loses_a_delivery(database: &TestDatabase) {
    let (mailer, service) = Mailer::open(database).await;
    let mut writer = service.writer("r").await;
    // Each round leaves the checkpoints inside a segment, or at the end of one.
    for segment in [1, 2, 3, 9] {
        let kept = commit(&mut writer, &[added("x", 1)]).await;
        service.catch_up().await;
        commit(&mut writer, &[added("x", 2), added("y", 3)]).await;
        let undo = format!("undo {segment}");
        writer.checkout(&undo, &origin(), kept).await.unwrap();

        let sealer = service.store.sealer().with_segments_of(segment);
        assert_eq!(sealer.seal(writer.head(), 9).await, Ok(4));
        service.catch_up().await;
    }
    assert_eq!(mailer.positions("r"), Vec::from_iter(1..=16));
    let row = r#"roomlog_rows WHERE data LIKE '%4%' AND key = 'x'"#;
    assert_eq!(service.count(row).await, 1);
    assert_eq!(service.count("roomlog_rows").await, 1);

    // A checkpoint inside a damaged segment is not one of another history.
    commit(&mut writer, &[added("x", 1)]).await;
    service.catch_up().await;
    commit(&mut writer, &[added("x", 1)]).await;
    service.store.sealer().seal_all(&|_| {}).await.unwrap();
    let damage = "UPDATE roomlog_segments SET format = 9 WHERE last = 18";
    assert_eq!(service.execute(damage).await, 1);
    service.catch_up().await;
    assert_eq!(mailer.positions("r"), Vec::from_iter(1..=17));
    let parked = "roomlog_checkpoints WHERE cause LIKE '% to 18 is damaged%'";
    assert_eq!(service.count(parked).await, 2);
}

async fn a_failure_or_a_panic_parks_the_room_and_resumes_there(database: &TestDatabase) {
    let ((mailer, service), rooms) = (Mailer::open(database).await, ["fails", "panics", "works"]);
    for (room, amount) in rooms.into_iter().zip([13, 666, 1]) {
        commit(
            &mut service.writer(room).await,
            &[added("x", 1), added("x", amount), added("x", 1)],
        )
        .await;
    }
    service.catch_up().await;
    assert_eq!(
        rooms.map(|room| mailer.positions(room)),
        [vec![1], vec![1], vec![1, 2, 3]]
    );
    let parked = service
        .projections
        .status()
        .await
        .unwrap()
        .remove(0)
        .parked_rooms;
    assert!(
        parked[0].cause.contains("unlucky") && parked[1].cause.contains("beastly"),
        "{parked:?}"
    );

    mailer.fixed.store(true, SeqCst);
    assert_eq!(service.projections.retry("mailer", None).await, Ok(2));
    service.catch_up().await;
    assert_eq!(rooms.map(|room| mailer.positions(room)), [[1, 2, 3]; 3]);
    assert_eq!(service.standing().await, (0, 0));
}

async fn a_crash_loses_no_delivery(database: &TestDatabase) {
    let (mailer, service) = Mailer::open(database).await;
    commit(
        &mut service.writer("r").await,
        &[added("x", 1), added("x", 99), added("x", 1)],
    )
    .await;
    let short_lease = WorkerOptions {
        lease: Duration::from_millis(500),
        ..BRISK
    };
    service
        .working(
            short_lease,
            eventually(async || !mailer.positions("r").is_empty()),
        )
        .await;
    mailer.fixed.store(true, SeqCst);
    service.catch_up().await;
    let mut positions = mailer.positions("r");
    positions.dedup();
    assert_eq!(positions, [1, 2, 3]);
}

async fn starting_now(database: &TestDatabase) -> (Mailer, Service) {
    let mailer = Mailer {
        starts_now: true,
        ..Mailer::default()
    };
    let definition = Definition::subscription(mailer.clone()).unwrap();
    (mailer, Service::with(database, [definition]).await)
}

async fn a_new_one_starts_from_when_its_worker_did(database: &TestDatabase) {
    let (mailer, service) = starting_now(database).await;
    let play = async |room, time| {
        let origin = roomlog_core::Origin::new("ann", time);
        let mut writer = service.writer(room).await;
        writer
            .commit(&fresh_id(), &origin, &[added("x", 1)])
            .await
            .unwrap();
    };
    let long_ago = Time::from_micros(0);
    for room in ["idle", "busy", "busy", "archived"] {
        play(room, long_ago).await;
    }
    let file = service.archive(database, "archived").await;
    assert_eq!(service.standing().await, (0, 0));

    // Its host takes a command before its first step.
    let mut worker = Projector::new(&service.projections, &cartridges(), BRISK);
    play("busy", service.store.now() + Duration::from_micros(1)).await;
    worker.step(&|_| {}).await.unwrap();
    worker.leave().await.unwrap();

    play("imported", long_ago).await;
    service.restore(&file).await;
    play("archived", long_ago).await;
    service.catch_up().await;
    let positions = ["idle", "busy", "imported", "archived"].map(|room| mailer.positions(room));
    assert_eq!(positions, [vec![], vec![3], vec![1], vec![2]]);
}

async fn one_that_has_begun_keeps_its_place(database: &TestDatabase) {
    let (_, earlier) = Mailer::open(database).await;
    commit(&mut earlier.writer("r").await, &[added("x", 1)]).await;
    earlier.catch_up().await;
    commit(&mut earlier.writer("r").await, &[added("x", 1)]).await;

    let (mailer, later) = starting_now(database).await;
    later.catch_up().await;
    assert_eq!(mailer.positions("r"), [2]);
}

async fn a_parked_record_can_be_skipped(database: &TestDatabase) {
    let (mailer, service) = Mailer::open(database).await;
    let events = [added("x", 1), added("x", 13), added("x", 1)];
    commit(&mut service.writer("r").await, &events).await;
    service.catch_up().await;

    let projections = &service.projections;
    assert_eq!(
        refusal(projections.skip("totals", "r").await),
        "InvalidInput"
    );
    assert_eq!(projections.skip("mailer", "r").await, Ok(2));
    assert_eq!(
        refusal(projections.skip("mailer", "r").await),
        "InvalidInput"
    );
    service.catch_up().await;
    assert_eq!(mailer.positions("r"), [1, 3]);
}

async fn a_room_that_is_archived_while_parked_goes_on_from_there(database: &TestDatabase) {
    let (mailer, service) = Mailer::open(database).await;
    commit(
        &mut service.writer("r").await,
        &[added("x", 1), added("x", 13)],
    )
    .await;
    service.catch_up().await;
    let file = service.archive(database, "r").await;
    service.catch_up().await;
    assert_eq!(service.standing().await, (0, 0));

    mailer.fixed.store(true, SeqCst);
    service.restore(&file).await;
    service.catch_up().await;
    assert_eq!(mailer.positions("r"), [1, 2]);
}

/// A host that lets the database sleep goes by that.
async fn a_worker_that_parks_a_room_says_when_it_is_due(database: &TestDatabase) {
    let (_, service) = Mailer::open(database).await;
    commit(&mut service.writer("r").await, &[added("x", 13)]).await;
    let mut worker = Projector::new(&service.projections, &cartridges(), BRISK);
    loop {
        if let Step::Idle { due_in } = worker.step(&|_| {}).await.unwrap() {
            return assert!(due_in.is_some());
        }
    }
}

/// It takes the room `r`'s record only once it has had that many of other rooms'.
struct Blocked(Arc<Semaphore>, u32);

impl Subscription for Blocked {
    const NAME: &str = "blocked";
    type Source = Tally;

    fn start(&self) -> Start {
        Start::Beginning
    }

    async fn handle(
        &self,
        _: Event,
        delivery: Delivery<'_>,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        if delivery.room == "r" {
            self.0.acquire_many(self.1).await?.forget();
        } else {
            self.0.add_permits(1);
        }
        Ok(())
    }
}

async fn a_delivery_that_hangs_holds_up_no_other_room(database: &TestDatabase) {
    let blocked = Definition::subscription(Blocked(Arc::new(Semaphore::new(0)), 2));
    let service = Service::with(database, [blocked.unwrap()]).await;
    let part = service.store.key("r").part;
    let mut names = (0..).map(|number| format!("s{number}"));
    let neighbour = names
        .find(|name| service.store.key(name).part == part)
        .unwrap();
    commit(&mut service.writer("r").await, &[added("x", 1)]).await;

    let scenario = async {
        for lag in [1, 0] {
            commit(&mut service.writer(&neighbour).await, &[added("x", 1)]).await;
            eventually(async || {
                let status = service.status_of("blocked", 0).await;
                assert_eq!(status.parked, 0, "it was waited for until it timed out");
                status.lag == lag
            })
            .await;
        }
    };
    service.working(BRISK, scenario).await;
}

/// A room that has been taken out of the database.
struct ArchivedRoom {
    marker: Head,
    records: Vec<Record>,
}

impl ArchivedRoom {
    async fn take(store: &Store, room: &str) -> Self {
        let head = store.head(room).await.unwrap();
        let mut records = Vec::new();
        for position in 1..=head.position {
            records.push(store.journal().record(&head.room, position).await.unwrap());
        }

        let marker = store
            .markers()
            .archive(&head, &Default::default(), &[], || Ok(()))
            .await
            .unwrap();
        delete_room_data(store, roomlog::room_data::OWNERS, &marker)
            .await
            .unwrap();
        Self { marker, records }
    }

    async fn restore(&self, store: &Store) {
        let markers = store.markers();
        markers
            .refill(&self.marker, &self.records, Time::now())
            .await
            .unwrap();
        markers.restore(&self.marker).await.unwrap();
    }
}

async fn an_archived_room_is_remembered_across_a_restore_of_the_database(database: &TestDatabase) {
    let (mailer, service) = Mailer::open(database).await;
    let store = &service.store;
    let rooms = ["delivered", "behind", "other-history"];
    for room in rooms {
        let mut writer = service.writer(room).await;
        commit(&mut writer, &[added("x", 1), added("x", 2)]).await;
    }
    service.catch_up().await;
    commit(&mut service.writer("behind").await, &[added("x", 3)]).await;

    let mut archived = Vec::new();
    for room in rooms {
        archived.push(ArchivedRoom::take(store, room).await);
    }
    service.catch_up().await;

    // As after a restore: the cursors fit no feed, and one checkpoint fits no journal.
    let spoil_cursors = sql("UPDATE roomlog_cursors SET mark = mark + 1");
    store.db().execute(spoil_cursors).await.unwrap();
    let spoil_checkpoint = sql("UPDATE roomlog_checkpoints SET hash = $1 WHERE room = $2")
        .bind(&[7_u8; 32][..])
        .bind(store.key("other-history").id);
    store.db().execute(spoil_checkpoint).await.unwrap();
    service.catch_up().await;

    for room in &archived {
        room.restore(store).await;
    }
    service.catch_up().await;
    assert_eq!(mailer.positions("delivered"), [1, 2]);
    assert_eq!(mailer.positions("behind"), [1, 2, 3]);
    assert_eq!(mailer.positions("other-history"), [1, 2, 1, 2]);
    assert_eq!(
        service.totals("totals").await,
        totals([("delivered/x", 3), ("behind/x", 6), ("other-history/x", 3)])
    );
}

/// It deletes the room that it is being given.
struct Deleting {
    store: Store,
    receipts: std::path::PathBuf,
}

impl Subscription for Deleting {
    const NAME: &str = "deleting";
    type Source = Tally;

    fn start(&self) -> Start {
        Start::Beginning
    }

    async fn handle(
        &self,
        _: Event,
        delivery: Delivery<'_>,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        let head = self.store.head(delivery.room).await?;
        let mut deleter = Deleter::new(&self.store, OWNERS, "dpo", &self.receipts).await?;
        deleter.delete(&[head]).await?;
        Ok(())
    }
}

async fn a_delivery_that_ends_after_its_room_was_deleted_leaves_no_checkpoint(
    database: &TestDatabase,
) {
    let subscription = Deleting {
        store: Store::open(database.location()).await.unwrap(),
        receipts: database.scratch().join("receipts"),
    };
    let service = Service::with(database, [Definition::subscription(subscription).unwrap()]).await;
    commit(&mut service.writer("r").await, &[added("x", 1)]).await;
    service.catch_up().await;
    service.catch_up().await;

    assert_eq!(service.count("roomlog_records").await, 0);
    assert_eq!(service.count("roomlog_checkpoints").await, 0);
}
