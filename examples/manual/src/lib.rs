//! The Rust that the manual shows, a file for each page. `ci/lint/excerpts.py` holds the pages to it.

#![cfg(test)]

mod across_rooms;
mod cartridges;
mod documents;
mod hosting;
mod multiplayer;
mod projections;
mod releases;
mod sign_in;
mod subscriptions;
mod visibility;
