//! Effect batches: decided now, and applied at the next tick unless something that they read has changed.

use std::time::Duration;

use roomlog::Refusal;

use super::{Decision, limits};
use crate::tabletop::{Cell, Creature, DamageKind, Dice, Event};

impl Decision<'_, '_> {
    pub fn finish(&mut self, by: &str, target: &str, at_most_hp: u32) -> Result<(), Refusal> {
        let finisher = self.acting(by)?;
        let allowed = if self.context.caller().is_gm() {
            limits::HIT_POINTS
        } else {
            limits::PLAYER_FINISH_HP
        };
        limits::within("at_most_hp", at_most_hp, allowed)?;
        if by == target {
            return Err(Refusal::invalid("a creature cannot finish itself"));
        }
        let victim = self.living(target)?;
        if victim.hp <= at_most_hp {
            self.events.push(Event::Died {
                creature: target.into(),
                by: Some(by.into()),
            });
            self.loot((by, finisher), (target, victim));
        }
        self.context.defer(Duration::ZERO);
        Ok(())
    }

    /// What does not fit stays on the body: a refusal would say what the victim carries.
    fn loot(&mut self, (by, looter): (&str, &Creature), (target, victim): (&str, &Creature)) {
        let mut kinds = looter.inventory.len();
        for (item, carried) in &victim.inventory {
            let count = match looter.inventory.get(item) {
                Some(held) => (u32::MAX - held).min(*carried),
                None if kinds < limits::MOST_ITEM_KINDS => {
                    kinds += 1;
                    *carried
                }
                None => 0,
            };
            if count > 0 {
                self.events.push(Event::ItemLost {
                    creature: target.into(),
                    item: item.clone(),
                    count,
                });
                self.events.push(Event::ItemGained {
                    creature: by.into(),
                    item: item.clone(),
                    count,
                });
            }
        }
    }

    pub fn blast(
        &mut self,
        by: &str,
        centre: Cell,
        radius: u16,
        damage: Dice,
    ) -> Result<(), Refusal> {
        self.acting(by)?;
        limits::within("radius", radius, limits::BLAST_RADIUS)?;
        let inside =
            |cell: Cell| cell.x.abs_diff(centre.x).max(cell.y.abs_diff(centre.y)) <= radius;
        // The scan makes every creature a premise, since any of them could step into the area.
        let caught = self
            .table
            .creatures
            .iter()
            .filter(|(_, creature)| !creature.dead && inside(creature.cell));
        // The answer's `at` counts the victims, so hurting an unseen one would find it.
        let victims: Vec<_> = caught
            .filter(|(_, creature)| self.perceives(creature))
            .collect();
        if victims.len() > limits::MOST_BLAST_VICTIMS {
            let most = limits::MOST_BLAST_VICTIMS;
            return Err(Refusal::new(
                "TooManyTargets",
                format_args!("a blast can catch at most {most} creatures"),
            ));
        }
        let amount = self.roll("blast", damage)?;
        for victim in victims {
            self.hurt(by, victim, amount, DamageKind::Fire);
        }
        self.context.defer(Duration::ZERO);
        Ok(())
    }
}
