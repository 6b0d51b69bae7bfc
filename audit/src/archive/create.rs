//! Moving a room out of the database, into an archive.

use std::fs::File;
use std::io;
use std::path::Path;

use roomlog_core::{Error, Head, Result, RoomKey};
use roomlog_event_store::{Attachments, Progress, RoomData, Store, delete_room_data};
use serde::Serialize;

use super::manifest::ArchiveManifest;
use super::reader::ArchiveReader;
use super::write::{PARTIAL_PREFIX, is_up_to_date, write_archive};
use crate::in_play::reason_to_stay;
use crate::new_file::{NewFile, unwritable};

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
    let partial_in = path.parent().unwrap_or(path);
    create_with_partial_folder(store, owners, room, path, partial_in, force, progress).await
}

/// The same, with the file in the folder `partial_in` until it is whole.
pub(crate) async fn create_with_partial_folder(
    store: &Store,
    owners: &[&dyn RoomData],
    room: &str,
    path: &Path,
    partial_in: &Path,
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
    if marker.is_none()
        && !force
        && let Some(reason) = reason_to_stay(store, owners, &head).await?
    {
        return Err(Error::invalid(format_args!(
            "{reason}. To archive it anyway, use --force"
        )));
    }

    let attachments = read_attachments(store, head.room.key).await?;
    let is_new_file = !path.exists();
    if is_new_file {
        let file = NewFile::start_in(partial_in, path, PARTIAL_PREFIX)?;
        write_archive(store, owners, &head, &attachments, file, progress).await?;
    }

    let (manifest, read_back) = ArchiveReader::open(path, store)?.finish()?;
    if !is_same_history(&read_back, &head) {
        return Err(not_its_archive(path, &head));
    }
    let may_be_stale = !is_new_file && marker.is_none();
    if may_be_stale && !is_up_to_date(store, &head, &attachments, path).await? {
        return Err(not_its_archive(path, &head));
    }
    sync_file_and_folder(path).map_err(|error| unwritable(path, error))?;

    let marker = match marker {
        // Taking it again stops a restore that is under way, whose rows would be deleted under it.
        Some(marker) => {
            let taken = store.markers().take(&marker, marker.hash).await?;
            taken.ok_or_else(|| Error::Fenced(marker.room.to_string()))?
        }
        None => leave_marker(store, owners, &head, &attachments, path, is_new_file).await?,
    };
    delete_room_data(store, owners, &marker).await?;

    let metadata = path.metadata().map_err(|error| unwritable(path, error))?;
    Ok(Created {
        manifest,
        bytes: metadata.len(),
    })
}

async fn read_attachments(store: &Store, room: RoomKey) -> Result<Attachments> {
    let mut blobs_by_room = store.blobs().of_rooms(&[room], None).await?;
    Ok(Attachments {
        blobs: blobs_by_room.remove(0),
        document_marks: store.document_logs().marks(room).await?,
    })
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
    attachments: &Attachments,
    path: &Path,
    is_new_file: bool,
) -> Result<Head> {
    match store.markers().archive(head, attachments, owners).await {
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
