//! What `ci/fuzz-targets` needs of this module's private parsers.

use roomlog_core::At;

pub use super::pages::fuzzing::*;
use crate::db::TextBytes;

/// The position and the target of each checkout in a segment's row.
pub fn checkouts(lines: &[u8]) -> Vec<(u64, At)> {
    super::lookups::parse_checkouts(Some(TextBytes(lines.into())))
}
