//! The worker. [`Projector`] runs a follower for each build. A follower gives each partition that
//! it holds a turn, in which one batch of rooms is planned, projected or delivered, and written.
//!
//! Read `projector`, `follower`, `turn` and `batch`, in that order.

mod absent;
mod background;
mod backlog;
mod batch;
mod boundaries;
mod combining;
mod context;
mod deliver;
mod follower;
pub(crate) mod one_room;
mod pass;
mod plan;
mod project;
mod projector;
mod relevance;
mod room;
mod stale;
mod task;
mod turn;
mod update;

pub use projector::Projector;
