//! The state. A room holds one race at a time.
#![expect(missing_docs, reason = "fields are named for what they hold")]

use std::collections::BTreeMap;

use roomlog::{Entities, Named, Refusal, Singleton, Time, Viewer};

use super::graph::targets;
use super::round::Round;

const RACER_PREFIX: &str = "@";

/// With the frame's server time, its view is all that a client needs to pick up the introduction at
/// any point.
#[roomlog::state]
#[derive(Default)]
#[computed(mode = |race, _| race.started().map(|started| started.mode), of(heat))]
#[computed(round = |race, _| race.started().map(|started| &started.round), of(heat))]
#[computed(artwork = |race, _| race.started().map(Started::artwork), of(heat))]
#[computed(started_at = |race, _| race.started().map(Started::time), of(heat))]
#[computed(departed = |race, _| &race.heat.get().departed, of(heat))]
#[computed(lead = |race, _| race.lead(), of(heat, racers))]
#[computed(targets = Race::targets_of, of(racers))]
#[computed(trail = Race::trail_of, of(racers))]
#[computed(crossings = Race::crossings_of, of(racers))]
pub struct Race {
    pub(super) heat: Singleton<Heat>,
    /// Each player's standing.
    #[visible(everyone, prefix = RACER_PREFIX)]
    pub(super) racers: Entities<Racer>,
}

/// What all the racers share.
#[roomlog::state]
#[derive(Default)]
pub(super) struct Heat {
    /// The first to join, or whoever they left the lobby to.
    pub host: Option<String>,
    pub started: Option<Started>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub listed: bool,
    /// Those who have left since they entered this round, and their times if they finished it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub departed: BTreeMap<String, Option<u64>>,
}

impl Named for Heat {
    const NAME: &str = "#heat";
}

/// The latest round to have been started.
#[roomlog::state]
pub(super) struct Started {
    pub mode: Mode,
    pub round: Round,
    /// When its countdown ends, in microseconds since the Unix epoch.
    pub micros: i64,
}

impl Started {
    pub fn time(&self) -> Time {
        Time::from_micros(self.micros)
    }

    /// The name of the category's picture, under `/assets/`.
    fn artwork(&self) -> &str {
        self.round.category.artwork()
    }
}

#[roomlog::state]
#[derive(Copy, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Solo,
    Lobby,
    /// Solo, on the round that everyone gets on this day in UTC.
    Daily,
}

#[roomlog::state(public, reader)]
#[derive(Default)]
#[computed(waiting = |_, _| true, of(trail), when = |racer, _| racer.trail.is_empty())]
pub(super) struct Racer {
    /// Their latest places, ending where they are. Empty before a round starts. A view has only the
    /// last, and only their own view and a GM's.
    #[visible(owner, gm, name = "place", as = |trail, _| trail.last(), else = |_| ())]
    pub trail: Vec<String>,
    pub moves: u32,
    /// From the shared start to their arrival.
    pub finished_after_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gave_up: bool,
    /// Whether they have had no connection for a while. Nobody waits for them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub away: bool,
}

impl RacerReader<'_> {
    pub fn is_racing(self) -> bool {
        self.finished_after_ms().is_none() && !self.gave_up() && !self.trail().is_empty()
    }
}

impl Race {
    pub(super) fn started(&self) -> Option<&Started> {
        self.heat.get().started.as_ref()
    }

    /// Who is to start the next round: the host, or while they are away, someone who is not.
    pub(super) fn lead(&self) -> Option<&str> {
        let host = self.heat.get().host.as_deref();
        if self.present().any(|player| Some(player) == host) {
            return host;
        }
        self.present().next().or(host)
    }

    /// Each racer, by their actor.
    pub(super) fn standings(&self) -> impl Iterator<Item = (&str, RacerReader<'_>)> {
        let entities = self.racers.scan();
        entities.map(|(entity, racer)| (&entity[RACER_PREFIX.len()..], racer))
    }

    pub(super) fn present(&self) -> impl Iterator<Item = &str> {
        let present = self.standings().filter(|(_, racer)| !racer.away());
        present.map(|(player, _)| player)
    }

    pub(super) fn has_joined(&self, player: &str) -> bool {
        self.racers.contains(&racer_entity(player))
    }

    fn racer(&self, player: &str) -> Option<&Racer> {
        self.racers.get(&racer_entity(player))
    }

    pub(super) fn players(&self) -> impl Iterator<Item = &str> {
        self.standings().map(|(player, _)| player)
    }

    /// Where a player is, if they are in a round and still racing it.
    pub(super) fn racing_at(&self, player: &str) -> Option<&str> {
        let racer = self.racers.read(&racer_entity(player))?;
        if !racer.is_racing() {
            return None;
        }
        racer.trail().last().map(String::as_str)
    }

    /// Where the viewer can go next.
    fn targets_of(&self, viewer: &Viewer) -> Vec<&'static str> {
        let place = self.racing_at(&viewer.actor);
        place.into_iter().flat_map(targets).collect()
    }

    /// The viewer's latest places, in order.
    fn trail_of(&self, viewer: &Viewer) -> &[String] {
        match self.racer(&viewer.actor) {
            Some(racer) => &racer.trail,
            None => &[],
        }
    }

    /// Where one can go from each of those.
    fn crossings_of(&self, viewer: &Viewer) -> BTreeMap<&str, Vec<&'static str>> {
        let places = self.trail_of(viewer).iter();
        places
            .map(|place| (place.as_str(), targets(place).into_iter().collect()))
            .collect()
    }
}

pub(super) fn racer_entity(player: &str) -> String {
    format!("{RACER_PREFIX}{player}")
}

pub(super) fn no_round() -> Refusal {
    Refusal::new("NoRound", "no round has started")
}

pub(super) fn not_racing() -> Refusal {
    Refusal::new("NotRacing", "that player has not joined, or has finished")
}
