//! A temporary folder for unpacking archives.

use std::{fs, io, process};

use tempfile::TempDir;

use super::exit::COULD_NOT_RUN;
use super::signal::stop_signal;

/// The folder is deleted even on a signal: no erasure would reach an archive left unpacked in it.
pub(super) fn create() -> io::Result<TempDir> {
    let stop = stop_signal();
    let folder = TempDir::with_prefix("roomlog-")?;

    // A task of its own, since the command may be blocked on its output.
    let path = folder.path().to_owned();
    tokio::spawn(async move {
        stop.await;
        let _ = fs::remove_dir_all(path);
        process::exit(COULD_NOT_RUN.into())
    });

    Ok(folder)
}
