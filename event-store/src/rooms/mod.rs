//! The table of rooms.

mod directory;
pub(crate) mod epochs;
mod partition;
mod row;
mod status;

pub use directory::Rooms;
pub(crate) use directory::check_same_room;
pub use partition::by_partition;
pub(crate) use row::{COLUMNS, head};
pub use status::RoomStatus;
