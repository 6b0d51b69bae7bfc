//! Comparing a release with the binary that it replaces: whether old rooms fold to the same states,
//! and whether the old binary can read all that the new one writes.

mod abilities;
mod comparison;
mod differences;
mod run;

pub use abilities::{Abilities, note_serving};
pub use comparison::{Acceptance, Comparison, Difference, Example, ExampleValues};
pub use run::{CompareOptions, OldBinary, OldState, compare};
