//! A seeded generator of plausible play: a party explores, talks, fights, loots and rests.

use rand::RngExt;

use super::content::PARTY_SIZE;
use super::generator::{Generator, Play};
use super::{exploration, fight};
use crate::tabletop::creature::Side;
use crate::tabletop::state::Tabletop;

/// An endless campaign. The same seed gives the same one.
#[derive(Debug)]
pub struct Campaign {
    generator: Generator,
}

impl Campaign {
    /// One that starts at an empty table.
    pub fn new(seed: u64) -> Self {
        Self {
            generator: Generator::new(seed),
        }
    }

    /// The next thing that happens.
    pub fn play(&mut self) -> Play {
        match self.state().turns.get().active() {
            Some(active) => self.play_in_fight(active.to_owned()),
            None => self.play_between_fights(),
        }
    }

    /// The state after all the play so far.
    pub(super) fn state(&self) -> &Tabletop {
        &self.generator.state
    }

    /// Goes on from an earlier state, as after a checkout.
    pub(super) fn restore(&mut self, state: Tabletop) {
        self.generator.state = state;
    }

    fn play_in_fight(&mut self, active: String) -> Play {
        let generator = &mut self.generator;
        let party = generator.living(Side::Character);
        let monsters = generator.living(Side::Monster);

        if party.is_empty() || monsters.is_empty() {
            fight::end(generator, &party)
        } else if generator.creature(&active).hidden {
            fight::spring_ambush(generator, active)
        } else if party.contains(&active) {
            fight::take_turn(generator, &active, &monsters)
        } else {
            fight::take_turn(generator, &active, &party)
        }
    }

    fn play_between_fights(&mut self) -> Play {
        let generator = &mut self.generator;
        let party = generator.living(Side::Character);

        if party.len() < PARTY_SIZE {
            exploration::recruit(generator, &party)
        } else if !generator.state.map.get().is_drawn() {
            exploration::set_scene(generator, &party)
        } else if generator.random.random_ratio(1, 25) {
            fight::start(generator, party)
        } else {
            exploration::explore(generator, &party)
        }
    }
}
