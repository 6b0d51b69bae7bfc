//! Fog of war: which cells each viewer may see, kept within a room's memory budget.
//!
//! When the masks outgrow the budget the room climbs a ladder, and at every rung each viewer's
//! cells are a subset of what they would see at full fidelity. None of this enters a fold or a
//! snapshot.

mod ladder;
mod mask;
mod sight;
mod viewer;

pub use ladder::{Disclosure, Loss, Rung};
pub use mask::{Cell, Mask};
pub use sight::{Delta, Sight};
pub(crate) use viewer::UsesRecorder;
pub use viewer::{Uses, Viewer, ViewersFog};
