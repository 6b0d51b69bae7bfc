//! What the parts of one run share.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use roomlog::Time;
use tokio::time::Instant;

use crate::history::History;
use crate::sqlite::Database;

pub const ROOMS: [&str; 2] = ["crypt", "tower"];
const PLAY: Duration = Duration::from_secs(6);

/// A run's chance of each kind of fault on each leg of a statement is one of these.
const FAULT_RATES: [f64; 3] = [0.001, 0.004, 0.016];

/// Among a run's counts: a hash of everything that happened, and when.
pub const DIGEST: &str = "digest";

/// How often each kind of thing happened.
pub type Counts = BTreeMap<&'static str, u64>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Bug {
    /// An append does not check its writer's epoch
    NoEpochCheck,
    /// An append does not look for its command id
    NoDeduplication,
    /// A branch is given its parent's snapshot from after the fork
    SnapshotPastFork,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("there is one thread")
}

#[derive(Debug)]
pub struct World {
    pub database: Database,
    pub bug: Option<Bug>,
    /// Faults end then.
    calm_at: Instant,
    fault_rate: f64,
    trace: bool,
    random: Mutex<ChaCha8Rng>,
    log: Mutex<Log>,
    history: Mutex<History>,
}

#[derive(Debug, Default)]
struct Log {
    digest: DefaultHasher,
    counts: Counts,
}

impl World {
    pub fn new(seed: u64, bug: Option<Bug>, trace: bool) -> Result<Self> {
        Ok(Self {
            database: Database::new()?,
            bug,
            calm_at: Instant::now() + PLAY,
            fault_rate: FAULT_RATES[seed as usize % FAULT_RATES.len()],
            trace,
            random: ChaCha8Rng::seed_from_u64(seed).into(),
            log: Mutex::default(),
            history: Mutex::default(),
        })
    }

    pub fn pick(&self, range: Range<u64>) -> u64 {
        lock(&self.random).random_range(range)
    }

    pub fn choose<T: Clone>(&self, items: &[T]) -> T {
        let index = self.pick(0..items.len() as u64);
        items[index as usize].clone()
    }

    pub async fn pause(&self, milliseconds: Range<u64>) {
        tokio::time::sleep(Duration::from_millis(self.pick(milliseconds))).await;
    }

    pub fn is_calm(&self) -> bool {
        Instant::now() >= self.calm_at
    }

    /// Whether a fault of this kind happens now.
    pub fn strikes(&self, fault: &'static str) -> bool {
        if self.is_calm() {
            return false;
        }
        let strikes = lock(&self.random).random_bool(self.fault_rate);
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
        let now = Time::now();
        let detail = detail.to_string();

        let mut log = lock(&self.log);
        (now, kind, &detail).hash(&mut log.digest);
        *log.counts.entry(kind).or_default() += 1;

        if self.trace {
            let words: Vec<_> = detail.split_whitespace().collect();
            eprintln!("{now} {kind}: {:.160}", words.join(" "));
        }
    }

    /// With the [`DIGEST`] among them.
    pub fn counts(&self) -> Counts {
        let log = lock(&self.log);
        let mut counts = log.counts.clone();
        counts.insert(DIGEST, log.digest.finish());
        counts
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        lock(&self.history)
    }
}
