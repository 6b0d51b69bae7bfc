//! The refusals that both the fold and the rules give.

use roomlog::Refusal;
use roomlog::store::text::excerpt;

pub(super) fn no_such_creature(id: &str) -> Refusal {
    Refusal::new(
        "NoSuchCreature",
        format_args!("there is no creature {}", excerpt(id)),
    )
}

pub(super) fn creature_exists(id: &str) -> Refusal {
    Refusal::new(
        "CreatureExists",
        format_args!("{} is on the table already", excerpt(id)),
    )
}

pub(super) fn dead(id: &str) -> Refusal {
    Refusal::new("Dead", format_args!("{} is dead", excerpt(id)))
}

pub(super) fn no_fight() -> Refusal {
    Refusal::new("NoFight", "there is no fight")
}
