//! Connections to PostgreSQL.
//!
//! sqlx speaks the protocol. Its pool is not used: that knows one host, and cannot tell a slow statement from a lost
//! connection or stop one that was given up on.

mod backend;
mod loan;
mod monitor;
mod parameters;
mod pool;
mod servers;
mod session;
mod tls;
mod url;
mod watch;

pub(super) use loan::Loan;
pub(super) use pool::Pool;
pub(super) use servers::Servers;
