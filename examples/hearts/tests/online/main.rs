//! The game as its players reach it: real hosts, over HTTP.

mod admission;
mod lobby;
mod review;
mod support;
