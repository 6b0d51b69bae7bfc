//! Finding the archive files in a folder.

use std::path::{Path, PathBuf};

use roomlog_core::{Error, Result};

use crate::archive::ArchiveManifest;

/// The archives in a folder, by name: every file but hidden ones, or given a room, those that say
/// they are of it.
pub fn archives_in(folder: &Path, room: Option<&str>) -> Result<Vec<PathBuf>> {
    let unreadable = |error| {
        Error::invalid(format_args!(
            "the folder {} cannot be read: {error}",
            folder.display()
        ))
    };

    let mut paths = Vec::new();
    for entry in folder.read_dir().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let path = entry.path();
        if is_hidden || !path.is_file() {
            continue;
        }
        if room.is_none_or(|room| claims_room(&path, room)) {
            paths.push(path);
        }
    }
    paths.sort_unstable();
    Ok(paths)
}

fn claims_room(path: &Path, room: &str) -> bool {
    ArchiveManifest::claimed_by(path).is_some_and(|manifest| manifest.room == room)
}
