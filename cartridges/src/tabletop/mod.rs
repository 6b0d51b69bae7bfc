//! `tabletop`: characters and monsters on a grid, with dice, turns and chat.
//!
//! Start with `state`, `event` and `fold`. `command` and `rules` make it playable, and the
//! marks on the state say who sees what, with help from `view`, `sight` and `story`.
//! A game of your own needs nothing like `demo`.

mod command;
mod creature;
mod demo;
mod dice;
mod event;
mod fold;
mod map;
mod read_models;
mod refusals;
mod rules;
mod sight;
mod state;
mod story;
mod upcast;
mod view;

pub use command::{Command, Note};
pub use creature::{Condition, Creature, CreatureReader, Health, Side};
pub use demo::{Campaign, Play, write_campaigns};
pub use dice::{Dice, Roll};
pub use event::{DamageKind, Event, Outcome};
pub use map::{Board, Cell, Light, Map};
pub use read_models::{Blow, CombatLog, DiceStats, DiceTally};
pub use state::{Log, LogLine, Tabletop, Turns};
pub use story::{DeedKind, DeedView, Story, StoryView, TargetView};
pub use view::{MapView, TurnsView, You};
