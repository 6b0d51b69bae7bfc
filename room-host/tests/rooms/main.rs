//! Rooms on virtual time, and through a host on both backends.

mod adoption;
mod arena;
mod bounds;
mod checkout;
mod clocks;
mod commands;
mod diff;
mod effects;
mod fog;
mod hosting;
mod intents;
mod kit;
mod ladder;
mod lateness;
mod liveness;
mod loading;
mod migration;
mod outages;
mod shutdown;
mod support;
mod ticks;
mod timers;
mod wire;
