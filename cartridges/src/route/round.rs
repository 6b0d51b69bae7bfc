//! The rounds that can be raced, which follow from the graph.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::graph::{Category, PLACES, Place, distances, targets};

/// The most rounds of one category and difficulty.
const ROUNDS_OF_A_KIND: usize = 6;

/// A route to race.
#[roomlog::state(public)]
#[derive(PartialEq, Eq)]
pub struct Round {
    /// The start and the goal, with a hyphen between.
    pub id: String,
    /// That of the goal.
    pub category: Category,
    /// By the fewest crossings.
    pub difficulty: Difficulty,
    /// Where everyone begins.
    pub start: String,
    /// Where to get to.
    pub goal: String,
}

/// How far a round's goal is.
#[roomlog::state]
#[derive(Copy, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
pub enum Difficulty {
    /// Two crossings.
    Easy,
    /// Three.
    Normal,
    /// Four or more.
    Hard,
}

/// Every round. All modes choose from these.
pub fn rounds() -> &'static [Round] {
    static ROUNDS: LazyLock<Vec<Round>> = LazyLock::new(best_of_each_kind);
    &ROUNDS
}

/// The more ways there are out of its start, the better a round is.
fn best_of_each_kind() -> Vec<Round> {
    let mut by_kind: BTreeMap<(Category, Difficulty), Vec<Round>> = BTreeMap::new();
    for start in PLACES {
        // A start must offer a choice. Those that do not are left out before the ranking, so that
        // they take no other's place.
        if targets(start.name).len() < 2 {
            continue;
        }
        for round in rounds_from(start) {
            let kind = (round.category, round.difficulty);
            by_kind.entry(kind).or_default().push(round);
        }
    }

    let mut best = Vec::new();
    for mut rounds in by_kind.into_values() {
        rounds.sort_by_key(|round| Reverse(targets(&round.start).len()));
        rounds.truncate(ROUNDS_OF_A_KIND);
        best.extend(rounds);
    }
    best
}

/// A round to each place that is at least two crossings away.
fn rounds_from(start: &Place) -> Vec<Round> {
    let distances = distances(start.name);

    let mut rounds = Vec::new();
    for goal in PLACES {
        let difficulty = match distances.get(goal.name) {
            None | Some(0 | 1) => continue,
            Some(2) => Difficulty::Easy,
            Some(3) => Difficulty::Normal,
            Some(_) => Difficulty::Hard,
        };
        rounds.push(Round {
            id: format!("{}-{}", start.name, goal.name),
            category: goal.category,
            difficulty,
            start: start.name.into(),
            goal: goal.name.into(),
        });
    }
    rounds
}
