//! The bounds on commands. The fold has none of them, so that imported history need not keep to
//! them.

use std::fmt::Display;
use std::ops::RangeInclusive;

use roomlog::Refusal;
use roomlog::store::check_name;

use crate::tabletop::dice::Dice;
use crate::tabletop::sight;

/// Names, items, titles and purposes are in every view.
const LABEL_CHARACTERS: RangeInclusive<usize> = 1..=64;
/// An id must fit in a timer's name.
const ID_BYTES: RangeInclusive<usize> = 1..=64;
/// Those who have ever joined. Every view lists them.
pub const MOST_SEATS: usize = 200;
/// A long paragraph. Every view holds the latest fifty.
pub const CHAT_CHARACTERS: RangeInclusive<usize> = 1..=2000;
/// Each face is stored and shown.
const DICE: RangeInclusive<u32> = 1..=100;
/// With the bounds on dice and bonuses, this keeps a total far from overflow.
const SIDES: RangeInclusive<u32> = 1..=1000;
const BONUS: RangeInclusive<i32> = -1000..=1000;
/// Beyond any game's, so more is a slip of the keyboard.
pub const HIT_POINTS: RangeInclusive<u32> = 1..=1_000_000;
pub const ARMOUR: RangeInclusive<u32> = 0..=1000;
pub const ITEMS_GIVEN: RangeInclusive<u32> = 1..=1_000_000;
/// Looting stores two events for each kind, in one commit.
pub const MOST_ITEM_KINDS: usize = 100;
/// Each fighter's initiative is an event of one commit.
pub const FIGHTERS: RangeInclusive<usize> = 1..=100;
/// A pending timer keeps the room awake.
pub const CONDITION_SECONDS: RangeInclusive<u32> = 1..=3600;
/// Without a low ceiling a player could kill anything outright, or search for its hit points.
pub const PLAYER_FINISH_HP: RangeInclusive<u32> = 1..=10;
/// About a screen of map.
pub const BLAST_RADIUS: RangeInclusive<u16> = 0..=20;
/// Each victim is up to two events of one commit.
pub const MOST_BLAST_VICTIMS: usize = 1000;
/// Each light's reach is traced at every change.
pub const LIGHTS: RangeInclusive<usize> = 0..=100;
pub const REACH: RangeInclusive<u16> = 0..=sight::RANGE;
/// A few pages. Every GM's view holds them all.
pub const NOTE_CHARACTERS: RangeInclusive<usize> = 0..=10_000;

pub fn check_range<T: PartialOrd + Display>(
    what: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), Refusal> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(Refusal::invalid(format_args!(
        "{what} must be from {} to {}, not {value}",
        range.start(),
        range.end()
    )))
}

pub fn check_label(what: &str, text: &str) -> Result<(), Refusal> {
    let characters = format!("the characters in the {what}");
    check_range(&characters, text.chars().count(), LABEL_CHARACTERS)?;
    check_name(what, text)
}

pub fn check_creature_id(id: &str) -> Result<(), Refusal> {
    // The turn order, the log and players are entities too, and names are shared by the whole room.
    if id.starts_with(['#', '@']) {
        return Err(Refusal::invalid("a creature's id cannot start with # or @"));
    }
    check_range("the bytes in the creature's id", id.len(), ID_BYTES)?;
    check_name("creature's id", id)
}

pub fn check_dice(dice: Dice) -> Result<(), Refusal> {
    check_range("the number of dice", dice.count, DICE)?;
    check_range("a die's sides", dice.sides, SIDES)?;
    check_range("a bonus", dice.bonus, BONUS)
}
