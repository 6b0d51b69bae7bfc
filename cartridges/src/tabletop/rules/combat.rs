//! Attacks, damage and healing.

use roomlog::Refusal;

use super::decision::Decision;
use super::limits::check_dice;
use crate::tabletop::dice::Dice;
use crate::tabletop::event::{DamageKind, Event};

pub fn attack(
    decision: &mut Decision,
    by: &str,
    target: &str,
    bonus: i32,
    damage: Dice,
) -> Result<(), Refusal> {
    decision.acting_creature(by)?;
    // Checked only on a hit, bad dice would be a free way to test the target's armour.
    check_dice(damage)?;
    let victim = decision.living_creature(target)?;
    // Read only on a hit, they would make an intent stale or not by the target's armour.
    let hp = *victim.hp();

    let attack_roll = decision.roll("attack", Dice::d20(bonus))?;
    if attack_roll >= *victim.armour() {
        let amount = decision.roll("damage", damage)?;
        deal_damage(decision, by, target, hp, amount, DamageKind::Weapon);
    }
    Ok(())
}

pub fn heal(
    decision: &mut Decision,
    by: Option<&str>,
    target: String,
    dice: Dice,
) -> Result<(), Refusal> {
    decision.check_may_act(by)?;
    decision.living_creature(&target)?;

    let amount = decision.roll("healing", dice)?;
    decision.emit(Event::Healed { target, amount });
    Ok(())
}

/// The target has `hp` left, and dies if this takes them all.
pub fn deal_damage(
    decision: &mut Decision,
    by: &str,
    target: &str,
    hp: u32,
    amount: u32,
    kind: DamageKind,
) {
    decision.emit(Event::Damaged {
        target: target.into(),
        amount,
        kind,
        by: Some(by.into()),
    });
    if amount >= hp {
        decision.emit(Event::Died {
            creature: target.into(),
            by: Some(by.into()),
        });
    }
}
