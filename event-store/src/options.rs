//! The options for opening a store.

use std::time::Duration;

use roomlog_core::Limits;

/// How to open a [`Store`](crate::Store).
#[derive(Clone, Debug)]
pub struct StoreOptions {
    /// Never create, migrate or lock anything, so that a read-only role is enough. Every write is
    /// refused.
    pub read_only: bool,
    /// The number of partitions for a new database. An existing one keeps its own.
    pub partitions: u16,
    /// The most connections to hold.
    pub connections: u32,
    /// How long to wait for a connection, and for the answer to a statement.
    pub timeout: Duration,
    /// What a new record may hold.
    pub limits: Limits,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            read_only: false,
            partitions: 16,
            connections: 8,
            timeout: Duration::from_secs(30),
            limits: Limits::default(),
        }
    }
}
