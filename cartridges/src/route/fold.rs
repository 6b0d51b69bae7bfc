//! How each event changes a race.

use roomlog::{Fold, Refusal, Snapshot};

use super::event::Event;
use super::state::{Race, Racer, Started, no_round, not_racing, racer_entity};

/// A racer may wander for ever, and the state may not grow with them.
const LONGEST_TRAIL: usize = 64;

impl Fold for Race {
    const NAME: &str = "route";
    type Event = Event;

    fn apply(&mut self, event: Event) -> Result<(), Refusal> {
        match event {
            Event::Joined { player } => {
                let entity = racer_entity(&player);
                self.racers.get_or_insert_with(&entity, Racer::default);
                if self.heat.get().host.is_none() {
                    self.heat.get_mut().host = Some(player);
                }
            }
            Event::RoundStarted {
                mode,
                round,
                started_at,
            } => {
                let heat = self.heat.get_mut();
                heat.departed.clear();
                heat.started = Some(Started {
                    mode,
                    round,
                    micros: started_at.micros(),
                });
            }
            Event::Entered { player, .. } => {
                let started = self.started().ok_or_else(no_round)?;
                let trail = vec![started.round.start.clone()];
                let racer = self.racer_mut(&player)?;
                *racer = Racer {
                    trail,
                    away: racer.away,
                    ..Racer::default()
                };
            }
            Event::Went { player, to } => {
                let racer = self.racer_mut(&player)?;
                racer.moves = racer.moves.saturating_add(1);
                racer.trail.push(to);

                let excess = racer.trail.len().saturating_sub(LONGEST_TRAIL);
                racer.trail.drain(..excess);
            }
            Event::Finished { player, after_ms } => {
                let racer = self.racer_mut(&player)?;
                racer.finished_after_ms = Some(after_ms);
            }
            Event::Opened { listed } => self.heat.get_mut().listed = listed,
            Event::Left { player } => self.remove_racer(&player)?,
            Event::GaveUp { player } => self.racer_mut(&player)?.gave_up = true,
            Event::AwaySet { player, away } => self.racer_mut(&player)?.away = away,
        }
        Ok(())
    }
}

impl Snapshot for Race {
    const SCHEMA_VERSION: u32 = 2;
    const FIXTURES: &[&str] = &[
        include_str!("fixture.jsonl"),
        include_str!("lobby_fixture.jsonl"),
    ];
}

impl Race {
    fn remove_racer(&mut self, player: &str) -> Result<(), Refusal> {
        let racer = self.racer_mut(player)?.clone();
        if !racer.trail.is_empty() {
            let departed = &mut self.heat.get_mut().departed;
            departed.insert(player.into(), racer.finished_after_ms);
        }
        self.racers.remove(&racer_entity(player));

        if self.heat.get().host.as_deref() == Some(player) {
            // Someone who is present, or failing that, anyone.
            let next = self.present().chain(self.players()).next();
            self.heat.get_mut().host = next.map(String::from);
        }
        Ok(())
    }

    fn racer_mut(&mut self, player: &str) -> Result<&mut Racer, Refusal> {
        let entity = racer_entity(player);
        self.racers.get_mut(&entity).ok_or_else(not_racing)
    }
}
