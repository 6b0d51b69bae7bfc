//! Reading an archive as a database of its own.

use std::path::Path;

use roomlog_core::{Error, Result};
use roomlog_event_store::{Progress, Store, StoreOptions, StoreRoomData};
use tempfile::TempDir;

use super::manifest::ArchiveManifest;
use super::restore::restore;

/// An archive's room in a scratch database, which is deleted when this is dropped.
#[derive(Debug)]
pub struct OpenArchive {
    /// A store that holds the one room.
    pub store: Store,
    /// The archive's first line.
    pub manifest: ArchiveManifest,
    _scratch: TempDir,
}

/// Opens an archive for reading, with no other database. Whatever reads a store can then read it.
///
/// It is unpacked in a private folder of its own inside `unpack_in`.
pub async fn open(path: &Path, unpack_in: &Path, progress: Progress<'_>) -> Result<OpenArchive> {
    let scratch = private_folder(unpack_in)?;
    let database = scratch.path().join("archive.db");
    let options = StoreOptions {
        partitions: 1,
        ..StoreOptions::default()
    };
    let store = Store::open_with(&database.to_string_lossy(), &options).await?;

    // No other crate has rows in a new database.
    let restored = restore(&store, &[&StoreRoomData], path, progress).await?;
    Ok(OpenArchive {
        manifest: restored.manifest,
        store,
        _scratch: scratch,
    })
}

fn private_folder(parent: &Path) -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder
        .prefix("roomlog-archive-")
        .tempdir_in(parent)
        .map_err(|error| Error::Unavailable(format!("no scratch folder: {error}")))
}
