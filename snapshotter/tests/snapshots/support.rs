//! A cartridge in three builds, and ways to play, load and damage its rooms.

use std::time::Duration;

use roomlog::Writer;
use roomlog_core::Cartridges;
use roomlog_core::{At, Head, Origin, Refusal, Time};
use roomlog_event_store::db::sql;
use roomlog_event_store::{Store, Until, WorkerOptions};
use roomlog_sdk::Snapshot;
use roomlog_sdk::{Entities, Fold};
use roomlog_snapshotter::{Hydrated, Pregenerator, Snapshots};
use test_support::TestDatabase;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub enum Event {
    Earned { purse: String, coins: u64 },
    Spent { purse: String, coins: u64 },
}

/// Defines one build of the cartridge `ledger`. They differ in schema version and in the order of two fields.
macro_rules! ledger {
    ($name:ident, version $version:literal, $first:ident, $second:ident) => {
        #[derive(
            Clone,
            Debug,
            Default,
            serde::Serialize,
            rkyv::Archive,
            rkyv::Serialize,
            rkyv::Deserialize,
            roomlog_schemas::Shape,
        )]
        pub struct $name {
            pub $first: u64,
            pub $second: u64,
            pub purses: Entities<u64>,
        }

        impl Fold for $name {
            const NAME: &str = "ledger";
            type Event = Event;

            fn apply(&mut self, event: Event) -> Result<(), Refusal> {
                match event {
                    Event::Earned { purse, coins } => {
                        *self.purses.get_or_insert_with(&purse, || 0) += coins;
                        self.earned += coins;
                    }
                    Event::Spent { purse, coins } => {
                        let held = self.purses.get_mut(&purse).ok_or("no such purse")?;
                        *held = held.checked_sub(coins).ok_or("too few coins")?;
                        self.spent += coins;
                    }
                }
                Ok(())
            }
        }

        impl Snapshot for $name {
            const SCHEMA_VERSION: u32 = $version;
        }

        test_support::no_rules!(for $name);
    };
}

ledger!(Ledger, version 1, earned, spent);
ledger!(SwappedLedger, version 1, spent, earned);
ledger!(NextLedger, version 2, spent, earned);

pub const BRISK: WorkerOptions = WorkerOptions {
    lease: Duration::from_secs(15),
    poll: Duration::from_millis(10),
};

pub async fn open<C: roomlog::Rules>(database: &TestDatabase) -> Snapshots {
    Snapshots::new(
        &Store::open(database.location()).await.unwrap(),
        Cartridges::default()
            .with(roomlog_sdk::cartridge::<C>().unwrap())
            .unwrap(),
    )
}

pub fn at(text: &str) -> At {
    text.parse().unwrap()
}

pub fn origin() -> Origin {
    Origin::new("ann", Time::now())
}

pub fn fresh_id() -> String {
    format!("{:x}", rand::random::<u64>())
}

pub fn earned(coins: u64) -> Event {
    Event::Earned {
        purse: format!("purse-{}", coins % 3),
        coins,
    }
}

/// Appends one commit of `events` events, each earning `coins`.
pub async fn earn(writer: &mut Writer<Ledger>, events: usize, coins: u64) {
    writer
        .commit(&fresh_id(), &origin(), &vec![earned(coins); events])
        .await
        .unwrap();
}

pub async fn save_head(snapshots: &Snapshots, head: &Head) {
    let loaded = snapshots.hydrate(head, head.at, &|_| {}).await.unwrap();
    snapshots.save(head, &loaded.state).await.unwrap();
}

/// Hydrates, and checks both the cartridge's state and the engine's against a replay.
pub async fn load(snapshots: &Snapshots, room: &str, at: Option<At>) -> Hydrated {
    let head = snapshots.store().head(room).await.unwrap();
    let at = at.unwrap_or(head.at);
    let loaded = snapshots.hydrate(&head, at, &|_| {}).await.unwrap();
    let replayed = snapshots.replay(&head, at, &|_| {}).await.unwrap();
    assert_eq!(
        loaded.state.to_json().unwrap().get(),
        replayed.state.to_json().unwrap().get(),
        "{room} at {at}"
    );
    assert_eq!(
        (loaded.state.engine(), loaded.state.seq()),
        (replayed.state.engine(), at.seq),
        "{room} at {at}"
    );
    loaded
}

/// Works until idle, and returns the number of snapshots written.
pub async fn pregenerate(snapshots: &Snapshots) -> u64 {
    let mut worker = Pregenerator::new(snapshots, BRISK);
    roomlog_event_store::run_worker(
        snapshots.store().feed(),
        &mut worker,
        BRISK,
        Until::Idle,
        &|_| {},
    )
    .await
    .unwrap();
    worker.written()
}

/// The bytes of every stored snapshot at this seq.
pub async fn stored_at(store: &Store, seq: u64) -> Vec<Vec<u8>> {
    let query =
        sql("SELECT bytes FROM roomlog_snapshots WHERE seq = $1 ORDER BY version").bind(seq);
    store
        .db()
        .read::<(Vec<u8>,)>(query)
        .await
        .unwrap()
        .into_iter()
        .map(|(bytes,)| bytes)
        .collect()
}

pub async fn overwrite(store: &Store, seq: u64, bytes: &[u8]) {
    let query = sql("UPDATE roomlog_snapshots SET bytes = $2 WHERE seq = $1")
        .bind(seq)
        .bind(bytes);
    assert_eq!(store.db().execute(query).await.unwrap(), 1);
}

/// Puts a flat room's journal back to `head`, as restoring a backup of the journal alone would.
pub async fn restore_journal(store: &Store, head: &Head) {
    let cut = sql("DELETE FROM roomlog_records WHERE position > $1").bind(head.position);
    store.db().execute(cut).await.unwrap();
    let rewind = sql("UPDATE roomlog_rooms SET position = $1, seq = $1, hash = $2")
        .bind(head.position)
        .bind(&head.hash.0[..]);
    store.db().execute(rewind).await.unwrap();
}
