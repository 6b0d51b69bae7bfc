//! What the property tests share: seeded choices, and a count of what they reached.

use std::collections::BTreeMap;

use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};

pub struct Random(ChaCha12Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha12Rng::seed_from_u64(seed))
    }

    pub fn below(&mut self, end: u32) -> u32 {
        self.0.random_range(0..end)
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.below(times) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }
}

/// How often each case came up. A property says nothing of a case that never did.
#[derive(Debug, Default)]
pub struct Tally(BTreeMap<String, usize>);

impl Tally {
    pub fn add(&mut self, case: impl ToString) {
        *self.0.entry(case.to_string()).or_default() += 1;
    }

    #[track_caller]
    pub fn assert_reached(&self, cases: &[&str]) {
        for case in cases {
            let times = self.0.get(*case).copied().unwrap_or_default();
            assert!(times >= 3, "{case:?} came up {times} times in {self:#?}");
        }
    }
}
