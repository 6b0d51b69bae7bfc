//! Read models and subscriptions: their API, the leased worker, and queries. Knows nothing of
//! snapshots or hosting.

mod builds;
mod checkpoint;
mod commit_signals;
mod consumer;
mod cursors;
mod definition;
mod definitions;
mod handle;
mod model;
mod projection;
mod query;
mod request;
mod revisit;
mod room_data;
mod row_schema;
mod rows;
mod status;
mod stock;
mod subscription;
pub mod testing;
mod upcasting;
mod views;
mod wait;
mod worker;

pub use builds::catalog::BuildState;
pub use definition::Definition;
pub use handle::Projections;
pub use projection::{AnyRoom, Follows, Projection, Source};
pub use query::types::{Found, Query, Row};
pub use room_data::ProjectionRoomData;
pub use rows::Rows;
pub use status::{ParkedRoom, Status};
pub use stock::{Activity, ActorActivity, RoomSummaries, RoomSummary};
pub use subscription::{Delivery, Subscription};
pub use worker::Projector;
