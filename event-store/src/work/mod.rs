//! What background workers share: the feed that says which rooms changed, and leases that say who
//! works on each partition.

mod entries;
mod feed;
mod hints;
mod lease;
mod lease_set;
mod members;
mod process;
mod watch;
mod worker;

pub use entries::{Changes, Cursor};
pub use feed::Feed;
pub use hints::Listening;
pub use lease::{Lease, Leases};
pub use lease_set::{LeaseSet, WorkerOptions};
pub(crate) use watch::RoomWatch;
pub use worker::{Step, Until, Worker, run_worker};
