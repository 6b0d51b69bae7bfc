//! `tabletop`: characters and monsters on a grid, with dice, turns and chat.

mod campaign;
mod command;
mod event;
mod fold;
mod history;
mod map;
mod read_models;
mod rules;
mod sight;
mod state;
mod upcast;
mod view;

pub use campaign::{Campaign, Play};
pub use command::{Command, Dice};
pub use event::{DamageKind, Event, Roll};
pub use history::write_campaigns;
pub use map::{Light, Map};
pub use read_models::{Blow, CombatLog, DiceStats, DiceTally};
pub use state::{Cell, Condition, Creature, Log, LogLine, Side, Tabletop, Turns};
pub use view::{CreatureView, Health, MapView, Sheet, TurnsView, View, Viewer};
