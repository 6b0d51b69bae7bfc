//! The stock cartridges, and the binary as a user runs it.

mod bad_input;
mod boundary;
mod changed_rules;
mod club;
mod copies;
mod database;
mod document;
mod duel;
mod fields;
mod fuzz;
mod help;
mod main_job;
mod oversized;
mod route;
mod scripts;
mod support;
mod tabletop;
mod tabletop_campaign;
mod tabletop_fog;
mod tabletop_read_models;
mod tabletop_rules;
