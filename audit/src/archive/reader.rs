//! Reading an archive's contents, and checking them.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use roomlog_core::text::json_cause;
use roomlog_core::{Hash, Head, Record, Refusal, Result, Room, RoomKey};
use roomlog_event_store::{Blob, Diagnostic, Store, StoredDocument, exported_record};
use serde_json::Value;

use super::checks::{DocumentChecker, RecordChecker, check_blob, check_diagnostic};
use super::lines::{ArchiveLines, ExtraLine, damaged};
use super::manifest::{ArchiveManifest, FORMAT, FORMAT_VERSION};

pub(super) enum ArchiveItem {
    Record(Box<Record>),
    Blob(Blob),
    Document(StoredDocument),
    Diagnostic(Diagnostic),
}

/// Gives an archive's contents one at a time, and checks them as it goes. Only its end vouches for
/// the whole.
pub(super) struct ArchiveReader {
    lines: ArchiveLines,
    checker: RecordChecker,
    documents: DocumentChecker,
    pub manifest: ArchiveManifest,
    /// The head after the records so far.
    head: Head,
}

/// The hash of an archive's record at a position; the last hash if the archive ends sooner.
pub(crate) fn hash_at(path: &Path, position: u64) -> Result<Hash> {
    let mut reader = ArchiveReader::open_without_store(path)?;
    Ok(reader.hash_at(position)?)
}

/// Gives each of an archive's records in order, and then its room's head. The records are vouched
/// for only if this succeeds.
pub fn read_records(
    path: &Path,
    store: &Store,
    mut each: impl FnMut(&Record) -> Result<(), Refusal>,
) -> Result<Head> {
    let mut reader = ArchiveReader::open(path, store)?;
    while let Some(item) = reader.next()? {
        if let ArchiveItem::Record(record) = item {
            each(&record)?;
        }
    }
    Ok(reader.head)
}

/// An archive's first line, which nothing vouches for yet.
pub fn read_manifest_of(path: &Path) -> Result<ArchiveManifest> {
    Ok(open_lines(path)?.1)
}

impl ArchiveReader {
    /// The room gets the key that it has in `store`.
    pub fn open(path: &Path, store: &Store) -> Result<Self> {
        let (lines, manifest) = open_lines(path)?;
        let room = store.room(&manifest.room, &manifest.cartridge)?;
        Ok(Self::new(lines, manifest, room))
    }

    pub fn open_without_store(path: &Path) -> Result<Self> {
        let (lines, manifest) = open_lines(path)?;
        let room = Arc::new(Room {
            // A hash does not depend on where a room's rows are.
            key: RoomKey { part: 0, id: 0 },
            name: manifest.room.as_str().into(),
            cartridge: manifest.cartridge.as_str().into(),
        });
        Ok(Self::new(lines, manifest, room))
    }

    fn new(lines: ArchiveLines, manifest: ArchiveManifest, room: Arc<Room>) -> Self {
        let head = Head {
            time: manifest.time,
            next_due: manifest.next_due,
            ..Head::empty(room.clone())
        };
        Self {
            lines,
            checker: RecordChecker::new(room),
            documents: DocumentChecker::default(),
            manifest,
            head,
        }
    }

    /// None once the whole file has passed.
    pub fn next(&mut self) -> Result<Option<ArchiveItem>, Refusal> {
        let item = if self.head.position < self.manifest.position {
            self.next_record().map(Some)
        } else {
            self.next_extra()
        };
        item.map_err(|fault| {
            damaged(format_args!(
                "line {} of the archive of {}: {fault}",
                self.lines.number(),
                self.head.room
            ))
        })
    }

    /// Reads on to a position, and returns the hash there; the last hash if the archive ends
    /// sooner.
    pub fn hash_at(&mut self, position: u64) -> Result<Hash, Refusal> {
        let last = position.min(self.manifest.position);
        while self.head.position < last {
            self.next()?;
        }
        Ok(self.head.hash)
    }

    /// Checks the rest, and returns the manifest and the room's head.
    pub fn finish(mut self) -> Result<(ArchiveManifest, Head), Refusal> {
        while self.next()?.is_some() {}
        Ok((self.manifest, self.head))
    }

    fn next_record(&mut self) -> Result<ArchiveItem, Refusal> {
        let line = exported_record(self.lines.next()?)?;
        let mut record = line.record;

        let room = &self.head.room;
        let position = self.head.position + 1;
        let is_in_place = line.room == room.name
            && line.cartridge == room.cartridge
            && record.position == position;
        if !is_in_place || record.hash != record.expected_hash(room, self.head.hash) {
            return Err(damaged(format_args!(
                "the record does not match its hash at journal position {position}"
            )));
        }

        self.checker.follow(&record)?;
        self.head.advance(&mut record);
        Ok(ArchiveItem::Record(Box::new(record)))
    }

    fn next_extra(&mut self) -> Result<Option<ArchiveItem>, Refusal> {
        self.checker.check_end()?;

        let line = self.lines.next()?;
        match serde_json::from_str(line).map_err(malformed)? {
            ExtraLine::Blob(blob) => {
                check_blob(&blob)?;
                Ok(Some(ArchiveItem::Blob(blob)))
            }
            ExtraLine::Document(document) => {
                self.documents.follow(&document)?;
                Ok(Some(ArchiveItem::Document(document)))
            }
            ExtraLine::Diagnostic(diagnostic) => {
                check_diagnostic(&diagnostic)?;
                Ok(Some(ArchiveItem::Diagnostic(diagnostic)))
            }
            ExtraLine::End(digest) => {
                self.check_end(digest)?;
                Ok(None)
            }
        }
    }

    fn check_end(&mut self, digest: Hash) -> Result<(), Refusal> {
        let is_whole = self.lines.has_ended()? && digest == self.lines.digest();
        let is_as_declared =
            self.head.at == self.manifest.at && self.head.hash == self.manifest.hash;
        if !is_whole || !is_as_declared {
            return Err(damaged(
                "the contents do not match the manifest or the digest",
            ));
        }
        Ok(())
    }
}

/// The file's manifest, and the lines that follow it.
fn open_lines(path: &Path) -> Result<(ArchiveLines, ArchiveManifest), Refusal> {
    let file = File::open(path).map_err(|error| Refusal::invalid(error).at(path.display()))?;
    let mut lines = ArchiveLines::new(file);
    match read_manifest(&mut lines) {
        Ok(manifest) => Ok((lines, manifest)),
        Err(fault) => Err(fault.at(format_args!(
            "{} cannot be read as an archive",
            path.display()
        ))),
    }
}

fn read_manifest(lines: &mut ArchiveLines) -> Result<ArchiveManifest, Refusal> {
    let first: Value = lines.next()?.parse().map_err(malformed)?;
    if first["format"] != FORMAT {
        return Err(damaged("it has no manifest"));
    }
    if let Some(version) = first["format_version"].as_u64()
        && version > u64::from(FORMAT_VERSION)
    {
        return Err(Refusal::invalid(format_args!(
            "its format, {version}, needs a newer binary"
        )));
    }
    serde_json::from_value(first).map_err(malformed)
}

fn malformed(error: serde_json::Error) -> Refusal {
    damaged(json_cause(&error))
}
