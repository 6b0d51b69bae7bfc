//! What both workers stand on: the feed that says which rooms changed, and leases that say who looks at them.

mod crew;
mod feed;
mod lease;
mod wake;
mod watch;
mod worker;

pub use crew::{Crew, WorkerOptions};
pub use feed::{Changes, Cursor};
pub use lease::Lease;
pub(crate) use wake::Hints;
pub use wake::Listening;
pub(crate) use watch::RoomWatch;
pub use worker::{Step, Until, Worker};
