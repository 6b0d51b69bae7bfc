//! Starting and ending fights, and passing the turn on.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use roomlog::Refusal;

use super::decision::Decision;
use super::limits::{self, check_range};
use crate::tabletop::creature::CreatureReader;
use crate::tabletop::dice::Dice;
use crate::tabletop::event::Event;
use crate::tabletop::refusals::no_fight;
use crate::tabletop::state::Tabletop;

pub fn start_fight(decision: &mut Decision, creatures: Vec<String>) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    check_range("the number of fighters", creatures.len(), limits::FIGHTERS)?;

    let distinct: BTreeSet<&String> = creatures.iter().collect();
    if distinct.len() < creatures.len() {
        return Err(Refusal::invalid("a fight has each creature once"));
    }
    if decision.state.turns.get().active().is_some() {
        return Err(Refusal::new(
            "FightUnderWay",
            "end this fight before starting another",
        ));
    }

    let mut initiatives = Vec::new();
    for id in creatures {
        let initiative = roll_initiative(decision, &id)?;
        initiatives.push((initiative, id));
    }
    // The sort is stable, so ties go as listed.
    initiatives.sort_by_key(|(initiative, _)| Reverse(*initiative));

    let order = initiatives.into_iter().map(|(_, id)| id).collect();
    decision.emit(Event::FightStarted { order });
    Ok(())
}

fn roll_initiative(decision: &mut Decision, id: &str) -> Result<u32, Refusal> {
    let fighter = decision.living_creature(id)?;

    // Everyone reads the log, so the roll of a monster that someone might not see stays out of it.
    if might_be_unseen(decision.state, fighter) {
        return Ok(decision.context.roll(20));
    }
    decision.roll(&format!("initiative of {id}"), Dice::d20(0))
}

fn might_be_unseen(state: &Tabletop, creature: CreatureReader) -> bool {
    if creature.is_in_party() {
        return false;
    }
    *creature.hidden() || state.map.get().is_drawn()
}

pub fn end_fight(decision: &mut Decision) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    // A fight whose fighters have all died has no active creature, but still has its round.
    if decision.state.turns.get().round == 0 {
        return Err(no_fight());
    }

    decision.emit(Event::FightEnded);
    Ok(())
}

pub fn end_turn(decision: &mut Decision) -> Result<(), Refusal> {
    let turn = decision.known_turn().ok_or_else(no_fight)?;

    let caller = decision.caller();
    if !caller.is_gm() {
        let creature = decision.state.read_creature(turn.creature)?;
        if !creature.is_played_by(&caller.actor) {
            return Err(Refusal::new(
                "NotYourTurn",
                "you do not play the creature whose turn it is",
            ));
        }
    }

    for _ in 0..=turn.passed_over {
        decision.emit(Event::TurnEnded);
    }
    Ok(())
}
