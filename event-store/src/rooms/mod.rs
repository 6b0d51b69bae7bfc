//! The table of rooms. A room's row holds its head: where its journal ends.
//!
//! A writer *takes* a room by raising the row's epoch. An append names the epoch that it was made
//! under, so the writer before can store nothing more: it is *fenced*.
//!
//! Inserts here and in some other tables give the column `writer` the value 2. Roomlog 0.1.0 leaves
//! it out, which is how a finished upgrade tells its rows apart and refuses them.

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
