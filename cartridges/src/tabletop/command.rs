//! The commands.
#![expect(
    missing_docs,
    reason = "fields are named for what they hold, and creatures are named by id"
)]

use std::collections::BTreeSet;

use roomlog::Sensitive;

use super::creature::{Condition, Side};
use super::dice::Dice;
use super::map::{Cell, Map};

/// What can be asked of a table. `by` is the creature that acts; where it is optional, only a GM may leave it out.
#[roomlog::data]
pub enum Command {
    /// Puts a creature on the table, unhurt. For a GM.
    AddCreature {
        creature: String,
        name: String,
        side: Side,
        player: Option<String>,
        max_hp: u32,
        armour: u32,
        cell: Cell,
        #[serde(default)]
        hidden: bool,
    },
    /// Says who plays a creature; with nobody, the GM does. For a GM.
    SetPlayer {
        creature: String,
        player: Option<String>,
    },
    /// Replaces the map. Creatures that it has no square for come to its edge. For a GM.
    DrawMap { map: Map },
    /// Builds or clears one square of wall, as when a door opens. For a GM.
    SetWall { cell: Cell, wall: bool },
    /// Builds or clears many squares at once, and any doors on them. For a GM.
    SetWalls { cells: BTreeSet<Cell>, wall: bool },
    /// Puts a closed door on a square. For a GM.
    AddDoor { cell: Cell },
    /// Opens or closes a door. A player's creature must stand next to it.
    OpenDoor {
        by: Option<String>,
        cell: Cell,
        open: bool,
    },
    /// Puts a light on a square, or with a `radius` of 0 takes it away. For a GM.
    SetLight { cell: Cell, radius: u16 },
    /// Lights every square, or leaves that to lights and torches. For a GM.
    SetDaylight { daylight: bool },
    /// Sets how far a creature sees in the dark, and how far its torch shines. For a GM.
    SetSenses {
        creature: String,
        darkvision: u16,
        torch: u16,
    },
    /// Hides a monster from the players, or reveals it. For a GM.
    SetHidden { creature: String, hidden: bool },
    /// Writes a note that only GMs read. An empty `text` removes it. For a GM.
    SetNote { title: String, text: String },
    /// The same, but it overwrites nothing unseen. `was` is the note as the editor opened it, whatever its title is now. For a GM.
    SaveNote {
        title: String,
        text: String,
        was: Option<Note>,
    },
    /// Takes a creature off the table. For a GM.
    RemoveCreature { creature: String },
    /// Adds to a creature's inventory. For a GM.
    GiveItem {
        creature: String,
        item: String,
        count: u32,
    },
    /// Rolls a d20 for each creature; the highest goes first, and ties go as listed. For a GM.
    StartFight { creatures: Vec<String> },
    /// Ends the fight. For a GM.
    EndFight,
    /// Passes the turn on.
    EndTurn,
    /// Moves a creature.
    Move { creature: String, to: Cell },
    /// Deals `damage` if a d20 and `bonus` reach the target's armour. At no hit points the target dies.
    Attack {
        by: String,
        target: String,
        #[serde(default)]
        bonus: i32,
        damage: Dice,
    },
    /// Restores hit points.
    Heal {
        by: Option<String>,
        target: String,
        dice: Dice,
    },
    /// Adds a condition, for `seconds` or until it is removed. Adding it again replaces its expiry.
    AddCondition {
        by: Option<String>,
        target: String,
        condition: Condition,
        seconds: Option<u32>,
    },
    /// Removes a condition.
    RemoveCondition {
        by: Option<String>,
        target: String,
        condition: Condition,
    },
    /// Rolls dice into the log.
    Roll { purpose: String, dice: Dice },
    /// Chat.
    Say { text: Sensitive<String> },
    /// What to call the sender at the table.
    SetName { name: Sensitive<String> },
    /// Names the campaign. It can create a room. For a GM.
    SetTitle { title: String },
    /// Takes a seat at the table, as with an invitation.
    Join { name: Sensitive<String> },
    /// Takes a player's seat and creatures away, and lets them join no more. For a GM.
    Dismiss { player: String },
    /// A macro: if the target has at most `at_most_hp`, it dies and `by` takes its inventory. Otherwise nothing happens.
    Finish {
        by: String,
        target: String,
        at_most_hp: u32,
    },
    /// A macro: one roll of fire damage to everything alive within `radius` squares of `centre`, diagonals included.
    Blast {
        by: String,
        centre: Cell,
        radius: u16,
        damage: Dice,
    },
}

/// One of the GM's notes.
#[roomlog::data]
pub struct Note {
    pub title: String,
    pub text: String,
}
