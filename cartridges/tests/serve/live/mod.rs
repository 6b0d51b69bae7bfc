//! The WebSocket and the rooms behind it, with clients, clocks and databases that misbehave.

mod clocks;
mod closing;
mod handshake;
mod late_commands;
mod limits;
mod outage;
mod peer;
mod stalling;
