use roomlog::Refusal;

use super::Decision;
use crate::tabletop::{Creature, DamageKind, Dice, Event};

impl Decision<'_, '_> {
    pub fn attack(
        &mut self,
        by: &str,
        target: &str,
        bonus: i32,
        damage: Dice,
    ) -> Result<(), Refusal> {
        self.acting(by)?;
        // Checked only on a hit, bad dice would be a free way to test the target's armour.
        damage.check()?;
        let victim = self.living(target)?;
        if self.roll("attack", Dice::d20(bonus))? >= victim.armour {
            let amount = self.roll("damage", damage)?;
            self.hurt(by, (target, victim), amount, DamageKind::Weapon);
        }
        Ok(())
    }

    pub fn heal(&mut self, by: Option<&str>, target: String, dice: Dice) -> Result<(), Refusal> {
        self.acting_or_gm(by)?;
        self.living(&target)?;
        let amount = self.roll("healing", dice)?;
        self.events.push(Event::Healed { target, amount });
        Ok(())
    }

    pub fn hurt(
        &mut self,
        by: &str,
        (target, victim): (&str, &Creature),
        amount: u32,
        kind: DamageKind,
    ) {
        self.events.push(Event::Damaged {
            target: target.into(),
            amount,
            kind,
            by: Some(by.into()),
        });
        if amount >= victim.hp {
            self.events.push(Event::Died {
                creature: target.into(),
                by: Some(by.into()),
            });
        }
    }
}
