//! The worker. [`Projector`] runs a follower for each build. A follower gives each partition that
//! it holds a turn, in which one batch of rooms is planned, projected or delivered, and written.

mod backlog;
mod batch;
mod boundaries;
mod context;
mod deliver;
mod follower;
mod plan;
mod project;
mod projector;
mod stale;
mod task;
mod turn;
mod write;

pub use projector::Projector;
