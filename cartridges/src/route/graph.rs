//! The places, and the crossings between them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// The graph's name. Change it with the graph, and every player's history starts afresh.
pub const GRAPH: &str = "isles-1";

pub(super) struct Place {
    pub name: &'static str,
    pub category: Category,
    /// Where one can go from it. A crossing need not lead back.
    crossings: &'static [&'static str],
}

pub(super) const PLACES: &[Place] = &[
    Place {
        name: "saltwick",
        category: Category::Harbours,
        crossings: &["gullhaven", "emberhorn"],
    },
    Place {
        name: "gullhaven",
        category: Category::Harbours,
        crossings: &["saltwick", "mossgate", "netherquay"],
    },
    Place {
        name: "netherquay",
        category: Category::Harbours,
        crossings: &["gullhaven", "drownchapel"],
    },
    Place {
        name: "farwharf",
        category: Category::Harbours,
        crossings: &["greytooth", "ashvault"],
    },
    Place {
        name: "emberhorn",
        category: Category::Peaks,
        crossings: &["saltwick", "oldspire", "mossgate"],
    },
    Place {
        name: "windcrown",
        category: Category::Peaks,
        crossings: &["oldspire", "greytooth"],
    },
    Place {
        name: "greytooth",
        category: Category::Peaks,
        crossings: &["windcrown", "farwharf", "lonefang"],
    },
    Place {
        name: "lonefang",
        category: Category::Peaks,
        crossings: &["greytooth"],
    },
    Place {
        name: "mossgate",
        category: Category::Ruins,
        crossings: &["gullhaven", "oldspire"],
    },
    Place {
        name: "oldspire",
        category: Category::Ruins,
        crossings: &["emberhorn", "windcrown"],
    },
    Place {
        name: "drownchapel",
        category: Category::Ruins,
        crossings: &["ashvault"],
    },
    Place {
        name: "ashvault",
        category: Category::Ruins,
        crossings: &["netherquay", "farwharf"],
    },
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

impl Category {
    pub(super) fn artwork(self) -> &'static str {
        match self {
            Self::Harbours => "route-harbours.svg",
            Self::Peaks => "route-peaks.svg",
            Self::Ruins => "route-ruins.svg",
        }
    }
}

/// The distinct other places that one can go to from a place.
pub fn targets(from: &str) -> BTreeSet<&'static str> {
    let Some(place) = PLACES.iter().find(|place| place.name == from) else {
        return BTreeSet::new();
    };
    place
        .crossings
        .iter()
        .copied()
        .filter(|target| *target != from)
        .collect()
}

/// The fewest crossings to each place that can be reached from `start`.
pub(super) fn distances(start: &'static str) -> BTreeMap<&'static str, u32> {
    let mut distances = BTreeMap::new();
    let mut frontier = VecDeque::from([(start, 0)]);

    while let Some((place, distance)) = frontier.pop_front() {
        if distances.contains_key(place) {
            continue;
        }
        distances.insert(place, distance);
        for target in targets(place) {
            frontier.push_back((target, distance + 1));
        }
    }
    distances
}
