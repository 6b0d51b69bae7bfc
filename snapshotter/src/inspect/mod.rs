//! Looking at every room: the plan before a release, its gate, and verification afterwards.

mod compatibility;
mod estimate;
mod gate;
mod plan;
mod predecessor;
mod sample;
mod survey;
mod verdict;
mod verify;

pub use compatibility::UnreadableType;
pub use gate::gate;
pub use plan::{LongReplay, Plan, PlanOptions, plan};
pub use verdict::{Gate, GateOptions};
pub use verify::{Verification, verify};
