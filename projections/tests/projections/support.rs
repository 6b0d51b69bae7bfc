//! A small game, its read models, and a service to run them in.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use roomlog::Writer;
use roomlog::room_data::OWNERS;
use roomlog_audit::archive;
use roomlog_core::{At, Entry, Error, Origin, Refusal, Time};
use roomlog_event_store::db::sql;
use roomlog_event_store::{Store, Until, Worker, WorkerOptions};
use roomlog_projections::{
    BuildState, Definition, Follows, Projection, Projections, Projector, Query, Rows,
};
use roomlog_sdk::Fold;
use test_support::TestDatabase;

#[roomlog::state]
#[derive(Default)]
pub struct Tally;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub enum Event {
    Added(String, u64),
    Cleared(String),
}

impl Fold for Tally {
    const NAME: &str = "tally";
    type Event = Event;

    fn apply(&mut self, _: Event) -> Result<(), Refusal> {
        Ok(())
    }
}

impl roomlog::Snapshot for Tally {
    const SCHEMA_VERSION: u32 = 1;
}

test_support::no_rules!(for Tally);

pub fn cartridges() -> roomlog_core::Cartridges {
    roomlog_sdk::cartridge::<Tally>().unwrap().into()
}

#[derive(Clone, Default, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct Total {
    pub total: u64,
}

pub fn add_up(event: Event, rows: &mut Rows<Total>) -> Result<(), Refusal> {
    match event {
        Event::Added(key, amount) => rows.get_or_insert_with(&key, Total::default)?.total += amount,
        Event::Cleared(key) => rows.remove(&key)?,
    }
    Ok(())
}

/// Each key's total on the current lineage.
pub struct Totals;

impl Projection for Totals {
    const NAME: &str = "totals";
    type Source = Tally;
    type Row = Total;

    fn project(event: Event, _: &Entry, rows: &mut Rows<Total>) -> Result<(), Refusal> {
        add_up(event, rows)
    }
}

/// Each key's total over all branches, and the number of checkouts.
pub struct EverAdded;

impl Projection for EverAdded {
    const NAME: &str = "ever_added";
    const FOLLOWS: Follows = Follows::Journal;
    type Source = Tally;
    type Row = Total;

    fn project(event: Event, _: &Entry, rows: &mut Rows<Total>) -> Result<(), Refusal> {
        add_up(event, rows)
    }

    fn checkout(_: At, _: &Entry, rows: &mut Rows<Total>) -> Result<(), Refusal> {
        add_up(added("checkouts", 1), rows)
    }
}

/// Version `V` of [`Totals`]. It multiplies by `V`, so that a row shows which version made it.
pub struct Scaled<const V: u32>;

impl<const V: u32> Projection for Scaled<V> {
    const NAME: &str = "totals";
    const VERSION: u32 = V;
    type Source = Tally;
    type Row = Total;

    fn project(event: Event, _: &Entry, rows: &mut Rows<Total>) -> Result<(), Refusal> {
        match event {
            Event::Added(key, amount) => add_up(Event::Added(key, amount * u64::from(V)), rows),
            cleared => add_up(cleared, rows),
        }
    }
}

pub const BRISK: WorkerOptions = WorkerOptions {
    lease: Duration::from_secs(15),
    poll: Duration::from_millis(10),
};

pub struct Service {
    pub store: Store,
    pub projections: Projections,
}

impl Service {
    pub async fn open<P: Projection>(database: &TestDatabase) -> Self {
        Self::with(database, [Definition::of::<P>().unwrap()]).await
    }

    pub async fn with(
        database: &TestDatabase,
        definitions: impl IntoIterator<Item = Definition>,
    ) -> Self {
        let store = Store::open(database.location()).await.unwrap();
        Self {
            projections: Projections::new(&store, definitions).unwrap(),
            store,
        }
    }

    pub async fn writer(&self, room: &str) -> Writer<Tally> {
        Writer::open(&self.store, room).await.unwrap()
    }

    pub async fn catch_up(&self) {
        roomlog_event_store::run_worker(
            self.store.feed(),
            &mut Projector::new(&self.projections, &cartridges(), BRISK),
            BRISK,
            Until::Idle,
            &|_| {},
        )
        .await
        .unwrap();
    }

    /// As `archive create` does. Returns the file.
    pub async fn archive(&self, database: &TestDatabase, room: &str) -> PathBuf {
        let head = self.store.head(room).await.unwrap();
        self.projections
            .catch_up(&cartridges(), &head.room)
            .await
            .unwrap();
        let file = database.scratch().join(fresh_id());
        let archiving = archive::create(&self.store, OWNERS, room, &file, true, &|_| {});
        archiving.await.unwrap();
        file
    }

    pub async fn restore(&self, file: &std::path::Path) {
        archive::restore(&self.store, OWNERS, file, &|_| {})
            .await
            .unwrap();
    }

