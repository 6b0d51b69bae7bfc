//! Rooms on virtual time, and through a host on both backends.

mod arena;
mod checkout;
mod commands;
mod diff;
mod effects;
mod fog;
mod hosting;
mod intents;
mod kit;
mod ladder;
mod liveness;
mod loading;
mod migration;
mod shutdown;
mod support;
mod ticks;
mod timers;
mod wire;
