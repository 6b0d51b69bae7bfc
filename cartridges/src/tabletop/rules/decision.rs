use std::cell::OnceCell;

use roomlog::disclosure::Mask;
use roomlog::store::text::excerpt;
use roomlog::{Context, Refusal};

use super::limits::{self, within};
use crate::tabletop::fold::{dead, no_such_creature};
use crate::tabletop::{Creature, Dice, Event, Roll, Tabletop};

/// One command being decided. No refusal that a player can get may depend on a monster's numbers,
/// or on a creature that they cannot see.
pub struct Decision<'a, 'host> {
    pub table: &'a Tabletop,
    pub context: &'a mut Context<'host, Tabletop>,
    pub events: Vec<Event>,
    /// The squares that the caller sees, worked out only if asked for, since that reads every creature.
    pub visible: OnceCell<Option<Mask>>,
}

impl<'a> Decision<'a, '_> {
    /// The creature, if the caller can see it. To a player, one that they cannot is not there.
    pub fn known(&self, id: &str) -> Result<&'a Creature, Refusal> {
        let creature = self.table.creature(id)?;
        if self.perceives(creature) {
            Ok(creature)
        } else {
            Err(no_such_creature(id))
        }
    }

    pub fn perceives(&self, creature: &Creature) -> bool {
        let caller = self.context.caller();
        let visible = || {
            self.visible
                .get_or_init(|| self.table.party_sight().map(|it| it.visible(&caller.actor)))
        };
        let in_sight = || {
            visible()
                .as_ref()
                .is_none_or(|cells| cells.contains(creature.cell.into()))
        };
        caller.is_gm() || creature.is_played_by(&caller.actor) || !creature.hidden && in_sight()
    }

    /// The creature, if the caller may act through it now.
    pub fn acting(&self, id: &str) -> Result<&'a Creature, Refusal> {
        let (creature, caller) = (self.known(id)?, self.context.caller());
        if caller.is_gm() {
            return Ok(creature);
        }
        if !creature.is_played_by(&caller.actor) {
            return Err(Refusal::new(
                "Forbidden",
                format_args!("you do not play {}", excerpt(id)),
            ));
        }
        self.living(id)?;
        match self.table.turns.get().active() {
            Some(active) if active != id => Err(Refusal::new(
                "NotYourTurn",
                format_args!("it is not the turn of {}", excerpt(id)),
            )),
            _ => Ok(creature),
        }
    }

    /// A GM needs no creature to act through.
    pub fn acting_or_gm(&self, by: Option<&str>) -> Result<(), Refusal> {
        match by {
            Some(id) => self.acting(id).map(drop),
            None if self.context.caller().is_gm() => Ok(()),
            None => Err(Refusal::new(
                "Forbidden",
                "a player acts through a creature: name yours in `by`",
            )),
        }
    }

    pub fn living(&self, id: &str) -> Result<&'a Creature, Refusal> {
        let creature = self.known(id)?;
        if creature.dead {
            Err(dead(id))
        } else {
            Ok(creature)
        }
    }

    /// Rolls into the log. A total below zero counts as zero.
    pub fn roll(&mut self, purpose: &str, dice: Dice) -> Result<u32, Refusal> {
        dice.check()?;
        let faces = (0..dice.count)
            .map(|_| self.context.roll(dice.sides))
            .collect();
        let roll = Roll {
            sides: dice.sides,
            faces,
            bonus: dice.bonus,
        };
        let total = u32::try_from(roll.total()).unwrap_or(0);
        self.events.push(Event::Rolled {
            by: self.context.caller().actor.to_string(),
            purpose: purpose.into(),
            roll,
        });
        Ok(total)
    }
}

impl Dice {
    pub(super) fn d20(bonus: i32) -> Self {
        Self {
            count: 1,
            sides: 20,
            bonus,
        }
    }

    pub(super) fn check(self) -> Result<(), Refusal> {
        within("the number of dice", self.count, limits::DICE)?;
        within("a die's sides", self.sides, limits::SIDES)?;
        within("a bonus", self.bonus, limits::BONUS)
    }
}
