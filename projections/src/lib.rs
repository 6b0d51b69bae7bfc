//! Read models and subscriptions: their API, the leased worker, and queries. Knows nothing of
//! snapshots or hosting.
//!
//! The words that its modules share:
//!
//! - A *build* is the rows of one version of a read model. A subscription has one too, with no rows.
//! - A *set* is a value of the tables' column `build`. It is usually a build's id, but see
//!   `Build::room_rows` and `Build::kept_rows`.
//! - A *checkpoint* says how far a build has got in one room, and a *cursor* how far in one
//!   partition's feed.
//! - A room is *parked* when the author's code has failed on it. It is tried again later.
//! - A *stretch* is a run of inputs, stored with the rows that it overwrote, so that it can be undone.
//! - *Kept* rows are those of archived rooms.
//! - `part` alone is a partition's number. A `Part` is what one row gives to a read model across rooms.

mod across;
mod builds;
mod checkpoint;
mod commit_signals;
mod consumer;
mod cursors;
mod definition;
mod definitions;
mod from_archive;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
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
mod run_time;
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
pub use run_time::{Declared, JsonRows};
pub use status::{ParkedRoom, Status};
pub use stock::{Activity, ActorActivity, ActorTotals, Actors, RoomSummaries, RoomSummary};
pub use subscription::{Delivery, Start, Subscription};
pub use worker::Projector;
