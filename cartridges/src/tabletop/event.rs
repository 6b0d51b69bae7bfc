//! The events, at their current versions. `upcast` has the older ones.
#![expect(
    missing_docs,
    reason = "fields are named for what they hold, and creatures are named by id"
)]

use std::collections::BTreeSet;

use roomlog::Personal;

use super::creature::{Condition, Side};
use super::dice::Roll;
use super::map::{Cell, Map};
use super::story::DeedKind;

/// What can happen at a table. Events record outcomes, dice included, so the fold rolls nothing.
#[roomlog::data]
#[derive(PartialEq, Eq)]
pub enum Event {
    CreatureAdded {
        creature: String,
        name: String,
        side: Side,
        player: Option<String>,
        max_hp: u32,
        armour: u32,
        cell: Cell,
    },
    CreatureRemoved {
        creature: String,
    },
    /// Version 2. Version 1 had `x` and `y` in place of `to`.
    Moved {
        creature: String,
        to: Cell,
    },
    /// Version 3. Version 1 had neither `kind` nor `by`, and version 2 no `by`.
    Damaged {
        target: String,
        amount: u32,
        kind: DamageKind,
        by: Option<String>,
    },
    Healed {
        target: String,
        amount: u32,
    },
    Died {
        creature: String,
        by: Option<String>,
    },
    ConditionAdded {
        creature: String,
        condition: Condition,
    },
    ConditionRemoved {
        creature: String,
        condition: Condition,
    },
    ItemGained {
        creature: String,
        item: String,
        count: u32,
    },
    ItemLost {
        creature: String,
        item: String,
        count: u32,
    },
    /// `by` is an actor.
    Rolled {
        by: String,
        purpose: String,
        roll: Roll,
    },
    FightStarted {
        order: Vec<String>,
    },
    TurnEnded,
    FightEnded,
    /// `by` is an actor.
    Said {
        by: String,
        text: Personal<String>,
    },
    /// `player` is an actor.
    PlayerNamed {
        player: String,
        name: Personal<String>,
    },
    MapDrawn {
        map: Map,
    },
    WallSet {
        cell: Cell,
        wall: bool,
    },
    SensesSet {
        creature: String,
        darkvision: u16,
        torch: u16,
    },
    HiddenSet {
        creature: String,
        hidden: bool,
    },
    /// An empty `text` removes the note.
    NoteSet {
        title: String,
        text: String,
    },
    /// The map is of another place, and has fog of its own.
    SceneSet {
        scene: u64,
    },
    /// Doors on those squares go too.
    WallsSet {
        cells: BTreeSet<Cell>,
        wall: bool,
    },
    DoorAdded {
        cell: Cell,
    },
    /// A `radius` of 0 removes the light.
    LightSet {
        cell: Cell,
        radius: u16,
    },
    DaylightSet {
        daylight: bool,
    },
    /// `player` is an actor.
    PlayerSet {
        creature: String,
        player: Option<String>,
    },
    TitleSet {
        title: String,
    },
    /// `player` is an actor. One who is not `seated` was dismissed.
    SeatSet {
        player: String,
        seated: bool,
    },
    /// A line for the story. The events that do what it tells of follow it.
    Told {
        kind: DeedKind,
        by: Option<String>,
        outcomes: Vec<Outcome>,
    },
}

impl Event {
    /// Whether roomlog 0.1.0 could not load a room that has it.
    pub(super) fn needs_upgrade(&self) -> bool {
        self.is_optional()
            || matches!(
                self,
                Self::WallsSet { .. }
                    | Self::DoorAdded { .. }
                    | Self::LightSet { .. }
                    | Self::DaylightSet { .. }
                    | Self::PlayerSet { .. }
                    | Self::TitleSet { .. }
                    | Self::SeatSet { .. }
            )
    }

    /// Whether its command does its work without it, so that it can be left out until an upgrade is
    /// finished.
    pub(super) fn is_optional(&self) -> bool {
        matches!(self, Self::Told { .. } | Self::SceneSet { .. })
    }
}

/// What a deed did to one creature.
#[roomlog::data]
#[derive(PartialEq, Eq)]
pub struct Outcome {
    pub target: String,
    /// The damage or healing; none for a miss or a finishing blow.
    pub amount: Option<u32>,
    pub dies: bool,
}

/// What did the damage.
#[roomlog::data]
#[derive(Copy, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum DamageKind {
    Weapon,
    Fire,
    Poison,
    /// All damage from before kinds were recorded.
    Unspecified,
}
