//! The SQL schema of both backends, and its runner. Knows nothing of events.
//!
//! sqlx's own migrator takes no lock on SQLite and a connection-level one on PostgreSQL, and
//! rejects a newer schema. This one runs inside the caller's transaction and lets an older binary
//! start on a newer, additive schema.

mod citus;
mod connection;
mod dialect;
mod runner;
mod versions;

pub use citus::{REFERENCE_TABLES, distribute, distributed_tables, has_citus, is_distributed};
pub use connection::Connection;
pub use dialect::Dialect;
pub use runner::{
    CREATE_BESIDE_THE_TABLES, SELECT_POSITION_KEY, Schema, finish, inspect, is_finished, migrate,
};
pub use versions::LATEST;
