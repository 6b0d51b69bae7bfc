//! What every command needs: who may see and act through which creature, and the events so far.

use roomlog::store::text::excerpt;
use roomlog::{Caller, Context, Refusal};

use super::limits;
use crate::tabletop::creature::CreatureReader;
use crate::tabletop::dice::Dice;
use crate::tabletop::event::Event;
use crate::tabletop::map::Cell;
use crate::tabletop::refusals::{dead, no_such_creature};
use crate::tabletop::state::{KnownTurn, Tabletop};
use crate::upgrade_unfinished;

/// One command being decided. No refusal that a player can get may depend on a monster's numbers,
/// or on a creature that they cannot see.
pub struct Decision<'a, 'host> {
    /// As it was before the command: emitting an event does not change it.
    pub state: &'a Tabletop,
    pub context: &'a mut Context<'host, Tabletop>,
    events: Vec<Event>,
}

impl<'a, 'host> Decision<'a, 'host> {
    pub fn new(state: &'a Tabletop, context: &'a mut Context<'host, Tabletop>) -> Self {
        Self {
            state,
            context,
            events: Vec::new(),
        }
    }

    pub fn caller(&self) -> &Caller {
        self.context.caller()
    }

    pub fn emit(&mut self, event: Event) {
        self.events.push(event);
    }

    pub fn into_events(mut self) -> Result<Vec<Event>, Refusal> {
        if self.context.may_roll_back() {
            self.events.retain(|event| !event.is_optional());
            if self.events.iter().any(Event::needs_upgrade) {
                return Err(upgrade_unfinished());
            }
        }
        Ok(self.events)
    }

    /// Rolls into the log. A total below zero counts as zero.
    pub fn roll(&mut self, purpose: &str, dice: Dice) -> Result<u32, Refusal> {
        limits::check_dice(dice)?;

        let roll = dice.roll(|sides| self.context.roll(sides));
        let amount = roll.amount();
        self.emit(Event::Rolled {
            by: self.caller().actor.to_string(),
            purpose: purpose.into(),
            roll,
        });
        Ok(amount)
    }

    /// The creature, if the caller can see it. To a player, one that they cannot is not there.
    pub fn visible_creature(&self, id: &str) -> Result<CreatureReader<'a>, Refusal> {
        let creature = self.state.read_creature(id)?;
        if !self.can_see(creature) {
            return Err(no_such_creature(id));
        }
        Ok(creature)
    }

    /// The creature, if the caller can see it and it is alive.
    pub fn living_creature(&self, id: &str) -> Result<CreatureReader<'a>, Refusal> {
        let creature = self.visible_creature(id)?;
        if *creature.dead() {
            return Err(dead(id));
        }
        Ok(creature)
    }

    /// The creature, if it is alive and the caller may act through it now.
    pub fn acting_creature(&self, id: &str) -> Result<CreatureReader<'a>, Refusal> {
        let creature = self.controlled_creature(id)?;
        if *creature.dead() {
            return Err(dead(id));
        }
        Ok(creature)
    }

    /// The same, except that a GM may move the dead.
    pub fn controlled_creature(&self, id: &str) -> Result<CreatureReader<'a>, Refusal> {
        let creature = self.visible_creature(id)?;
        let caller = self.caller();
        if caller.is_gm() {
            return Ok(creature);
        }

        if !creature.is_played_by(&caller.actor) {
            return Err(Refusal::new(
                "Forbidden",
                format_args!("you do not play {}", excerpt(id)),
            ));
        }
        if *creature.dead() {
            return Err(dead(id));
        }
        if let Some(turn) = self.known_turn()
            && turn.creature != id
        {
            return Err(Refusal::new(
                "NotYourTurn",
                format_args!("it is not the turn of {}", excerpt(id)),
            ));
        }
        Ok(creature)
    }

    /// A GM needs no creature to act through.
    pub fn check_may_act(&self, by: Option<&str>) -> Result<(), Refusal> {
        if let Some(id) = by {
            self.acting_creature(id)?;
        } else if !self.caller().is_gm() {
            return Err(Refusal::new(
                "Forbidden",
                "a player acts through a creature: name yours in `by`",
            ));
        }
        Ok(())
    }

    pub fn can_see(&self, creature: CreatureReader) -> bool {
        let caller = self.caller();
        let sees = |cell: Cell| self.context.sees(cell.into());
        caller.is_gm() || creature.is_played_by(&caller.actor) || creature.is_in_sight(sees)
    }

    /// The turn that the caller's view shows; none if it shows no fight.
    pub fn known_turn(&self) -> Option<KnownTurn<'a>> {
        let is_known = |creature: CreatureReader| creature.is_in_party() || self.can_see(creature);
        let turns = self.state.turns.get();
        turns.first_known(|id| self.state.creatures.read(id).is_some_and(is_known))
    }
}
