//! `serve`, as real processes with real sockets.

mod access;
mod chaos;
mod connections;
mod delivery;
mod embedded;
mod full_disk;
mod hidden;
mod hosts;
mod idle;
mod live;
mod lookups;
mod mounted;
mod names;
mod plans;
mod playing;
mod raw;
mod read_models;
mod reading;
mod sealing;
mod shared_file;
mod silent_connection;
mod streams;
mod support;
mod tokens;
