//! Effect batches: decided now, and applied at the next tick unless something that they read has
//! changed.

use std::time::Duration;

use roomlog::Refusal;

use super::combat::deal_damage;
use super::decision::Decision;
use super::limits::{self, MOST_BLAST_VICTIMS, MOST_ITEM_KINDS, check_range};
use crate::tabletop::creature::CreatureReader;
use crate::tabletop::dice::Dice;
use crate::tabletop::event::{Event, Outcome};
use crate::tabletop::map::Cell;
use crate::tabletop::story::DeedKind;

pub fn finish(
    decision: &mut Decision,
    by: &str,
    target: &str,
    at_most_hp: u32,
) -> Result<(), Refusal> {
    let finisher = decision.acting_creature(by)?;

    let allowed = if decision.caller().is_gm() {
        limits::HIT_POINTS
    } else {
        limits::PLAYER_FINISH_HP
    };
    check_range("at_most_hp", at_most_hp, allowed)?;
    if by == target {
        return Err(Refusal::invalid("a creature cannot finish itself"));
    }

    let victim = decision.living_creature(target)?;
    if *victim.hp() <= at_most_hp {
        let outcome = Outcome {
            target: target.into(),
            amount: None,
            dies: true,
        };
        decision.emit(Event::Told {
            kind: DeedKind::Finish,
            by: Some(by.into()),
            outcomes: vec![outcome],
        });
        decision.emit(Event::Died {
            creature: target.into(),
            by: Some(by.into()),
        });
        for (item, count) in loot(finisher, victim) {
            decision.emit(Event::ItemLost {
                creature: target.into(),
                item: item.into(),
                count,
            });
            decision.emit(Event::ItemGained {
                creature: by.into(),
                item: item.into(),
                count,
            });
        }
    }

    decision.context.defer(Duration::ZERO);
    Ok(())
}

/// Each item that the looter takes, and how many. What does not fit stays on the body: a refusal
/// would say what the victim carries.
fn loot<'a>(looter: CreatureReader, victim: CreatureReader<'a>) -> Vec<(&'a str, u32)> {
    let mut kinds_held = looter.inventory().len();

    let mut taken = Vec::new();
    for (item, &carried) in victim.inventory() {
        let count = match looter.inventory_at(item) {
            Some(held) => carried.min(u32::MAX - held),
            None if kinds_held < MOST_ITEM_KINDS => {
                kinds_held += 1;
                carried
            }
            None => 0,
        };
        if count > 0 {
            taken.push((item.as_str(), count));
        }
    }
    taken
}

pub fn blast(
    decision: &mut Decision,
    by: &str,
    centre: Cell,
    radius: u16,
    damage: Dice,
) -> Result<(), Refusal> {
    decision.acting_creature(by)?;
    check_range("radius", radius, limits::BLAST_RADIUS)?;

    // The scan makes every creature's square a premise, since any of them could step into the area.
    let mut victims = Vec::new();
    for (id, creature) in decision.state.creatures.scan() {
        let is_caught = centre.steps_to(*creature.cell()) <= radius;
        // Killing an unseen one could put out its torch, and so find it.
        if is_caught && decision.can_see(creature) && !creature.dead() {
            victims.push((id, *creature.hp()));
        }
    }
    if victims.len() > MOST_BLAST_VICTIMS {
        return Err(Refusal::new(
            "TooManyTargets",
            format_args!("a blast can catch at most {MOST_BLAST_VICTIMS} creatures"),
        ));
    }

    let amount = decision.roll("blast", damage)?;
    deal_damage(decision, DeedKind::Blast, by, &victims, amount);

    decision.context.defer(Duration::ZERO);
    Ok(())
}
