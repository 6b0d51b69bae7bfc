use std::path::Path;

use roomlog_core::{Error, Head, Record, Result};
use roomlog_event_store::{
    DIAGNOSTICS_KEPT, ErasedTexts, Progress, RoomData, Store, StoreOptions, StoreRoomData,
    delete_room_data,
};
use tempfile::TempDir;

use super::file::{Item, Manifest, Reader, damaged};

/// Records, and bytes of them, that one transaction puts back.
const RECORDS_AT_ONCE: usize = 4096;
const BYTES_AT_ONCE: usize = 4 << 20;

/// What restoring did.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Restored {
    /// What the file holds.
    #[serde(flatten)]
    pub manifest: Manifest,
    /// False if the room was there already, with at least this history.
    pub restored: bool,
}

/// Puts a room back, with the same positions and hashes. It appears whole or not at all; if this is cut short, run it
/// again. A file that fails its checks is refused with the code `DamagedArchive`.
///
/// Each of `owners` first deletes what an earlier run, or an archiving, has left of the room.
pub async fn restore(
    store: &Store,
    owners: &[&dyn RoomData],
    path: &Path,
    progress: Progress<'_>,
) -> Result<Restored> {
    let open = || Reader::open(path, |name, cartridge| store.room(name, cartridge));
    let mut file = open()?;
    let key = store.key(&file.manifest.room);
    let (live, marker) = (
        store.rooms().heads([key]).await?.pop(),
        store.rooms().marker(key).await?,
    );
    // A database that was restored from a backup may have less of the room than the file has.
    let passed = file.hash_at(
        live.as_ref()
            .or(marker.as_ref())
            .map_or(u64::MAX, |head| head.position),
    )?;
    let (manifest, archived) = file.check()?;
    let Some(marker) = store.markers().take(&archived, passed).await? else {
        let fault = match live.filter(|live| live.room == archived.room) {
            Some(live) if holds(store, &live, &archived).await? => {
                return Ok(Restored {
                    manifest,
                    restored: false,
                });
            }
            Some(live) if live.hash == passed => {
                "with only the start of the file's history: archive it, and restore this again"
            }
            _ => "with another history than the file's",
        };
        return Err(Error::invalid(format_args!(
            "the database has {} {fault}",
            archived.room
        )));
    };
    delete_room_data(store, owners, &marker).await?;

    let (mut reader, mut records, mut bytes, mut diagnostics) =
        (open()?, Vec::new(), 0, Vec::new());
    let mut erased = ErasedTexts::default();
    loop {
        let item = reader.next()?;
        if !records.is_empty()
            && (!matches!(item, Some(Item::Record(_)))
                || records.len() == RECORDS_AT_ONCE
                || bytes >= BYTES_AT_ONCE)
        {
            erased
                .look_up(store.erasures(), &records.iter().collect::<Vec<_>>())
                .await?;
            erased.drop_from(records.iter_mut().flat_map(|record| &mut record.personal));
            store
                .markers()
                .refill(&marker, &records, manifest.created)
                .await?;
            progress(records.drain(..).count() as u64);
            bytes = 0;
        }
        match item {
            Some(Item::Record(record)) => {
                bytes += size_in_memory(&record);
                records.push(*record);
            }
            Some(Item::Blob(blob)) => store.blobs().put(&marker, &[blob]).await?,
            Some(Item::Diagnostic(diagnostic)) if diagnostics.len() < DIAGNOSTICS_KEPT => {
                diagnostics.push((marker.room.key, diagnostic))
            }
            Some(Item::Diagnostic(_)) => {}
            None if reader.manifest == manifest => break,
            None => return Err(damaged("the file changed while it was being read").into()),
        }
    }
    store.diagnostics().record(&diagnostics).await?;
    store.markers().restore(&marker).await?;
    Ok(Restored {
        manifest,
        restored: true,
    })
}

fn size_in_memory(record: &Record) -> usize {
    let entities = record
        .entities
        .iter()
        .map(|name| size_of_val(name) + name.len());
    let texts = record
        .personal
        .iter()
        .map(|text| size_of_val(text) + text.subject.len() + text.json().len());
    record.data.len() + entities.chain(texts).sum::<usize>()
}

async fn holds(store: &Store, live: &Head, archived: &Head) -> Result<bool> {
    Ok(match archived.position {
        0 => true,
        end => {
            end <= live.position
                && store.journal().record(&live.room, end).await?.hash == archived.hash
        }
    })
}

/// An archive's room in a scratch database, which is deleted when this is dropped.
#[derive(Debug)]
pub struct OpenArchive {
    /// A store that holds the one room.
    pub store: Store,
    /// The archive's first line.
    pub manifest: Manifest,
    _scratch: TempDir,
}

/// Opens an archive for reading, with no other database. Whatever reads a store can then read it.
///
/// It is unpacked in a private folder of its own inside `unpack_in`.
pub async fn open(path: &Path, unpack_in: &Path, progress: Progress<'_>) -> Result<OpenArchive> {
    let mut private = tempfile::Builder::new();
    #[cfg(unix)]
    private.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let scratch = private
        .prefix("roomlog-archive-")
        .tempdir_in(unpack_in)
        .map_err(|error| Error::Unavailable(format!("no scratch folder: {error}")))?;
    let options = StoreOptions {
        partitions: 1,
        ..StoreOptions::default()
    };
    let store = Store::open_with(
        &scratch.path().join("archive.db").to_string_lossy(),
        &options,
    )
    .await?;
    // No other crate has rows in a new database.
    let restored = restore(&store, &[&StoreRoomData], path, progress).await?;
    Ok(OpenArchive {
        manifest: restored.manifest,
        store,
        _scratch: scratch,
    })
}
