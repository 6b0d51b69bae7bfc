//! What a checkout costs a read model. Work is counted, never timed.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use roomlog::Writer;
use roomlog_core::{At, Entry, Origin, Refusal, Time};
use roomlog_projections::{Projection, Rows};
use test_support::{TestDatabase, on_both_backends};

use crate::support::*;

on_both_backends!(
    a_checkout_costs_what_it_undoes_and_writes_what_differs,
    stretches_that_an_older_worker_has_passed_by_are_not_trusted,
    a_long_refold_holds_up_no_other_room_and_shows_no_mixture,
);

/// By actor, since tests run side by side.
static PROJECTED: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());

/// The actors whose events cannot be projected for now.
static HELD: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Counted;

impl Projection for Counted {
    const NAME: &str = "totals";
    const INDEXES: &[&str] = &["total"];
    type Source = Tally;
    type Row = Total;

    fn project(event: Event, record: &Entry, rows: &mut Rows<Total>) -> Result<(), Refusal> {
        while HELD
            .lock()
            .unwrap()
            .iter()
            .any(|actor| actor == record.actor)
        {
            tokio::task::block_in_place(|| std::thread::sleep(Duration::from_millis(5)));
        }
        *PROJECTED
            .lock()
            .unwrap()
            .entry(record.actor.into())
            .or_default() += 1;
        add_up(event, rows)
    }
}

struct Room {
    writer: Writer<Tally>,
    actor: String,
}

impl Room {
    async fn open(service: &Service, name: &str) -> Self {
        Self {
            writer: service.writer(name).await,
            actor: fresh_id(),
        }
    }

    /// Adds 1 to each of four keys, this often.
    async fn play(&mut self, rounds: usize) -> At {
        let round = ["a", "b", "c", "d"].map(|key| added(key, 1));
        let events: Vec<_> = round.iter().cycle().take(4 * rounds).cloned().collect();
        self.commit(&events).await
    }

    async fn commit(&mut self, events: &[Event]) -> At {
        let origin = Origin::new(&self.actor, Time::now());
        self.writer
            .commit(&fresh_id(), &origin, events)
            .await
            .unwrap()
            .at
    }

    async fn check_out(&mut self, to: At) -> At {
        self.writer
            .checkout(&fresh_id(), &origin(), to)
            .await
            .unwrap()
            .at
    }

    /// Since the last call.
    fn projected(&self) -> u64 {
        PROJECTED.lock().unwrap().remove(&self.actor).unwrap_or(0)
    }
}

fn each(total: u64) -> BTreeMap<String, u64> {
    totals(["r/a", "r/b", "r/c", "r/d"].map(|key| (key, total)))
}

async fn a_checkout_costs_what_it_undoes_and_writes_what_differs(database: &TestDatabase) {
    let service = Service::open::<Counted>(database).await;
    let mut room = Room::open(&service, "r").await;
    let earlier = room.play(2400).await;
    let later = room.play(600).await;
    let slip = room.commit(&[added("a", 1), added("new", 1)]).await;
    service.catch_up().await;
    assert_eq!(room.projected(), 12_002);

    // A row that is written gets its index back.
    service
        .execute("UPDATE roomlog_rows SET index_0 = NULL")
        .await;
    room.check_out(later).await;
    service.catch_up().await;
    assert_eq!(service.totals("totals").await, each(3000));
    assert!(room.projected() < 1024);
    assert_eq!(
        service
            .count("roomlog_rows WHERE index_0 IS NOT NULL")
            .await,
        1
    );

    room.check_out(earlier).await;
    service.catch_up().await;
    assert_eq!(service.totals("totals").await, each(2400));
    assert!(room.projected() < 1024);

    // Rows that it has yet to read have a stretch run twice.
    room.check_out(slip).await;
    service.catch_up().await;
    assert_eq!(service.totals("totals").await["r/a"], 3001);
    assert!(room.projected() < 2402 + 2 * 1024);
}

async fn stretches_that_an_older_worker_has_passed_by_are_not_trusted(database: &TestDatabase) {
    let service = Service::open::<Counted>(database).await;
    let mut room = Room::open(&service, "r").await;
    let early = room.play(600).await;
    room.play(600).await;
    service.catch_up().await;
    service
        .execute("DELETE FROM roomlog_undo WHERE key = 'a'")
        .await;
    service
        .execute("UPDATE roomlog_checkpoints SET undo_mark = 0")
        .await;

    let late = room.play(600).await;
    room.play(10).await;
    service.catch_up().await;
    room.projected();
    room.check_out(late).await;
    service.catch_up().await;
    assert_eq!(service.totals("totals").await, each(1800));
    assert!(
        room.projected() < 1024,
        "it has kept its own stretches since"
    );

    room.check_out(early).await;
    service.catch_up().await;
    assert_eq!(service.totals("totals").await, each(600));
}

async fn a_long_refold_holds_up_no_other_room_and_shows_no_mixture(database: &TestDatabase) {
    let service = Service::open::<Counted>(database).await;
    let part = service.store.key("r").part;
    let mut names = (0..).map(|number| format!("s{number}"));
    let neighbour = names
        .find(|name| service.store.key(name).part == part)
        .unwrap();
    let mut other = Room::open(&service, &neighbour).await;

    let mut room = Room::open(&service, "r").await;
    let start = room.play(1).await;
    room.play(2000).await;
    room.actor = fresh_id();
    let end = room.play(2000).await;
    room.check_out(start).await;
    service.catch_up().await;

    HELD.lock().unwrap().push(room.actor.clone());
    let redone = room.check_out(end).await;
    let wait = |room, at| {
        service
            .projections
            .wait_for("totals", room, at, Duration::from_secs(60))
    };
    let scenario = async {
        for _ in 0..3 {
            let at = other.commit(&[added("x", 1)]).await;
            wait(&neighbour, at).await.unwrap();
        }
        let during = service.totals("totals").await;
        HELD.lock().unwrap().retain(|actor| *actor != room.actor);
        assert_eq!(during["r/a"], 1);

        wait("r", redone).await.unwrap();
        assert_eq!(service.totals("totals").await["r/a"], 4001);
    };
    service.working(BRISK, scenario).await;
}
