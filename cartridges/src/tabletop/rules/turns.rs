use std::cmp::Reverse;
use std::collections::BTreeSet;

use roomlog::Refusal;

use super::{Decision, limits};
use crate::tabletop::fold::no_fight;
use crate::tabletop::{Dice, Event};

impl<'a> Decision<'a, '_> {
    pub fn start_fight(&mut self, creatures: Vec<String>) -> Result<(), Refusal> {
        self.context.caller().must_be_gm()?;
        limits::within("the number of fighters", creatures.len(), limits::FIGHTERS)?;
        if creatures.iter().collect::<BTreeSet<_>>().len() < creatures.len() {
            return Err(Refusal::invalid("a fight has each creature once"));
        }
        if self.active().is_ok() {
            return Err(Refusal::new(
                "FightUnderWay",
                "end this fight before starting another",
            ));
        }
        let mut initiatives = Vec::new();
        for id in creatures {
            let fighter = self.living(&id)?;
            // Everyone reads the log, so a monster that someone might not see rolls behind the screen.
            let in_the_open =
                fighter.is_in_party() || !(fighter.hidden || self.table.map.get().is_drawn());
            let initiative = if in_the_open {
                self.roll(&format!("initiative of {id}"), Dice::d20(0))?
            } else {
                self.context.roll(20)
            };
            initiatives.push((initiative, id));
        }
        initiatives.sort_by_key(|(initiative, _)| Reverse(*initiative));
        self.events.push(Event::FightStarted {
            order: initiatives.into_iter().map(|(_, id)| id).collect(),
        });
        Ok(())
    }

    pub fn end_fight(&mut self) -> Result<(), Refusal> {
        self.context.caller().must_be_gm()?;
        // A fight whose fighters have all died has no active creature, but still has its round.
        if self.table.turns.get().round == 0 {
            return Err(no_fight());
        }
        self.events.push(Event::FightEnded);
        Ok(())
    }

    pub fn end_turn(&mut self) -> Result<(), Refusal> {
        let (active, caller) = (self.active()?, self.context.caller());
        if !caller.is_gm() && !self.table.creature(active)?.is_played_by(&caller.actor) {
            return Err(Refusal::new(
                "NotYourTurn",
                "you do not play the creature whose turn it is",
            ));
        }
        self.events.push(Event::TurnEnded);
        Ok(())
    }

    fn active(&self) -> Result<&'a str, Refusal> {
        self.table.turns.get().active().ok_or_else(no_fight)
    }
}
