//! What the parts of one run share.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tokio::time::Instant;

use crate::determinism::database_time;
use crate::history::History;
use crate::mix::{Ingredient, Mix};
use crate::sqlite::Database;

const PLAY: Duration = Duration::from_secs(5);

/// The room that may be deleted.
pub const TOWER: &str = "tower";

/// The room that has a document.
pub const CRYPT: &str = "crypt";

/// The room whose rules are a script.
pub const ATTIC: &str = "attic";

/// Among a run's counts: a hash of everything that happened, and when.
pub const DIGEST: &str = "digest";

/// How often each kind of thing happened.
pub type Counts = BTreeMap<&'static str, u64>;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("there is one thread")
}

/// What tells one run from another.
#[derive(Clone, Debug)]
pub struct Setup {
    pub seed: u64,
    /// What it must have, beside what the seed draws.
    pub wanted: Vec<Ingredient>,
    /// Whether this is the second of a pair, whose secrets differ.
    pub is_twin: bool,
    pub trace: bool,
}

#[derive(Debug)]
pub struct World {
    pub database: Database,
    pub is_twin: bool,
    mix: Mix,
    /// Faults end then.
    calm_at: Instant,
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
    pub fn new(setup: &Setup) -> Result<Self> {
        let mut random = ChaCha8Rng::seed_from_u64(setup.seed);
        let mix = Mix::draw(&mut random, &setup.wanted);
        if setup.trace {
            eprintln!("{mix:?}");
        }
        Ok(Self {
            database: Database::new()?,
            is_twin: setup.is_twin,
            mix,
            calm_at: Instant::now() + PLAY,
            trace: setup.trace,
            random: random.into(),
            log: Mutex::default(),
            history: Mutex::default(),
        })
    }

    pub fn has(&self, ingredient: Ingredient) -> bool {
        self.mix.ingredients.contains(&ingredient)
    }

    pub fn rooms(&self) -> &'static [&'static str] {
        if self.has(Ingredient::Script) {
            &[CRYPT, TOWER, ATTIC]
        } else {
            &[CRYPT, TOWER]
        }
    }

    pub fn pick(&self, range: Range<u64>) -> u64 {
        lock(&self.random).random_range(range)
    }

    pub fn one_in(&self, times: u64) -> bool {
        self.pick(0..times) == 0
    }

    pub fn choose<T: Clone>(&self, items: &[T]) -> T {
        let index = self.pick(0..items.len() as u64);
        items[index as usize].clone()
    }

    pub async fn pause(&self, milliseconds: Range<u64>) {
        tokio::time::sleep(Duration::from_millis(self.pick(milliseconds))).await;
    }

    /// Waits until some moment of the play.
    pub async fn pause_into_play(&self) {
        self.pause(500..PLAY.as_millis() as u64).await;
    }

    pub fn is_calm(&self) -> bool {
        Instant::now() >= self.calm_at
    }

    /// Whether this fault is among the run's, and faults have not ended.
    pub fn suffers(&self, fault: Ingredient) -> bool {
        self.has(fault) && !self.is_calm()
    }

    /// Whether a fault strikes a statement now. `weight` multiplies the run's rate.
    pub fn strikes(&self, fault: Ingredient, weight: f64, counted_as: &'static str) -> bool {
        let chance = self.mix.fault_rate * weight;
        let strikes = self.suffers(fault) && lock(&self.random).random_bool(chance);
        if strikes {
            self.note(counted_as, format_args!(""));
        }
        strikes
    }

    /// Counts something, and traces it.
    pub fn note(&self, kind: &'static str, detail: std::fmt::Arguments) {
        let now = database_time();
        // The folder's name is the one thing that the seed does not decide.
        let folder = self.database.folder.path().to_string_lossy();
        let detail = detail.to_string().replace(&*folder, "");

        let mut log = lock(&self.log);
        (now, kind, &detail).hash(&mut log.digest);
        *log.counts.entry(kind).or_default() += 1;

        if self.trace {
            let words: Vec<_> = detail.split_whitespace().collect();
            eprintln!("{now} {kind}: {:.240}", words.join(" "));
        }
    }

    pub fn count_of(&self, kind: &str) -> u64 {
        lock(&self.log).counts.get(kind).copied().unwrap_or(0)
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
