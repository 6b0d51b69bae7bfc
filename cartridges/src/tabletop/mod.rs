//! `tabletop`: characters and monsters on a grid, with dice, turns and chat.

mod campaign;
mod event;
mod fold;
mod history;
mod state;
mod upcast;

pub use campaign::{Campaign, Play};
pub use event::{DamageKind, Event, Roll};
pub use history::write_campaigns;
pub use state::{Cell, Condition, Creature, Log, LogLine, Side, Tabletop, Turns};
