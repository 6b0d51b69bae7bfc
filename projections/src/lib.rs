//! Read models: the projection API, its leased worker, and queries. Knows nothing of snapshots or hosting.

mod activity;
mod build;
mod checkpoint;
mod definition;
mod projection;
mod query;
mod rows;
mod service;
mod status;
mod worker;

pub use activity::{Activity, ActorActivity};
pub use definition::Definition;
pub use projection::{AnyRoom, Follows, Projection, Source};
pub use query::{Query, StoredRow};
pub use rows::Rows;
pub use service::Projections;
pub use status::Status;
pub use worker::Projector;
