//! What `ci/fuzz-targets` needs of this module's private parsers.

use std::path::Path;

use roomlog_core::{Hash, Refusal, Result};

use super::anchor_file::{AnchorFile, write_anchor};

/// An anchor that passed its own checks.
pub struct Anchor(AnchorFile);

impl Anchor {
    /// Takes any signer's, and one with no signature.
    pub fn read(path: &Path) -> Result<Self, Refusal> {
        AnchorFile::read(path, "at hand", None).map(Self)
    }

    /// Writes a new file, and returns its digest.
    pub fn write(&self, path: &Path) -> Result<Hash> {
        write_anchor(&self.0.contents, path, None)
    }
}
