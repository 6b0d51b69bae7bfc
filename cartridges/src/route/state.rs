//! The state. A room holds one race at a time.
#![expect(missing_docs, reason = "fields are named for what they hold")]

use roomlog::{Entities, Named, Refusal, Singleton, Time};

use super::round::Round;

const RACER_PREFIX: &str = "@";

#[roomlog::state]
#[derive(Default)]
pub struct Race {
    pub(super) heat: Singleton<Heat>,
    /// Under `@` and the actor.
    pub(super) racers: Entities<Racer>,
}

/// What all the racers share.
#[roomlog::state]
#[derive(Default)]
pub(super) struct Heat {
    /// The first to join, who may start a lobby's round.
    pub host: Option<String>,
    pub started: Option<Started>,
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

#[roomlog::state]
#[derive(Default)]
pub(super) struct Racer {
    /// Their latest places, ending where they are. Empty before a round starts.
    pub trail: Vec<String>,
    pub moves: u32,
    pub finished_after_ms: Option<u64>,
}

impl Racer {
    pub fn has_finished(&self) -> bool {
        self.finished_after_ms.is_some()
    }
}

impl Race {
    pub(super) fn started(&self) -> Option<&Started> {
        self.heat.get().started.as_ref()
    }

    /// Whether a round has started, and nobody has finished it.
    pub(super) fn is_running(&self) -> bool {
        if self.started().is_none() {
            return false;
        }
        self.racers.iter().all(|(_, racer)| !racer.has_finished())
    }

    pub(super) fn racer(&self, player: &str) -> Option<&Racer> {
        self.racers.get(&racer_entity(player))
    }

    /// Each player and their racer. This reads them all.
    pub(super) fn racers_by_player(&self) -> impl Iterator<Item = (&str, &Racer)> {
        self.racers
            .iter()
            .map(|(entity, racer)| (&entity[RACER_PREFIX.len()..], racer))
    }

    /// Where a player is, if they are in a round and have not finished it.
    pub(super) fn racing_at(&self, player: &str) -> Option<&str> {
        let racer = self.racer(player)?;
        if racer.has_finished() {
            return None;
        }
        racer.trail.last().map(String::as_str)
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