    pub async fn execute(&self, statement: impl Into<String>) -> u64 {
        self.store
            .db()
            .execute(sql(statement.into()))
            .await
            .unwrap()
    }

    pub async fn count(&self, what: impl std::fmt::Display) -> i64 {
        let query = sql(format!("SELECT count(*) FROM {what}"));
        self.store.db().read::<(i64,)>(query).await.unwrap()[0].0
    }

    /// Runs a scenario while a worker is at work.
    pub async fn working<T>(&self, options: WorkerOptions, scenario: impl Future<Output = T>) -> T {
        let (store, mut worker) = (
            self.store.clone(),
            Projector::new(&self.projections, &cartridges(), options),
        );
        let mut work = tokio::spawn(async move {
            roomlog_event_store::run_worker(
                store.feed(),
                &mut worker,
                options,
                Until::Dropped,
                &|_| {},
            )
            .await
        });
        let outcome = tokio::select! {
            outcome = scenario => outcome,
            ended = &mut work => panic!("the worker ended: {ended:?}"),
        };
        work.abort();
        // It stops only at its next wait, and must do nothing after this returns.
        let _ = work.await;
        outcome
    }

    /// Each build's version and state, oldest first.
    pub async fn builds(&self) -> Vec<(u32, BuildState)> {
        self.projections
            .status()
            .await
            .unwrap()
            .iter()
            .map(|status| (status.version, status.state))
            .collect()
    }

    /// The rows of all builds, dropped ones too.
    pub async fn stored_rows(&self) -> i64 {
        self.store
            .db()
            .read::<(i64,)>(sql("SELECT count(*) FROM roomlog_rows"))
            .await
            .unwrap()[0]
            .0
    }

    /// The totals that a SQL view shows.
    pub async fn view(&self, view: &str) -> Result<BTreeMap<String, u64>, Error> {
        let query = sql(format!(
            "SELECT room || '/' || key, CAST(total AS BIGINT) FROM roomlog_view_{view}"
        ));
        Ok(self
            .store
            .db()
            .read::<(String, i64)>(query)
            .await?
            .into_iter()
            .map(|(key, total)| (key, total as u64))
            .collect())
    }

    /// Every row as `room/key` and its total, read in small pages.
    pub async fn totals(&self, name: &str) -> BTreeMap<String, u64> {
        let (mut totals, mut query) = (
            BTreeMap::new(),
            Query {
                limit: Some(7),
                ..Query::default()
            },
        );
        loop {
            let found = self.projections.query(name, &query).await.unwrap();
            for row in found.rows {
                let total = serde_json::from_str::<Total>(&row.data).unwrap().total;
                assert_eq!(
                    totals.insert(format!("{}/{}", row.room, row.key), total),
                    None,
                    "a row came twice"
                );
            }
            let Some(next) = found.next else {
                return totals;
            };
            query.after = Some(next);
        }
    }

    /// The first projection's lag and parked rooms.
    pub async fn standing(&self) -> (u64, u64) {
        let status = self.projections.status().await.unwrap().remove(0);
        (status.lag, status.parked)
    }
}

pub fn totals<const N: usize>(rows: [(&str, u64); N]) -> BTreeMap<String, u64> {
    rows.into_iter()
        .map(|(key, total)| (key.into(), total))
        .collect()
}

pub fn added(key: &str, amount: u64) -> Event {
    Event::Added(key.into(), amount)
}

pub fn origin() -> Origin {
    Origin::new("ann", Time::now())
}

pub fn fresh_id() -> String {
    format!("{:x}", rand::random::<u64>())
}

pub async fn commit(writer: &mut Writer<Tally>, events: &[Event]) -> At {
    writer
        .commit(&fresh_id(), &origin(), events)
        .await
        .unwrap()
        .at
}

/// Takes a step, but drops it once it has had to wait this many times. Returns whether it ended.
pub async fn step_cut_short(worker: &mut Projector, mut waits: u32) -> bool {
    let mut step = pin!(worker.step(&|_| {}));
    let outcome = std::future::poll_fn(|context| match step.as_mut().poll(context) {
        Poll::Pending if waits == 0 => Poll::Ready(None),
        pending_or_done => {
            waits = waits.saturating_sub(1);
            pending_or_done.map(Some)
        }
    });
    let outcome = outcome.await;
    if let Some(Err(error)) = &outcome {
        assert!(error.is_transient(), "{error}");
    }
    outcome.is_some()
}

/// Waits for something that must come to hold. The deadline only keeps a failure from hanging.
pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting)
        .await
        .expect("it never came to hold");
}

/// The code of the refusal that this must be.
pub fn refusal<T: std::fmt::Debug>(outcome: Result<T, Error>) -> String {
    match outcome {
        Err(Error::Refused(refusal)) => refusal.code.into(),
        other => panic!("not refused: {other:?}"),
    }
}
