//! Writing a file so that a crash leaves all of it or none.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use roomlog_core::{Error, Result};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

/// Starts the name of an anchor or a key that is not whole yet.
pub(crate) const TEMPORARY_PREFIX: &str = ".tmp";

/// A private file that appears whole or not at all.
pub(crate) struct NewFile<'a> {
    path: &'a Path,
    temporary: NamedTempFile,
    /// Opened at the start, so that one which cannot be synced is refused before the work.
    folder: File,
}

impl<'a> NewFile<'a> {
    /// Until it is finished, it is beside `path`, under a name that starts with `prefix`.
    ///
    /// It removes what a killed attempt at the same file left there, which may hold personal text
    /// or a key.
    pub fn start(path: &'a Path, prefix: &str) -> Result<Self> {
        Self::start_in(path.parent().unwrap_or(path), path, prefix)
    }

    /// The same, but it is in another folder of the same file system meanwhile. Looking for what
    /// was left takes as long as that folder is large.
    pub fn start_in(partial_in: &Path, path: &'a Path, prefix: &str) -> Result<Self> {
        if path.exists() {
            return Err(Error::invalid(format_args!(
                "{} exists, and is never overwritten",
                path.display()
            )));
        }
        Self::open(partial_in, path, prefix).map_err(|error| unwritable(path, error))
    }

    /// One that is to [replace](Self::replace) the file at `path`.
    pub fn start_replacing(path: &'a Path, prefix: &str) -> Result<Self> {
        Self::open(path.parent().unwrap_or(path), path, prefix)
            .map_err(|error| unwritable(path, error))
    }

    fn open(partial_in: &Path, path: &'a Path, prefix: &str) -> io::Result<Self> {
        // A bare name's parent is empty.
        let partial_in = Path::new(".").join(partial_in);
        // First, so that a folder which is missing is not reported by a temporary name.
        let folder = open_folder_of(path)?;
        Ok(Self {
            path,
            temporary: temporary_for(&partial_in, path, prefix)?,
            folder,
        })
    }

    pub fn path(&self) -> &Path {
        self.path
    }

    pub fn partial_path(&self) -> &Path {
        self.temporary.path()
    }

    /// It takes the old file's place, and its permissions.
    pub fn replace(self) -> Result<()> {
        let path = self.path;
        self.persist_over().map_err(|error| unwritable(path, error))
    }

    fn persist_over(self) -> io::Result<()> {
        let permissions = self.path.metadata()?.permissions();
        self.handle().set_permissions(permissions)?;
        self.handle().sync_all()?;
        self.temporary.persist(self.path)?;
        self.folder.sync_all()
    }

    pub fn handle(&self) -> &File {
        self.temporary.as_file()
    }

    pub fn sync(&self) -> Result<()> {
        let synced = self.handle().sync_all();
        synced.map_err(|error| unwritable(self.path, error))
    }

    pub fn finish(self) -> Result<()> {
        let path = self.path;
        self.persist().map_err(|error| unwritable(path, error))
    }

    fn persist(self) -> io::Result<()> {
        self.temporary.as_file().sync_all()?;
        self.temporary.persist_noclobber(self.path)?;
        self.folder.sync_all()
    }
}

/// A new file's name is durable only once its folder has been synced.
pub(crate) fn open_folder_of(path: &Path) -> io::Result<File> {
    let parent = path.parent().unwrap_or(path);
    File::open(Path::new(".").join(parent))
}

fn temporary_for(folder: &Path, path: &Path, prefix: &str) -> io::Result<NamedTempFile> {
    // A digest, since the name itself may be as long as a name can be.
    let name = path.file_name().unwrap_or_default();
    let digest = Sha256::digest(name.as_encoded_bytes());
    let prefix = format!("{prefix}{}-", hex::encode(&digest[..8]));

    // Of two attempts at once, at least one finds the other's file, so they cannot both finish.
    let own = tempfile::Builder::new()
        .prefix(&prefix)
        .tempfile_in(folder)?;
    for other in files_starting_with(folder, &prefix) {
        if other.file_name() != own.path().file_name() {
            std::fs::remove_file(other)?;
        }
    }
    Ok(own)
}

pub(crate) fn files_starting_with(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    // A folder may be writable without being readable.
    let Ok(entries) = folder.read_dir() else {
        return Vec::new();
    };
    let mut files = Vec::new();
    for entry in entries.filter_map(io::Result::ok) {
        let name = entry.file_name();
        if name.as_encoded_bytes().starts_with(prefix.as_bytes()) {
            files.push(entry.path());
        }
    }
    files
}

pub(crate) fn unwritable(path: &Path, error: io::Error) -> Error {
    Error::invalid(format_args!(
        "{} cannot be written: {error}",
        path.display()
    ))
}
