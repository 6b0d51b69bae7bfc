//! The steps that every part of a campaign is built from.

use std::mem;

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use roomlog::store::{PersonalText, Salt};
use roomlog::{Fold, Personal};

use super::content::{CLASSES, COURTYARD_SIDE, GM, MONSTERS, SPEED};
use crate::tabletop::creature::{Creature, Side};
use crate::tabletop::dice::Dice;
use crate::tabletop::event::Event;
use crate::tabletop::map::Cell;
use crate::tabletop::state::Tabletop;

/// What one person did at once: a commit.
#[derive(Clone, Debug)]
pub struct Play {
    /// Who.
    pub actor: String,
    /// What came of it.
    pub events: Vec<Event>,
    /// The texts behind their commitments.
    pub texts: Vec<PersonalText>,
}

/// Makes up events, and folds each at once so that the next one fits.
#[derive(Debug)]
pub struct Generator {
    pub random: ChaCha8Rng,
    pub state: Tabletop,
    /// The number in the last creature's id.
    spawned: u64,
    events: Vec<Event>,
    texts: Vec<PersonalText>,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self {
            random: ChaCha8Rng::seed_from_u64(seed),
            state: Tabletop::default(),
            spawned: 0,
            events: Vec::new(),
            texts: Vec::new(),
        }
    }

    pub fn emit(&mut self, event: Event) {
        self.state
            .apply(event.clone())
            .expect("the generator follows the rules");
        self.events.push(event);
    }

    /// Takes all that has been emitted since the last play.
    pub fn finish_play(&mut self, actor: &str) -> Play {
        Play {
            actor: actor.to_owned(),
            events: mem::take(&mut self.events),
            texts: mem::take(&mut self.texts),
        }
    }

    pub fn personal(&mut self, subject: &str, value: String) -> Personal<String> {
        let salt = Salt(self.random.random());
        let (personal, text) = Personal::seal(subject, &value, salt).expect("text is JSON");
        self.texts.push(text);
        personal
    }

    pub fn creature(&self, id: &str) -> &Creature {
        self.state
            .creature(id)
            .expect("the generator names creatures that exist")
    }

    /// The ids of a side's living creatures.
    pub fn living(&self, side: Side) -> Vec<String> {
        self.state
            .creatures
            .iter()
            .filter(|(_, creature)| creature.side == side && !creature.dead)
            .map(|(id, _)| id.to_owned())
            .collect()
    }

    /// Whoever plays a creature.
    pub fn actor_of(&self, id: &str) -> String {
        let player = self.creature(id).player.as_deref();
        player.unwrap_or(GM).to_owned()
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        let choice = choices.choose(&mut self.random).expect("there is a choice");
        choice.clone()
    }

    pub fn pick_cell(&mut self) -> Cell {
        let x = self.random.random_range(0..COURTYARD_SIDE);
        let y = self.random.random_range(0..COURTYARD_SIDE);
        Cell { x, y }
    }

    /// Adds a character for a player, or with none a monster, and returns its id.
    pub fn spawn(&mut self, player: Option<String>) -> String {
        let side = match player {
            Some(_) => Side::Character,
            None => Side::Monster,
        };
        let template = match side {
            Side::Character => self.pick(CLASSES),
            Side::Monster => self.pick(MONSTERS),
        };
        let cell = self.pick_cell();

        self.spawned += 1;
        let id = format!("{}-{}", template.name.to_lowercase(), self.spawned);
        self.emit(Event::CreatureAdded {
            creature: id.clone(),
            name: template.name.into(),
            side,
            player,
            max_hp: template.max_hp,
            armour: template.armour,
            cell,
        });

        let lies_in_ambush = side == Side::Monster && self.spawned.is_multiple_of(10);
        if lies_in_ambush {
            self.emit(Event::HiddenSet {
                creature: id.clone(),
                hidden: true,
            });
        }
        id
    }

    /// Rolls into the log for a creature.
    pub fn roll(&mut self, id: &str, purpose: &str, dice: Dice) -> u32 {
        let roll = dice.roll(|sides| self.random.random_range(1..=sides));
        let amount = roll.amount();
        self.emit(Event::Rolled {
            by: self.actor_of(id),
            purpose: purpose.into(),
            roll,
        });
        amount
    }

    pub fn walk(&mut self, id: &str, towards: Cell) {
        let from = self.creature(id).cell;
        let to = Cell {
            x: advance(from.x, towards.x),
            y: advance(from.y, towards.y),
        };
        self.emit(Event::Moved {
            creature: id.into(),
            to,
        });
    }
}

/// How far one move gets along an axis, without leaving the courtyard.
fn advance(from: u16, towards: u16) -> u16 {
    let reached = towards.clamp(from.saturating_sub(SPEED), from + SPEED);
    reached.min(COURTYARD_SIDE - 1)
}
