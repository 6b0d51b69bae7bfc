//! Erasing a subject's texts from an archive. No hash in the journal changes.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use roomlog_core::{Record, Result, Time};
use roomlog_event_store::{RecordedErasure, Store};

use super::describe::ERASURES_LISTED;
use super::lines::damaged;
use super::manifest::ArchiveManifest;
use super::reader::{ArchiveItem, ArchiveReader};
use super::write::{ArchiveWriter, PARTIAL_FOLDER, PARTIAL_PREFIX, item_line};
use crate::new_file::{NewFile, files_starting_with, unwritable};

/// What an archive holds of one subject.
pub(crate) struct Traces {
    pub manifest: ArchiveManifest,
    /// How many of the subject's texts are not erased.
    pub texts: u64,
    /// The names of the documents that the subject wrote in.
    pub documents: Vec<String>,
}

/// Finds what an archive holds of a subject, and checks the whole file on the way.
pub(crate) fn find_traces(store: &Store, path: &Path, subject: &str) -> Result<Traces> {
    let mut file = ArchiveReader::open(path, store)?;
    let mut texts = 0;
    let mut documents = Vec::new();
    while let Some(item) = file.next()? {
        match item {
            ArchiveItem::Record(record) => {
                for text in &record.personal {
                    if text.subject == subject && text.salt.is_some() {
                        texts += 1;
                    }
                }
            }
            ArchiveItem::Document(document)
                if document.writers.iter().any(|one| one == subject) =>
            {
                documents.push(document.name);
            }
            _ => {}
        }
    }
    Ok(Traces {
        manifest: file.manifest,
        texts,
        documents,
    })
}

/// A text that an archive still holds, although its subject was erased after it was written.
pub(crate) struct UnerasedText {
    pub position: u64,
    pub subject: String,
}

/// Finds the first. `erased` has the time of each subject's latest erasure.
pub(crate) fn find_unerased_text(
    store: &Store,
    path: &Path,
    erased: &BTreeMap<String, Time>,
) -> Result<Option<UnerasedText>> {
    let mut file = ArchiveReader::open(path, store)?;
    while let Some(ArchiveItem::Record(record)) = file.next()? {
        for text in record.personal.iter().filter(|text| text.salt.is_some()) {
            let erasure = erased.get(text.subject.as_str());
            if erasure.is_some_and(|erasure| record.time <= *erasure) {
                return Ok(Some(UnerasedText {
                    position: record.position,
                    subject: text.subject.to_string(),
                }));
            }
        }
    }
    Ok(None)
}

/// Writes the file again without the subject's texts, and puts that in its place once it has been
/// read back.
pub(crate) fn erase_texts(store: &Store, path: &Path, erasure: &RecordedErasure) -> Result<()> {
    // First, so that another erasure has either replaced the file by the time it is read, or fails.
    let file = NewFile::start_replacing(path, PARTIAL_PREFIX)?;
    let mut old = ArchiveReader::open(path, store)?;
    let room = store.room(&old.manifest.room, &old.manifest.cartridge)?;

    // It accounts for the null texts to a verification that has no database.
    let mut manifest = old.manifest.clone();
    manifest
        .erasures
        .retain(|earlier| earlier.subject != erasure.subject);
    manifest.erasures.insert(0, erasure.clone());
    manifest.erasures.truncate(ERASURES_LISTED);

    let mut writer = ArchiveWriter::start(&file, &manifest)?;
    while let Some(mut item) = old.next()? {
        if let ArchiveItem::Record(record) = &mut item {
            erase_from_record(record, &erasure.subject);
        }
        writer.write(item_line(&room, item)?)?;
    }
    writer.finish()?;

    let left = find_traces(store, file.partial_path(), &erasure.subject)?;
    if left.manifest != manifest || left.texts > 0 {
        return Err(damaged("the new file does not read back as it was written").into());
    }
    file.replace()
}

fn erase_from_record(record: &mut Record, subject: &str) {
    for text in &mut record.personal {
        if text.subject == subject {
            text.salt = None;
            text.value = None;
        }
    }
}

/// Removes the files that an archiving which was killed has left in a folder. They may hold
/// anyone's text, and their rooms are still in the database. An archiving that is under way then
/// fails.
pub fn remove_partial_files(folder: &Path) -> Result<()> {
    for folder in [folder, &folder.join(PARTIAL_FOLDER)] {
        for partial in files_starting_with(folder, PARTIAL_PREFIX) {
            match std::fs::remove_file(partial) {
                // Its own run has just named or discarded it.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => removed.map_err(|error| unwritable(folder, error))?,
            }
        }
    }
    Ok(())
}
