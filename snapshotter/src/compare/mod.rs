//! Holding a release to the binary that it replaces: whether the past stays as it was, and whether
//! there is a way back.

mod abilities;
mod comparison;
mod differences;
mod run;

pub use abilities::{Abilities, note_serving};
pub use comparison::{Acceptance, Comparison, Difference, Example, ExampleValues};
pub use run::{CompareOptions, OldBinary, OldState, compare};
