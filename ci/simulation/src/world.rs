//! One run: what its parts share, and its course.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tokio::time::Instant;

use crate::client::History;
use crate::cluster::Cluster;
use crate::database::{Database, Link};
use crate::{check, client, faults};

pub const ROOMS: [&str; 2] = ["crypt", "tower"];
const CLIENTS: usize = 3;
const PLAY: Duration = Duration::from_secs(6);

/// A run's chance of each kind of fault on each leg of a statement is one of these.
const FAULT_RATES: [f64; 3] = [0.001, 0.004, 0.016];

/// Among a run's counts: a hash of everything that happened, and when.
pub const DIGEST: &str = "digest";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Bug {
    /// An append does not check its writer's epoch
    NoEpochCheck,
    /// An append does not look for its command id
    NoDeduplication,
    /// A branch is given its parent's snapshot from after the fork
    SnapshotPastFork,
}

#[derive(Debug)]
pub struct World {
    pub database: Database,
    pub bug: Option<Bug>,
    /// Faults end then.
    pub calm_at: Instant,
    fault_rate: f64,
    trace: bool,
    random: Mutex<ChaCha8Rng>,
    log: Mutex<(DefaultHasher, BTreeMap<&'static str, u64>)>,
    history: Mutex<History>,
}

impl World {
    pub fn pick(&self, range: std::ops::Range<u64>) -> u64 {
        self.random
            .lock()
            .expect("there is one thread")
            .random_range(range)
    }

    pub fn choose<T: Clone>(&self, items: &[T]) -> T {
        items[self.pick(0..items.len() as u64) as usize].clone()
    }

    pub async fn pause(&self, milliseconds: std::ops::Range<u64>) {
        tokio::time::sleep(Duration::from_millis(self.pick(milliseconds))).await;
    }

    pub fn is_calm(&self) -> bool {
        Instant::now() >= self.calm_at
    }

    /// Whether a fault of this kind happens now.
    pub fn strikes(&self, fault: &'static str) -> bool {
        let strikes = !self.is_calm()
            && self
                .random
                .lock()
                .expect("there is one thread")
                .random_bool(self.fault_rate);
        if strikes {
            self.note(fault, format_args!(""));
        }
        strikes
    }

    /// Counts something, and traces it.
    #[expect(
        clippy::disallowed_methods,
        reason = "the trace shows that the simulated clock is repeatable too"
    )]
    pub fn note(&self, kind: &'static str, detail: std::fmt::Arguments) {
        let (now, detail, (digest, counts)) = (
            roomlog::Time::now(),
            detail.to_string(),
            &mut *self.log.lock().expect("there is one thread"),
        );
        (now, kind, &detail).hash(digest);
        *counts.entry(kind).or_default() += 1;
        if self.trace {
            eprintln!(
                "{now} {kind}: {:.160}",
                detail.split_whitespace().collect::<Vec<_>>().join(" ")
            );
        }
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().expect("there is one thread")
    }
}

/// Returns the run's counts, or the promise that was broken.
pub async fn simulate(
    seed: u64,
    bug: Option<Bug>,
    trace: bool,
) -> anyhow::Result<BTreeMap<&'static str, u64>> {
    let world = Arc::new(World {
        database: Database::new()?,
        bug,
        calm_at: Instant::now() + PLAY,
        fault_rate: FAULT_RATES[seed as usize % FAULT_RATES.len()],
        trace,
        random: ChaCha8Rng::seed_from_u64(seed).into(),
        log: Mutex::default(),
        history: Mutex::default(),
    });
    let store = Link::new(&world, "operator", false).store().await?;
    for room in ROOMS {
        store.rooms().create(&store.room(room, "ledger")?).await?;
    }
    let cluster = Cluster::start(&world);
    let clients = (0..CLIENTS)
        .map(|number| tokio::spawn(client::play(world.clone(), cluster.clone(), number)));
    let (played, disturbed) = tokio::join!(biased; futures_util::future::try_join_all(clients), faults::disturb(&world, &cluster, &store));
    played.map_err(anyhow::Error::from).and(disturbed)?;

    client::every_room_answers(&world, &cluster).await?;
    // Longer than any timer.
    world.pause(2100..2101).await;
    cluster.stop().await;
    check::promises(&world, &store).await?;

    world.note("seeds that passed", format_args!(""));
    let (digest, mut counts) = std::mem::take(&mut *world.log.lock().expect("there is one thread"));
    counts.insert(DIGEST, digest.finish());
    Ok(counts)
}
