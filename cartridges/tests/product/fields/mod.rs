//! Premises, declared visibility, and what a viewer may learn.

mod batches;
mod card_leaks;
mod cards;
mod costs;
mod intents;
mod keep;
mod kit;
mod marks;
mod pairs;
mod patches;
mod premises;
mod random;
mod schema;
mod table;
mod table_leaks;
