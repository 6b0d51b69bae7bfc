//! What `ci/fuzz-targets` needs of this module's private parsers.

use super::bookmark::Bookmark;

/// A page's `next`, read and written again.
pub fn rewrite_bookmark(text: &str) -> Option<String> {
    Some(Bookmark::decode(text)?.encode())
}
