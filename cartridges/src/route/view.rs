//! What one person sees of a race.
#![expect(missing_docs, reason = "fields are named for what they hold")]

use std::collections::BTreeMap;

use roomlog::{Time, Viewer};

use super::graph::targets;
use super::round::Round;
use super::state::{Mode, Race, Started};

/// With the frame's server time, this is all that a client needs to pick up the introduction at any point.
#[roomlog::data]
pub struct View {
    pub mode: Option<Mode>,
    pub round: Option<Round>,
    /// The name of the category's picture, under `/assets/`.
    pub artwork: Option<String>,
    pub started_at: Option<Time>,
    /// Only a GM sees where the others are.
    pub racers: BTreeMap<String, Standing>,
    /// Where the viewer can go next.
    pub targets: Vec<String>,
    /// The viewer's latest places, in order.
    pub trail: Vec<String>,
    /// Where one can go from each of those.
    pub crossings: BTreeMap<String, Vec<String>>,
}

#[roomlog::data]
pub struct Standing {
    /// None before a round starts.
    pub place: Option<String>,
    pub moves: u32,
    /// From the shared start to their arrival.
    pub finished_after_ms: Option<u64>,
}

impl View {
    pub(super) fn of(race: &Race, viewer: &Viewer) -> Self {
        let started = race.started();

        let targets = match race.racing_at(&viewer.actor) {
            Some(place) => crossings_from(place),
            None => Vec::new(),
        };
        let trail = match race.racer(&viewer.actor) {
            Some(racer) => racer.trail.clone(),
            None => Vec::new(),
        };
        let crossings = trail
            .iter()
            .map(|place| (place.clone(), crossings_from(place)))
            .collect();

        Self {
            mode: started.map(|started| started.mode),
            round: started.map(|started| started.round.clone()),
            artwork: started.map(|started| started.round.category.artwork().into()),
            started_at: started.map(Started::time),
            racers: standings(race, viewer),
            targets,
            trail,
            crossings,
        }
    }
}

fn standings(race: &Race, viewer: &Viewer) -> BTreeMap<String, Standing> {
    let mut standings = BTreeMap::new();
    for (player, racer) in race.racers_by_player() {
        let place = if viewer.is_gm() || player == viewer.actor {
            racer.trail.last().cloned()
        } else {
            None
        };
        let standing = Standing {
            place,
            moves: racer.moves,
            finished_after_ms: racer.finished_after_ms,
        };
        standings.insert(player.to_owned(), standing);
    }
    standings
}

fn crossings_from(place: &str) -> Vec<String> {
    targets(place).into_iter().map(String::from).collect()
}
