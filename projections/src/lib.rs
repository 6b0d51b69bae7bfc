//! Read models and subscriptions: their API, the leased worker, and queries. Knows nothing of
//! snapshots or hosting.

mod across;
mod builds;
mod checkpoint;
mod commit_signals;
mod consumer;
mod cursors;
mod definition;
mod definitions;
mod from_archive;
mod handle;
mod kept;
mod model;
mod projection;
mod query;
mod request;
mod revisit;
mod room_data;
mod row_schema;
mod row_table;
mod rows;
mod starting;
mod status;
mod stock;
mod subscription;
pub mod testing;
mod trimming;
mod undo;
mod upcasting;
mod views;
mod wait;
mod worker;

pub use across::{OrderedFold, Total, Totals};
pub use builds::catalog::BuildState;
pub use definition::Definition;
pub use from_archive::ArchivedRoom;
pub use handle::Projections;
pub use projection::{AnyRoom, Follows, Projection, Source};
pub use query::types::{Found, Query, RankQuery, Row};
pub use room_data::ProjectionRoomData;
pub use rows::Rows;
pub use status::{ParkedRoom, Status};
pub use stock::{Activity, ActorActivity, ActorTotals, Actors, RoomSummaries, RoomSummary};
pub use subscription::{Delivery, Start, Subscription};
pub use worker::Projector;
