//! What happens in a fight.

use rand::RngExt;
use rand::seq::SliceRandom;

use super::content::{ATTACK_DICE, CONDITIONS, DAMAGE_DICE, DAMAGE_KINDS, GM, LOOT, POTION_DICE};
use super::generator::{Generator, Play};
use crate::tabletop::creature::Side;
use crate::tabletop::event::Event;
use crate::tabletop::map::Cell;

pub fn start(generator: &mut Generator, party: Vec<String>) -> Play {
    let mut order = party;
    let monsters = generator.random.random_range(2..=5);
    for _ in 0..monsters {
        order.push(generator.spawn(None));
    }
    order.shuffle(&mut generator.random);

    generator.emit(Event::FightStarted { order });
    generator.finish_play(GM)
}

pub fn spring_ambush(generator: &mut Generator, creature: String) -> Play {
    generator.emit(Event::HiddenSet {
        creature,
        hidden: false,
    });
    generator.finish_play(GM)
}

/// A creature shakes off a condition, drinks a potion if it is badly hurt, or else attacks.
pub fn take_turn(generator: &mut Generator, id: &str, enemies: &[String]) -> Play {
    let fighter = generator.creature(id);
    let is_badly_hurt = fighter.hp < fighter.max_hp / 3;

    if let Some(&condition) = fighter.conditions.first() {
        generator.emit(Event::ConditionRemoved {
            creature: id.into(),
            condition,
        });
    } else if is_badly_hurt && fighter.inventory.contains_key("potion") {
        drink_potion(generator, id);
    } else {
        let target = generator.pick(enemies);
        attack(generator, id, target);
    }
    generator.emit(Event::TurnEnded);

    let actor = generator.actor_of(id);
    generator.finish_play(&actor)
}

fn drink_potion(generator: &mut Generator, id: &str) {
    generator.emit(Event::ItemLost {
        creature: id.into(),
        item: "potion".into(),
        count: 1,
    });
    let amount = generator.roll(id, "potion", POTION_DICE);
    generator.emit(Event::Healed {
        target: id.into(),
        amount,
    });
}

fn attack(generator: &mut Generator, id: &str, target: String) {
    let Cell { x, y } = generator.creature(&target).cell;
    let beside_target = Cell { x: x + 1, y };
    generator.walk(id, beside_target);

    let attack_roll = generator.roll(id, "attack", ATTACK_DICE);
    if attack_roll < generator.creature(&target).armour {
        return;
    }

    let amount = generator.roll(id, "damage", DAMAGE_DICE);
    let kind = generator.pick(DAMAGE_KINDS);
    generator.emit(Event::Damaged {
        target: target.clone(),
        amount,
        kind,
        by: Some(id.into()),
    });

    if generator.creature(&target).hp == 0 {
        generator.emit(Event::Died {
            creature: target,
            by: Some(id.into()),
        });
    } else if generator.random.random_ratio(1, 6) {
        let condition = generator.pick(CONDITIONS);
        generator.emit(Event::ConditionAdded {
            creature: target,
            condition,
        });
    }
}

/// Clears away the monsters and the dead, and gives loot to the survivors.
pub fn end(generator: &mut Generator, survivors: &[String]) -> Play {
    generator.emit(Event::FightEnded);

    let gone: Vec<String> = generator
        .state
        .creatures
        .iter()
        .filter(|(_, creature)| creature.dead || creature.side == Side::Monster)
        .map(|(id, _)| id.to_owned())
        .collect();
    for creature in gone {
        generator.emit(Event::CreatureRemoved { creature });
    }

    for id in survivors {
        let item = generator.pick(LOOT);
        let count = generator.random.random_range(1..=3);
        generator.emit(Event::ItemGained {
            creature: id.clone(),
            item: item.into(),
            count,
        });
    }
    generator.finish_play(GM)
}
