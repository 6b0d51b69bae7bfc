//! What `ci/fuzz-targets` needs of this crate's private parsers.

pub use crate::db::fuzzing::*;
pub use crate::read::fuzzing::*;
pub use crate::segment::fuzzing::*;
