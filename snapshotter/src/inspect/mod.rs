//! Looking at every room: the plan before a release, its gate, and verification afterwards.

mod gate;
mod plan;
mod survey;
mod verify;

pub use gate::{Gate, GateOptions, UnreadableType, gate};
pub use plan::{LongReplay, Plan, PlanOptions, plan};
pub(crate) use survey::LISTED;
pub use survey::RoomProblem;
pub use verify::{Verification, verify};
