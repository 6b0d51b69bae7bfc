//! Putting an archived room back into a database.

use std::path::Path;

use roomlog_core::{Error, Hash, Head, Record, Result, RoomKey, Time};
use roomlog_event_store::{
    DIAGNOSTICS_KEPT, ErasedTexts, Progress, RoomData, Store, clear_for_restore,
};
use serde::Serialize;

use super::lines::damaged;
use super::manifest::ArchiveManifest;
use super::reader::{ArchiveItem, ArchiveReader};

/// Records, and bytes of them, that one transaction puts back.
const RECORDS_AT_ONCE: usize = 4096;
const BYTES_AT_ONCE: usize = 4 << 20;

/// What restoring did.
#[derive(Clone, Debug, Serialize)]
pub struct Restored {
    /// What the file holds.
    #[serde(flatten)]
    pub manifest: ArchiveManifest,
    /// False if the room was there already, with at least this history.
    pub restored: bool,
}

/// Puts a room back, with the same positions and hashes. It appears whole or not at all; if this is
/// cut short, run it again. A file that fails its checks is refused with the code `DamagedArchive`.
///
/// Each of `owners` first deletes what an earlier run, or an archiving, has left of the room.
pub async fn restore(
    store: &Store,
    owners: &[&dyn RoomData],
    path: &Path,
    progress: Progress<'_>,
) -> Result<Restored> {
    let mut file = ArchiveReader::open(path, store)?;
    let key = store.key(&file.manifest.room);
    check_may_restore(store, key, &file.manifest).await?;
    let live = store.rooms().live(key).await?;
    let old_marker = store.rooms().marker(key).await?;

    // A database that was restored from a backup may have less of the room than the file has.
    let stored_position = match live.as_ref().or(old_marker.as_ref()) {
        Some(head) => head.position,
        None => u64::MAX,
    };
    let prefix_hash = file.hash_at(stored_position)?;
    let (manifest, archived) = file.finish()?;

    let written = manifest.documents_written;
    let Some(marker) = store
        .markers()
        .take(&archived, prefix_hash, written)
        .await?
    else {
        // The room may have been archived or restored while the file was being read.
        let marker = store.rooms().marker(key).await?;
        if marker.is_some_and(|marker| marker.hash == archived.hash) {
            check_has_latest_documents(store, key, &manifest).await?;
        }
        let live = store.rooms().live(key).await?;
        check_already_restored(store, live, &archived, prefix_hash).await?;
        return Ok(Restored {
            manifest,
            restored: false,
        });
    };
    clear_for_restore(store, owners, &marker).await?;
    copy_contents(store, path, &manifest, &marker, progress).await?;
    store.markers().restore(&marker).await?;
    Ok(Restored {
        manifest,
        restored: true,
    })
}

async fn check_may_restore(store: &Store, key: RoomKey, manifest: &ArchiveManifest) -> Result<()> {
    if store.rooms().is_deleted(key).await? {
        return Err(Error::invalid(format_args!(
            "room {:?} was deleted from this database, and cannot come back to it",
            manifest.room
        )));
    }
    // An older binary would archive the room again without them.
    if manifest.has_documents() && !store.db().is_upgrade_finished().await? {
        return Err(Error::invalid(
            "the room has documents, which need older binaries shut out: run `upgrade --finish`",
        ));
    }
    Ok(())
}

/// Two archives with the same head may differ in their documents, and the earlier may hold text
/// that was cleared since.
async fn check_has_latest_documents(
    store: &Store,
    key: RoomKey,
    manifest: &ArchiveManifest,
) -> Result<()> {
    let Some(latest) = store.markers().documents_written(key).await? else {
        return Ok(());
    };
    if manifest
        .documents_written
        .is_none_or(|written| written < latest)
    {
        return Err(Error::invalid(format_args!(
            "the room's documents were written at {latest}, after this file was made: restore its \
             later archive"
        )));
    }
    Ok(())
}

/// For a room whose marker could not be taken: it must be live, with all of the file's history.
///
/// `prefix_hash` is the file's hash at the position where the database's journal ends.
async fn check_already_restored(
    store: &Store,
    live: Option<Head>,
    archived: &Head,
    prefix_hash: Hash,
) -> Result<()> {
    let fault = match live.filter(|live| live.room == archived.room) {
        Some(live) if starts_with(store, &live, archived).await? => return Ok(()),
        Some(live) if live.hash == prefix_hash => {
            "with only the start of the file's history: archive it, and restore this again"
        }
        _ => "with another history than the file's",
    };
    Err(Error::invalid(format_args!(
        "the database has {} {fault}",
        archived.room
    )))
}

async fn starts_with(store: &Store, live: &Head, archived: &Head) -> Result<bool> {
    if archived.position == 0 {
        return Ok(true);
    }
    if archived.position > live.position {
        return Ok(false);
    }
    let record = store
        .journal()
        .record(&live.room, archived.position)
        .await?;
    Ok(record.hash == archived.hash)
}

/// Reads the file a second time, and writes what it holds under the marker.
async fn copy_contents(
    store: &Store,
    path: &Path,
    manifest: &ArchiveManifest,
    marker: &Head,
    progress: Progress<'_>,
) -> Result<()> {
    let mut file = ArchiveReader::open(path, store)?;
    let mut batch = RecordBatch::default();
    let mut diagnostics = Vec::new();
    loop {
        let item = file.next()?;
        let is_record = matches!(item, Some(ArchiveItem::Record(_)));
        if !is_record || batch.is_full() {
            batch
                .flush(store, marker, manifest.created, progress)
                .await?;
        }

        match item {
            Some(ArchiveItem::Record(record)) => batch.push(*record),
            Some(ArchiveItem::Blob(blob)) => store.blobs().put(marker, &[blob]).await?,
            Some(ArchiveItem::Document(document)) => {
                store.documents().refill(marker, &document).await?;
            }
            Some(ArchiveItem::Diagnostic(diagnostic)) => {
                if diagnostics.len() < DIAGNOSTICS_KEPT {
                    diagnostics.push((marker.room.key, diagnostic));
                }
            }
            None => break,
        }
    }

    if file.manifest != *manifest {
        return Err(damaged("the file changed while it was being read").into());
    }
    store.diagnostics().record(&diagnostics).await
}

/// The records for one transaction.
#[derive(Default)]
struct RecordBatch {
    records: Vec<Record>,
    bytes: usize,
    /// Kept from one batch to the next.
    erased: ErasedTexts,
}

impl RecordBatch {
    fn push(&mut self, record: Record) {
        self.bytes += size_in_memory(&record);
        self.records.push(record);
    }

    fn is_full(&self) -> bool {
        self.records.len() == RECORDS_AT_ONCE || self.bytes >= BYTES_AT_ONCE
    }

    /// Writes the records, less the texts of subjects who have been erased.
    async fn flush(
        &mut self,
        store: &Store,
        marker: &Head,
        archived_at: Time,
        progress: Progress<'_>,
    ) -> Result<()> {
        if self.records.is_empty() {
            return Ok(());
        }

        let records: Vec<_> = self.records.iter().collect();
        self.erased.look_up(store.erasures(), &records).await?;
        let texts = self
            .records
            .iter_mut()
            .flat_map(|record| &mut record.personal);
        self.erased.drop_from(texts);

        store
            .markers()
            .refill(marker, &self.records, archived_at)
            .await?;
        progress(self.records.len() as u64);
        self.records.clear();
        self.bytes = 0;
        Ok(())
    }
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
