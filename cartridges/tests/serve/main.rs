//! `serve`, as real processes with real sockets.

mod access;
mod delivery;
mod hosts;
mod idle;
mod mounted;
mod playing;
mod reading;
mod support;
