//! The one narrow way to either backend. Crates that own tables write their SQL against this.

mod bulk;
mod citus;
mod clock;
mod connection;
mod database;
mod driver;
mod failure;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod listen;
mod location;
#[cfg(feature = "simulation")]
mod medium;
mod open;
mod pacing;
mod pools;
mod postgres;
mod protocol;
mod schema;
mod scrub;
mod sqlite;
mod statement;
mod table_parameter;
mod text_bytes;
mod transaction;
mod value;

pub use database::{Db, IDLE_LIMIT};
pub use driver::Row;
pub use location::identify;
#[cfg(feature = "simulation")]
pub use medium::{Medium, Session};
pub use roomlog_migrations::{CREATE_BESIDE_THE_TABLES, Dialect};
pub(crate) use scrub::Scrubbed;
pub use statement::{Statement, sql};
pub use table_parameter::TableParameter;
pub(crate) use text_bytes::TextBytes;
pub use transaction::Transaction;
pub use value::Value;
