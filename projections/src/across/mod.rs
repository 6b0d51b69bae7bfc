//! Read models across rooms.
//!
//! Such a build projects each room as its per-room model does, into rows of its own. So it needs
//! nothing of whoever keeps that model's build, which may be an older binary. Each row that changes
//! gives its *parts*, which are queued in the same transaction. One combiner at a time takes the
//! queue, and brings the results up to date from each part's old and new value.

pub(crate) mod combiner;
mod fold;
pub(crate) mod fold_model;
mod ordered;
pub(crate) mod parts;
pub(crate) mod queue;
pub(crate) mod rule;
pub(crate) mod state;
pub(crate) mod sums;
mod totalling;
mod totals;

pub use ordered::OrderedFold;
pub use totals::{Total, Totals};
