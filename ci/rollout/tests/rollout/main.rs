//! Old and new builds of one cartridge, as real processes against one database.

mod comparing;
mod hosts;
mod projections;
mod release;
mod schema_lock;
mod support;
mod workers;
