//! Moving a room out of the database, into an archive.

use std::fs::File;
use std::path::Path;

use roomlog_core::{Error, Head, Result, RoomKey};
use roomlog_event_store::{Attachments, Progress, RoomData, Store, delete_room_data};
use serde::Serialize;

use super::describe::lists_every_erasure;
use super::manifest::ArchiveManifest;
use super::reader::ArchiveReader;
use super::write::{PARTIAL_PREFIX, is_up_to_date, write_archive};
use crate::in_play::reason_to_stay;
use crate::new_file::{NewFile, open_folder_of, unwritable};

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
/// Cut short at any point, it has lost nothing. Running it again finishes it, or refuses the file
/// if the room has changed since. Unless `force`, it refuses a room that is in play, or that one of
/// `owners` objects to archiving.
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
    let (manifest, marker) = match marker.filter(|_| path.exists()) {
        Some(marker) => take_marker(store, &marker, path).await?,
        None => {
            let head = store.head(room).await?;
            if !force && let Some(reason) = reason_to_stay(store, owners, &head).await? {
                return Err(Error::invalid(format_args!(
                    "{reason}. To archive it anyway, use --force"
                )));
            }

            if path.exists() {
                archive_to_existing_file(store, owners, &head, path).await?
            } else {
                let file = NewFile::start_in(partial_in, path, PARTIAL_PREFIX)?;
                archive_to_new_file(store, owners, &head, file, progress).await?
            }
        }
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

async fn archive_to_new_file(
    store: &Store,
    owners: &[&dyn RoomData],
    head: &Head,
    file: NewFile<'_>,
    progress: Progress<'_>,
) -> Result<(ArchiveManifest, Head)> {
    let attachments = read_attachments(store, head.room.key).await?;
    write_archive(store, owners, head, &attachments, &file, progress).await?;
    file.sync()?;
    let manifest = read_back(store, head, file.partial_path())?;
    if !lists_every_erasure(&manifest, store, head.room.key).await? {
        return Err(in_use(head));
    }

    // A file that has its name cannot be discarded, since another run may take it up and remove the
    // room. So it is named last.
    let marker = leave_marker(store, owners, head, &attachments, || file.finish()).await?;
    Ok((manifest, marker))
}

/// Takes up the file that an earlier run has left of a room that is still live.
async fn archive_to_existing_file(
    store: &Store,
    owners: &[&dyn RoomData],
    head: &Head,
    path: &Path,
) -> Result<(ArchiveManifest, Head)> {
    let attachments = read_attachments(store, head.room.key).await?;
    let manifest = read_back(store, head, path)?;
    if !is_up_to_date(store, head, &attachments, path).await? {
        return Err(not_its_archive(path, head));
    }
    sync_file_and_folder(path)?;

    let marker = leave_marker(store, owners, head, &attachments, || Ok(())).await?;
    Ok((manifest, marker))
}

/// Checks the file of a room that is already a marker. Taking the marker again stops a restore that
/// is under way, whose rows would be deleted under it.
async fn take_marker(store: &Store, marker: &Head, path: &Path) -> Result<(ArchiveManifest, Head)> {
    let manifest = read_back(store, marker, path)?;
    sync_file_and_folder(path)?;

    let markers = store.markers();
    let written = manifest.documents_written;
    if let Some(taken) = markers.take(marker, marker.hash, written).await? {
        return Ok((manifest, taken));
    }
    if written < markers.documents_written(marker.room.key).await? {
        return Err(not_its_archive(path, marker));
    }
    Err(Error::Fenced(marker.room.to_string()))
}

/// Reads a whole file, which must have the history up to `head`.
fn read_back(store: &Store, head: &Head, path: &Path) -> Result<ArchiveManifest> {
    let (manifest, read) = ArchiveReader::open(path, store)?.finish()?;
    if read.room != head.room || read.position != head.position || read.hash != head.hash {
        return Err(not_its_archive(path, head));
    }
    Ok(manifest)
}

fn sync_file_and_folder(path: &Path) -> Result<()> {
    let failed = |error| unwritable(path, error);
    let file = File::open(path).map_err(failed)?;
    file.sync_all().map_err(failed)?;

    let folder = open_folder_of(path).map_err(failed)?;
    folder.sync_all().map_err(failed)
}

async fn leave_marker(
    store: &Store,
    owners: &[&dyn RoomData],
    head: &Head,
    attachments: &Attachments,
    before_commit: impl FnOnce() -> Result<()>,
) -> Result<Head> {
    let markers = store.markers();
    match markers
        .archive(head, attachments, owners, before_commit)
        .await
    {
        Err(Error::Conflict { .. }) => Err(in_use(head)),
        outcome => outcome,
    }
}

fn in_use(head: &Head) -> Error {
    Error::invalid(format_args!(
        "{} is in use, and this run did not archive it",
        head.room
    ))
}

/// It does not advise removing the file, which may be some room's only copy.
fn not_its_archive(path: &Path, head: &Head) -> Error {
    Error::invalid(format_args!(
        "{} exists, and is not an archive of {} as it is now. If the room is still in the \
         database, move that file away and run this again",
        path.display(),
        head.room
    ))
}
