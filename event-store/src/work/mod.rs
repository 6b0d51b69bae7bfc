//! What both workers stand on: the feed that says which rooms changed, and leases that say who looks at them.

mod crew;
mod feed;
mod lease;
mod worker;

pub use crew::{Crew, WorkerOptions};
pub use feed::{Changes, Cursor};
pub use lease::Lease;
pub use worker::{Step, Until, Worker};
