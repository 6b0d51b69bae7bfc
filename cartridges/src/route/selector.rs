use std::collections::BTreeSet;

use roomlog::Time;

use super::{Category, Difficulty, Round, rounds};

const DAY_MICROS: i64 = 86_400_000_000;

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
        self.category.is_none_or(|it| it == round.category)
            && self.difficulty.is_none_or(|it| it == round.difficulty)
    }
}

/// A round that is unseen in this cycle, and not the last one played; none if the filter admits none.
///
/// `history` has the ids of all that the player has played, under any filter, oldest first. A cycle ends when it has
/// covered the pool. `choose` is given the number of candidates, and returns an index below it.
pub fn select<'a>(
    rounds: &'a [Round],
    filter: Filter,
    history: &[String],
    choose: impl FnOnce(usize) -> usize,
) -> Option<&'a Round> {
    let pool: Vec<_> = rounds.iter().filter(|round| filter.admits(round)).collect();
    let (mut seen, mut last) = (BTreeSet::new(), None);
    for id in history
        .iter()
        .filter(|id| pool.iter().any(|round| round.id == **id))
    {
        seen.insert(id);
        last = Some(id).filter(|_| pool.len() > 1);
        if seen.len() == pool.len() {
            seen.clear();
        }
    }
    let candidates: Vec<_> = pool
        .into_iter()
        .filter(|round| !seen.contains(&round.id) && Some(&round.id) != last)
        .collect();
    (!candidates.is_empty()).then(|| candidates[choose(candidates.len())])
}

/// The round that everyone gets on a day in UTC. Its history is the cycle's earlier days.
pub fn daily(time: Time) -> &'static Round {
    let day = time
        .micros()
        .div_euclid(DAY_MICROS)
        .rem_euclid(rounds().len() as i64) as usize;
    let mut history = Vec::new();
    loop {
        // Rounds are listed by kind, so a stride varies the kind from day to day.
        let round = select(rounds(), Filter::default(), &history, |count| {
            history.len() * 7 % count
        });
        let round = round.expect("the graph has rounds");
        if history.len() == day {
            return round;
        }
        history.push(round.id.clone());
    }
}
