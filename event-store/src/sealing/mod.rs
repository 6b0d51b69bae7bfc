//! Turning a room's older rows into segments.

mod sealer;
mod worker;

pub use sealer::{Compacted, Sealer};
pub use worker::{SealingOptions, SealingWorker};
