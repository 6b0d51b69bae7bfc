//! What `ci/fuzz-targets` needs of this crate's private parsers.

pub use crate::archive::fuzzing::*;
pub use crate::history::fuzzing::*;
pub use crate::proof::fuzzing::*;
