//! Attacks, damage and healing.

use roomlog::Refusal;

use super::decision::Decision;
use super::limits::check_dice;
use crate::tabletop::dice::Dice;
use crate::tabletop::event::{DamageKind, Event, Outcome};
use crate::tabletop::story::DeedKind;

pub fn attack(
    decision: &mut Decision,
    by: &str,
    target: &str,
    bonus: i32,
    damage: Dice,
) -> Result<(), Refusal> {
    decision.acting_creature(by)?;
    // If they were checked only on a hit, bad dice would be a free way to test the target's armour.
    check_dice(damage)?;
    let victim = decision.living_creature(target)?;
    // Read even for a miss, or whether an intent goes stale would depend on the target's armour.
    let hp = *victim.hp();

    let attack_roll = decision.roll("attack", Dice::d20(bonus))?;
    if attack_roll < *victim.armour() {
        tell(decision, DeedKind::Attack, Some(by), target, None);
        return Ok(());
    }

    let amount = decision.roll("damage", damage)?;
    deal_damage(decision, DeedKind::Attack, by, &[(target, hp)], amount);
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
    tell(decision, DeedKind::Heal, by, &target, Some(amount));
    decision.emit(Event::Healed { target, amount });
    Ok(())
}

/// Adds a deed to the story. It has one target, who survives it.
fn tell(
    decision: &mut Decision,
    kind: DeedKind,
    by: Option<&str>,
    target: &str,
    amount: Option<u32>,
) {
    let outcome = Outcome {
        target: target.into(),
        amount,
        dies: false,
    };
    decision.emit(Event::Told {
        kind,
        by: by.map(String::from),
        outcomes: vec![outcome],
    });
}

/// Each target comes with the hit points that it has left, and dies if this takes them all.
pub fn deal_damage(
    decision: &mut Decision,
    deed: DeedKind,
    by: &str,
    targets: &[(&str, u32)],
    amount: u32,
) {
    let outcome = |&(target, hp): &(&str, u32)| Outcome {
        target: target.into(),
        amount: Some(amount),
        dies: amount >= hp,
    };
    let outcomes: Vec<_> = targets.iter().map(outcome).collect();
    if outcomes.is_empty() {
        return;
    }
    decision.emit(Event::Told {
        kind: deed,
        by: Some(by.into()),
        outcomes: outcomes.clone(),
    });

    let kind = match deed {
        DeedKind::Blast => DamageKind::Fire,
        _ => DamageKind::Weapon,
    };
    for Outcome { target, dies, .. } in outcomes {
        decision.emit(Event::Damaged {
            target: target.clone(),
            amount,
            kind,
            by: Some(by.into()),
        });
        if dies {
            decision.emit(Event::Died {
                creature: target,
                by: Some(by.into()),
            });
        }
    }
}
