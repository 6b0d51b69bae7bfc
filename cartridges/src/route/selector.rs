//! Choosing a round, so that a player meets them all before any comes again.

use std::collections::BTreeSet;

use roomlog::Time;

use super::graph::Category;
use super::round::{Difficulty, Round, rounds};

const DAY_MICROS: i64 = 86_400_000_000;

/// Rounds are listed by kind, so a stride varies the kind from day to day.
const DAILY_STRIDE: usize = 7;

/// Which rounds a player wants. What is left out may be anything.
#[roomlog::data]
#[derive(Copy, Default)]
pub struct Filter {
    /// Only of this category.
    pub category: Option<Category>,
    /// Only of this difficulty.
    pub difficulty: Option<Difficulty>,
}

impl Filter {
    /// Whether a round passes.
    pub fn admits(self, round: &Round) -> bool {
        let category_fits = self.category.is_none_or(|wanted| wanted == round.category);
        let difficulty_fits = self
            .difficulty
            .is_none_or(|wanted| wanted == round.difficulty);
        category_fits && difficulty_fits
    }
}

/// A round that is unseen in this cycle, and not the last one played; none if the filter admits
/// none.
///
/// `history` has the ids of all that the player has played, under any filter, oldest first. A cycle
/// ends when it has covered the pool. `choose` is given the number of candidates, and returns an
/// index below it.
pub fn select<'a>(
    rounds: &'a [Round],
    filter: Filter,
    history: &[String],
    choose: impl FnOnce(usize) -> usize,
) -> Option<&'a Round> {
    let pool: Vec<&Round> = rounds.iter().filter(|round| filter.admits(round)).collect();

    let mut seen_in_cycle = BTreeSet::new();
    let mut last_played = None;
    for id in history {
        if !pool.iter().any(|round| round.id == *id) {
            continue;
        }
        last_played = Some(id);
        seen_in_cycle.insert(id);
        if seen_in_cycle.len() == pool.len() {
            seen_in_cycle.clear();
        }
    }

    // A pool of one round has to repeat it.
    let may_repeat = pool.len() == 1;
    let candidates: Vec<&Round> = pool
        .into_iter()
        .filter(|round| !seen_in_cycle.contains(&round.id))
        .filter(|round| may_repeat || Some(&round.id) != last_played)
        .collect();
    if candidates.is_empty() {
        return None;
    }

    let index = choose(candidates.len());
    Some(candidates[index])
}

/// The round that everyone gets on a day in UTC. Its history is the cycle's earlier days.
pub fn daily(time: Time) -> &'static Round {
    let days_since_epoch = time.micros().div_euclid(DAY_MICROS);
    let day_of_cycle = days_since_epoch.rem_euclid(rounds().len() as i64);

    let mut history = Vec::new();
    for _ in 0..day_of_cycle {
        let earlier = daily_after(&history);
        history.push(earlier.id.clone());
    }
    daily_after(&history)
}

fn daily_after(history: &[String]) -> &'static Round {
    let choose = |count| (history.len() * DAILY_STRIDE) % count;
    select(rounds(), Filter::default(), history, choose).expect("the graph has rounds")
}
