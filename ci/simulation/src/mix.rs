//! What one seed tries. Each leaves out about half of the features and of the faults, since some
//! bugs show only where something else does not get in their way.

use std::collections::BTreeSet;

use clap::ValueEnum;
use rand::{Rng, RngExt};

/// A run's chance of each kind of fault on each leg of a statement is one of these.
const FAULT_RATES: [f64; 3] = [0.001, 0.004, 0.016];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Ingredient {
    // Features.
    Checkouts,
    Fog,
    Intents,
    Timers,
    Workers,
    Subscription,
    Sealing,
    Trimming,
    Archiving,
    Erasure,
    Deletion,
    Documents,
    Script,
    /// The run is made twice, with other secrets.
    Twin,

    // Faults.
    LostStatements,
    DelayedStatements,
    LateStatements,
    Crashes,
    CutOffs,
    VersionChanges,
    DamagedSnapshots,
    Rebuilds,
    UnheardHosts,
    WrongClocks,
}

impl Ingredient {
    fn chance(self) -> f64 {
        match self {
            // Each costs as much as the rest of a run.
            Self::Twin => 0.15,
            // These leave less of a room for the other checks.
            Self::Deletion => 0.25,
            _ => 0.5,
        }
    }
}

#[derive(Debug)]
pub struct Mix {
    pub ingredients: BTreeSet<Ingredient>,
    pub fault_rate: f64,
}

impl Mix {
    /// It has those that are `wanted`, and others by chance.
    pub fn draw(random: &mut impl Rng, wanted: &[Ingredient]) -> Self {
        let mut ingredients = BTreeSet::from_iter(wanted.iter().copied());
        for ingredient in Ingredient::value_variants() {
            if random.random_bool(ingredient.chance()) {
                ingredients.insert(*ingredient);
            }
        }
        Self {
            ingredients,
            fault_rate: FAULT_RATES[random.random_range(0..FAULT_RATES.len())],
        }
    }
}
