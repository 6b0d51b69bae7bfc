//! What a campaign is made of. Any change here changes the campaign that a seed gives.

use crate::tabletop::creature::Condition;
use crate::tabletop::dice::Dice;
use crate::tabletop::event::DamageKind;

pub const GM: &str = "gm";
pub const PARTY_SIZE: usize = 4;

/// Squares along a side of the courtyard, where all the play is.
pub const COURTYARD_SIDE: u16 = 24;

/// The most squares that one move covers, along each axis.
pub const SPEED: u16 = 6;

pub const ATTACK_DICE: Dice = Dice::d20(5);
pub const CHECK_DICE: Dice = Dice::d20(3);
pub const DAMAGE_DICE: Dice = Dice::new(2, 6, 1);
pub const POTION_DICE: Dice = Dice::new(2, 4, 2);
pub const REST_DICE: Dice = Dice::new(3, 8, 4);

/// A kind of creature.
#[derive(Clone, Copy)]
pub struct Template {
    pub name: &'static str,
    pub max_hp: u32,
    pub armour: u32,
}

pub const CLASSES: &[Template] = &[
    Template {
        name: "Fighter",
        max_hp: 44,
        armour: 17,
    },
    Template {
        name: "Rogue",
        max_hp: 32,
        armour: 14,
    },
    Template {
        name: "Cleric",
        max_hp: 36,
        armour: 16,
    },
    Template {
        name: "Wizard",
        max_hp: 24,
        armour: 12,
    },
];

pub const MONSTERS: &[Template] = &[
    Template {
        name: "Goblin",
        max_hp: 7,
        armour: 13,
    },
    Template {
        name: "Wolf",
        max_hp: 11,
        armour: 12,
    },
    Template {
        name: "Skeleton",
        max_hp: 13,
        armour: 13,
    },
    Template {
        name: "Ogre",
        max_hp: 40,
        armour: 11,
    },
];

/// `Weapon` is listed twice, to be twice as likely.
pub const DAMAGE_KINDS: &[DamageKind] = &[
    DamageKind::Weapon,
    DamageKind::Weapon,
    DamageKind::Fire,
    DamageKind::Poison,
];

pub const LOOT: &[&str] = &["gold", "torch", "ration", "arrow", "potion", "rope"];

pub const CHECKS: &[&str] = &["perception", "stealth", "athletics", "insight", "lore"];

pub const CONDITIONS: &[Condition] = &[
    Condition::Frightened,
    Condition::Poisoned,
    Condition::Prone,
    Condition::Stunned,
];

pub const TALK: &[&str] = &[
    "I check the door for traps before anyone touches it.",
    "Does anyone still have rope?",
    "The corridor slopes down, and the air smells of wet stone.",
    "I would like it noted that this was not my idea.",
    "Something scrapes along the wall behind you.",
    "Can we rest here, or is that asking for it?",
];
