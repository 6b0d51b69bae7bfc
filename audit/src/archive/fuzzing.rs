//! What `ci/fuzz-targets` needs of this module's private parsers.

use std::path::Path;

use roomlog_core::Result;

use super::manifest::ArchiveManifest;
use super::reader::ArchiveReader;

/// Checks all of an archive.
pub fn read_archive(path: &Path) -> Result<ArchiveManifest> {
    let (manifest, _head) = ArchiveReader::open_without_store(path)?.finish()?;
    Ok(manifest)
}
