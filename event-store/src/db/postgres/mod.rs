//! Connections to PostgreSQL.
//!
//! sqlx speaks the protocol. Its pool is not used: that knows one host, and cannot tell a slow
//! statement from a lost connection or stop one that was given up on.

mod acquire;
mod backend;
mod connect_options;
mod liveness;
mod monitor;
mod parameters;
mod pool;
mod pooled_session;
mod servers;
mod session;
mod settings;
mod tls;
mod url;

pub(super) use acquire::acquire;
pub(super) use pool::Pool;
pub(super) use pooled_session::PooledSession;
pub(super) use servers::Servers;
