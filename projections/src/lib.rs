//! Read models and subscriptions: their API, the leased worker, and queries. Knows nothing of snapshots or hosting.

mod builds;
mod checkpoint;
mod confined;
mod definition;
mod nudge;
mod projection;
mod query;
mod room_data;
mod rows;
mod service;
mod shape;
mod status;
mod stock;
mod subscription;
pub mod testing;
mod views;
mod wait;
mod worker;

pub use builds::BuildState;
pub use definition::Definition;
pub use projection::{AnyRoom, Follows, Projection, Source};
pub use query::{Found, Query, Row};
pub use room_data::ProjectionRoomData;
pub use rows::Rows;
pub use service::Projections;
pub use status::{ParkedRoom, Status};
pub use stock::{Activity, ActorActivity, RoomSummaries, RoomSummary};
pub use subscription::{Delivery, Subscription};
pub use worker::Projector;
