//! Turning a room's older rows into compressed segments, which take far less space.

mod sealer;
mod worker;

pub use sealer::{Compacted, Sealer};
pub use worker::{SealingOptions, SealingWorker};
