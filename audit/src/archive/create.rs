//! Moving a room out of the database, into an archive.

use std::fs::File;
use std::io;
use std::path::Path;

use roomlog_core::{Error, Head, Result};
use roomlog_event_store::{Progress, RoomData, Store, delete_room_data};
use serde::Serialize;

use super::manifest::ArchiveManifest;
use super::reader::ArchiveReader;
use super::write::{is_up_to_date, write_archive};
use crate::new_file::unwritable;

/// What archiving did.
#[derive(Clone, Debug, Serialize)]
pub struct Created {
    /// What the file holds.
    #[serde(flatten)]
    pub manifest: ArchiveManifest,
    /// Its size.
    pub bytes: u64,
}

/// Writes a room to a new file, syncs it, reads it back, and only then removes the room, leaving a
/// marker.
///
/// Cut short at any point, it has lost nothing, and running it again finishes it. Unless `force`,
/// it refuses a room that is in play, or that one of `owners` objects to archiving.
pub async fn create(
    store: &Store,
    owners: &[&dyn RoomData],
    room: &str,
    path: &Path,
    force: bool,
    progress: Progress<'_>,
) -> Result<Created> {
    // A marker and a file together are what an earlier run left, which this one finishes.
    let marker = store.rooms().marker(store.key(room)).await?;
    let marker = marker.filter(|_| path.exists());
    let head = match &marker {
        Some(marker) => marker.clone(),
        None => store.head(room).await?,
    };
    if marker.is_none() && !force {
        check_not_in_play(&head)?;
        check_no_objection(store, owners, &head).await?;
    }

    let is_new_file = !path.exists();
    if is_new_file {
        write_archive(store, owners, &head, path, progress).await?;
    }

    let (manifest, read_back) = ArchiveReader::open(path, store)?.finish()?;
    if !is_same_history(&read_back, &head) {
        return Err(not_its_archive(path, &head));
    }
    let may_be_stale = !is_new_file && marker.is_none();
    if may_be_stale && !is_up_to_date(store, &head, path).await? {
        return Err(not_its_archive(path, &head));
    }
    sync_file_and_folder(path).map_err(|error| unwritable(path, error))?;

    let marker = match marker {
        Some(marker) => marker,
        None => leave_marker(store, owners, &head, path, is_new_file).await?,
    };
    delete_room_data(store, owners, &marker).await?;

    let metadata = path.metadata().map_err(|error| unwritable(path, error))?;
    Ok(Created {
        manifest,
        bytes: metadata.len(),
    })
}

/// A host that takes the room after this look raises its epoch, which stops the archiving too.
fn check_not_in_play(head: &Head) -> Result<()> {
    let sign_of_play = match (&head.owner, head.next_due) {
        (Some(host), _) => {
            format!("the host {host} has loaded it, or stopped without letting it go")
        }
        (None, Some(due)) => format!("it has a timer that is due at {due}"),
        (None, None) => return Ok(()),
    };
    Err(Error::invalid(format_args!(
        "{} is in play: {sign_of_play}. To archive it anyway, use --force",
        head.room
    )))
}

async fn check_no_objection(store: &Store, owners: &[&dyn RoomData], head: &Head) -> Result<()> {
    for owner in owners {
        if let Some(objection) = owner.objection(store, head).await? {
            return Err(Error::invalid(format_args!(
                "{objection}. To archive it anyway, use --force"
            )));
        }
    }
    Ok(())
}

fn is_same_history(one: &Head, other: &Head) -> bool {
    one.room == other.room && one.position == other.position && one.hash == other.hash
}

fn not_its_archive(path: &Path, head: &Head) -> Error {
    Error::invalid(format_args!(
        "{} exists, and is not an archive of {} as it is now",
        path.display(),
        head.room
    ))
}

fn sync_file_and_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()?;

    let absolute = std::path::absolute(path)?;
    let folder = absolute.parent().unwrap_or(path);
    File::open(folder)?.sync_all()
}

async fn leave_marker(
    store: &Store,
    owners: &[&dyn RoomData],
    head: &Head,
    path: &Path,
    is_new_file: bool,
) -> Result<Head> {
    match store.markers().archive(head, owners).await {
        Err(Error::Conflict { .. }) => {
            // Only a file that this run made, of a room that is certainly still there.
            if is_new_file {
                let _ = std::fs::remove_file(path);
            }
            Err(Error::invalid(format_args!(
                "{} is in use, and was not archived",
                head.room
            )))
        }
        outcome => outcome,
    }
}
