//! The places, the crossings between them, and the rounds that follow from those.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::LazyLock;

use self::Category::{Harbours, Peaks, Ruins};

/// The graph's name. Change it with the graph, and every player's history starts afresh.
pub const GRAPH: &str = "isles-1";

/// The most rounds of one category and difficulty.
const ROUNDS_OF_A_KIND: usize = 6;

/// Each place, its category, and where one can go from it.
const PLACES: &[(&str, Category, &[&str])] = &[
    ("saltwick", Harbours, &["gullhaven", "emberhorn"]),
    (
        "gullhaven",
        Harbours,
        &["saltwick", "mossgate", "netherquay"],
    ),
    ("netherquay", Harbours, &["gullhaven", "drownchapel"]),
    ("farwharf", Harbours, &["greytooth", "ashvault"]),
    ("emberhorn", Peaks, &["saltwick", "oldspire", "mossgate"]),
    ("windcrown", Peaks, &["oldspire", "greytooth"]),
    ("greytooth", Peaks, &["windcrown", "farwharf", "lonefang"]),
    ("lonefang", Peaks, &["greytooth"]),
    ("mossgate", Ruins, &["gullhaven", "oldspire"]),
    ("oldspire", Ruins, &["emberhorn", "windcrown"]),
    ("drownchapel", Ruins, &["ashvault"]),
    ("ashvault", Ruins, &["netherquay", "farwharf"]),
];

/// What sort of place a round's goal is.
#[roomlog::state]
#[derive(Copy, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Category {
    Harbours,
    Peaks,
    Ruins,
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

/// A route to race.
#[roomlog::state]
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

impl Category {
    pub(super) fn artwork(self) -> &'static str {
        match self {
            Harbours => "route-harbours.svg",
            Peaks => "route-peaks.svg",
            Ruins => "route-ruins.svg",
        }
    }
}

/// The distinct other places that one can go to from a place.
pub fn targets(from: &str) -> BTreeSet<&'static str> {
    let listed = PLACES
        .iter()
        .filter(|(place, ..)| *place == from)
        .flat_map(|(.., targets)| *targets);
    listed.copied().filter(|target| *target != from).collect()
}

/// Every round of every mode, so that the one rule of eligibility holds for all.
pub fn rounds() -> &'static [Round] {
    static ROUNDS: LazyLock<Vec<Round>> = LazyLock::new(publish);
    &ROUNDS
}

fn publish() -> Vec<Round> {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    // Before ranking, or a start with no choice would take the place of one that has.
    for (start, ..) in PLACES
        .iter()
        .filter(|(start, ..)| targets(start).len() >= 2)
    {
        let distances = distances(start);
        for &(goal, category, _) in PLACES {
            let difficulty = match distances.get(goal) {
                None | Some(0 | 1) => continue,
                Some(2) => Difficulty::Easy,
                Some(3) => Difficulty::Normal,
                Some(_) => Difficulty::Hard,
            };
            let round = Round {
                id: format!("{start}-{goal}"),
                category,
                difficulty,
                start: (*start).into(),
                goal: goal.into(),
            };
            kinds.entry((category, difficulty)).or_default().push(round);
        }
    }
    let best = |mut rounds: Vec<Round>| {
        rounds.sort_by_key(|round| std::cmp::Reverse(targets(&round.start).len()));
        rounds.into_iter().take(ROUNDS_OF_A_KIND)
    };
    kinds.into_values().flat_map(best).collect()
}

fn distances(start: &'static str) -> BTreeMap<&'static str, u32> {
    let (mut found, mut frontier) = (BTreeMap::new(), VecDeque::from([(start, 0)]));
    while let Some((place, distance)) = frontier.pop_front() {
        if !found.contains_key(place) {
            found.insert(place, distance);
            frontier.extend(
                targets(place)
                    .into_iter()
                    .map(|target| (target, distance + 1)),
            );
        }
    }
    found
}
