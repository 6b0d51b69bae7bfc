//! Turning a room into the lines of an archive.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use roomlog_core::{Error, Hash, Head, Result, Room};
use roomlog_event_store::{Attachments, Progress, RoomData, Store, history_line};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::describe::describe;
use super::lines::ExtraLine;
use super::manifest::ArchiveManifest;
use super::reader::{ArchiveItem, ArchiveReader};
use crate::new_file::{NewFile, unwritable};

/// Starts the name of an archive that is not whole yet.
pub(super) const PARTIAL_PREFIX: &str = ".roomlog-archive-";

/// Where retention keeps such files, inside its folder of archives.
pub(crate) const PARTIAL_FOLDER: &str = ".partial";

/// Compresses an archive's lines, and ends them with their digest.
pub(super) struct ArchiveWriter<'a> {
    path: &'a Path,
    output: BufWriter<GzEncoder<&'a File>>,
    digest: Sha256,
}

impl<'a> ArchiveWriter<'a> {
    pub fn start(file: &'a NewFile, manifest: &ArchiveManifest) -> Result<Self> {
        let mut writer = Self {
            path: file.path(),
            output: BufWriter::new(GzEncoder::new(file.handle(), Compression::default())),
            digest: Sha256::new(),
        };
        writer.write(to_line(manifest)?)?;
        Ok(writer)
    }

    pub fn write(&mut self, line: String) -> Result<()> {
        let line = line + "\n";
        self.digest.update(&line);
        let written = self.output.write_all(line.as_bytes());
        written.map_err(|error| unwritable(self.path, error))
    }

    pub fn finish(mut self) -> Result<()> {
        let failed = |error: io::Error| unwritable(self.path, error);
        let end = to_line(&ExtraLine::End(Hash(self.digest.finalize().into())))?;
        writeln!(self.output, "{end}").map_err(failed)?;
        let encoder = self
            .output
            .into_inner()
            .map_err(|error| failed(error.into_error()))?;
        encoder.finish().map_err(failed)?;
        Ok(())
    }
}

pub(super) async fn write_archive(
    store: &Store,
    owners: &[&dyn RoomData],
    head: &Head,
    attachments: &Attachments,
    file: &NewFile<'_>,
    progress: Progress<'_>,
) -> Result<()> {
    let manifest = describe(store, owners, head, &attachments.blobs).await?;
    let mut writer = ArchiveWriter::start(file, &manifest)?;
    let write = |line| writer.write(line);
    emit_contents(store, head, attachments, progress, write).await?;
    for diagnostic in store.diagnostics().of_room(head.room.key).await? {
        writer.write(to_line(&ExtraLine::Diagnostic(diagnostic))?)?;
    }
    writer.finish()
}

/// Whether the file has the very records, blobs and documents that writing it now would give it.
///
/// Only the records are in the head's hash, less their personal texts. So a file from an earlier
/// run is compared line by line.
pub(super) async fn is_up_to_date(
    store: &Store,
    head: &Head,
    attachments: &Attachments,
    path: &Path,
) -> Result<bool> {
    let mut file = ArchiveReader::open(path, store)?;
    // An edit may have changed only this, by which a restore tells which file is the latest.
    let written = store.documents().last_written_in(head.room.key).await?;
    if file.manifest.documents_written != written {
        return Ok(false);
    }

    let mut is_same = true;
    let compare = |line| {
        if next_content(&mut file, &head.room)? != Some(line) {
            is_same = false;
        }
        Ok(())
    };
    emit_contents(store, head, attachments, &|_| {}, compare).await?;

    Ok(is_same && next_content(&mut file, &head.room)?.is_none())
}

fn next_content(file: &mut ArchiveReader, room: &Room) -> Result<Option<String>> {
    match file.next()? {
        Some(ArchiveItem::Diagnostic(_)) | None => Ok(None),
        Some(item) => Ok(Some(item_line(room, item)?)),
    }
}

/// Gives `emit` the line of each of the room's records, blobs and documents, in that order.
async fn emit_contents(
    store: &Store,
    head: &Head,
    attachments: &Attachments,
    progress: Progress<'_>,
    mut emit: impl FnMut(String) -> Result<()>,
) -> Result<()> {
    let room = &head.room;
    let mut pages = store.journal().records(head);
    while let Some(records) = pages.next().await? {
        for record in &records {
            emit(history_line(room, record)?)?;
        }
        progress(records.len() as u64);
    }

    for blob in &attachments.blobs {
        emit(to_line(&ExtraLine::Blob(blob.clone()))?)?;
    }

    for name in attachments.document_marks.keys() {
        if let Some(document) = store.documents().read(room.key, name).await? {
            emit(to_line(&ExtraLine::Document(document))?)?;
        }
    }
    Ok(())
}

/// The line that an item was read from.
pub(super) fn item_line(room: &Room, item: ArchiveItem) -> Result<String> {
    match item {
        ArchiveItem::Record(record) => history_line(room, &record),
        ArchiveItem::Blob(blob) => to_line(&ExtraLine::Blob(blob)),
        ArchiveItem::Document(document) => to_line(&ExtraLine::Document(document)),
        ArchiveItem::Diagnostic(diagnostic) => to_line(&ExtraLine::Diagnostic(diagnostic)),
    }
}

fn to_line(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::invalid)
}
