//! The table of rooms.

mod directory;
pub(crate) mod epochs;
mod partition;
mod row;

pub use directory::Rooms;
pub(crate) use directory::check_same_room;
pub use partition::by_partition;
pub(crate) use row::{COLUMNS, head};
