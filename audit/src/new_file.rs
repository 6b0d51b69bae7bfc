use std::fs::File;
use std::io;
use std::path::Path;

use roomlog_core::{Error, Result};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

/// A private file that appears whole or not at all, and never in place of another.
pub(crate) struct NewFile<'a> {
    path: &'a Path,
    temporary: NamedTempFile,
}

impl<'a> NewFile<'a> {
    /// Until it is finished, it is beside `path`, under a name that starts with `prefix`.
    ///
    /// It removes what a killed attempt at the same file left there, which may hold personal text or a key.
    pub fn start(path: &'a Path, prefix: &str) -> Result<Self> {
        if path.exists() {
            return Err(Error::invalid(format_args!(
                "{} exists, and is never overwritten",
                path.display()
            )));
        }
        let temporary = temporary_for(path, prefix).map_err(|error| unwritable(path, error))?;
        Ok(Self { path, temporary })
    }

    pub fn handle(&self) -> &File {
        self.temporary.as_file()
    }

    pub fn finish(self) -> Result<()> {
        let Self { path, temporary } = self;
        let finish = || {
            let folder = File::open(temporary.path().parent().unwrap_or(path))?;
            temporary.as_file().sync_all()?;
            temporary.persist_noclobber(path)?;
            folder.sync_all()
        };
        finish().map_err(|error| unwritable(path, error))
    }
}

fn temporary_for(path: &Path, prefix: &str) -> io::Result<NamedTempFile> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    // A digest, since the name itself may be as long as a name can be.
    let name = Sha256::digest(path.file_name().unwrap_or_default().as_encoded_bytes());
    let prefix = format!("{prefix}{}-", hex::encode(&name[..8]));
    // A folder may be writable without being readable.
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(prefix.as_bytes())
        {
            std::fs::remove_file(entry.path())?;
        }
    }
    tempfile::Builder::new().prefix(&prefix).tempfile_in(folder)
}

pub(crate) fn unwritable(path: &Path, error: io::Error) -> Error {
    Error::invalid(format_args!(
        "{} cannot be written: {error}",
        path.display()
    ))
}
