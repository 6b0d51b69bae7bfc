//! What an archive may hold. Anyone can hash, so its contents are held to the rules of a journal,
//! and to what both backends can store. A restore that the database stopped halfway would leave a
//! marker in the true archive's way.

use std::collections::BTreeSet;
use std::sync::Arc;

use roomlog_core::text::excerpt;
use roomlog_core::{
    Limits, Record, Refusal, RequestDigest, Room, check_name, check_payload, commitments, limits,
};
use roomlog_event_store::{Blob, Diagnostic, StoredDocument};

use crate::order::{OrderChecker, require};

/// Whatever any setting lets a journal hold.
pub(super) const WIDEST_LIMITS: Limits = Limits {
    payload_bytes: limits::COMMIT_BYTES,
    json_depth: limits::MOST_JSON_DEPTH,
    commit_events: limits::MOST_COMMIT_EVENTS,
};

/// A blob's kind and key together. PostgreSQL cannot index much more.
const BLOB_NAME_BYTES: usize = 2048;

/// Many times what a host writes. A restore holds all of a room's diagnostics in memory.
const DIAGNOSTIC_BYTES: usize = 64 << 10;

/// The players' and the GMs' documents each have the limit.
const MOST_DOCUMENTS: usize = 2 * limits::DOCUMENTS;

/// Checks one room's records in order.
pub(super) struct RecordChecker {
    order: OrderChecker,
    /// A digest of each command id so far, which is smaller than most ids.
    commands: BTreeSet<[u8; 16]>,
}

impl RecordChecker {
    pub fn new(room: Arc<Room>) -> Self {
        Self {
            order: OrderChecker::new(room),
            commands: BTreeSet::new(),
        }
    }

    pub fn follow(&mut self, record: &Record) -> Result<(), Refusal> {
        check_record(record)?;
        self.order.check(record)?;
        if record.commit_index == 0 {
            self.note_command(&record.command)?;
        }
        self.order.follow(record);
        Ok(())
    }

    fn note_command(&mut self, id: &str) -> Result<(), Refusal> {
        let digest = RequestDigest::of("", id);
        let is_new = self.commands.insert(digest.0);
        if !is_new {
            return Err(format!("two commits have the command id {}", excerpt(id)).into());
        }
        Ok(())
    }

    pub fn check_end(&self) -> Result<(), Refusal> {
        Ok(self.order.check_end()?)
    }
}

fn check_record(record: &Record) -> Result<(), Refusal> {
    check_name("actor", &record.actor)?;
    check_name("event type", &record.kind)?;
    check_name("cartridge version", &record.cartridge_version)?;
    if let Some(cause) = &record.cause {
        check_name("cause", cause)?;
    }
    if let Some(checkout) = record.checkout()
        && let Some(reason) = &checkout.reason
    {
        check_name("reason", reason)?;
    }

    let is_in_range = i32::try_from(record.version).is_ok_and(|version| version > 0);
    require(is_in_range, "the type's version is out of range")?;
    check_payload(&record.data, &WIDEST_LIMITS)?;
    check_personal_texts(record)
}

fn check_personal_texts(record: &Record) -> Result<(), Refusal> {
    if record.personal.is_empty() {
        return Ok(());
    }

    let committed: BTreeSet<_> = commitments(&record.data)
        .map(|commitment| commitment.0)
        .collect();
    for text in &record.personal {
        check_name("subject", &text.subject)?;
        check_payload(text.json(), &WIDEST_LIMITS)?;
        let matches = text.is_genuine() && committed.contains(&text.commitment.0);
        require(matches, "a personal text does not match its commitment")?;
    }
    Ok(())
}

/// Checks one room's documents.
#[derive(Default)]
pub(super) struct DocumentChecker {
    names: BTreeSet<String>,
}

impl DocumentChecker {
    pub fn follow(&mut self, document: &StoredDocument) -> Result<(), Refusal> {
        check_name("document's name", &document.name)?;
        for writer in &document.writers {
            check_name("actor", writer)?;
        }

        let is_new = self.names.insert(document.name.clone());
        require(is_new, "two documents have one name")?;
        let is_within_limits = self.names.len() <= MOST_DOCUMENTS
            && document.writers.len() <= limits::DOCUMENT_WRITERS;
        require(is_within_limits, "it has too many documents or writers")?;
        Ok(())
    }
}

pub(super) fn check_blob(blob: &Blob) -> Result<(), Refusal> {
    let texts: [&str; 2] = [&blob.kind, &blob.key];
    check_storable("a blob's kind and key", &texts, BLOB_NAME_BYTES)
}

pub(super) fn check_diagnostic(diagnostic: &Diagnostic) -> Result<(), Refusal> {
    let texts: [&str; 3] = [&diagnostic.host, &diagnostic.event, &diagnostic.reason];
    check_storable("a diagnostic's texts", &texts, DIAGNOSTIC_BYTES)
}

fn check_storable(what: &str, texts: &[&str], limit: usize) -> Result<(), Refusal> {
    let bytes: usize = texts.iter().map(|text| text.len()).sum();
    if bytes > limit {
        return Err(format!("{what} pass the limit of {limit} bytes").into());
    }
    if texts.iter().any(|text| text.contains('\0')) {
        return Err(format!("{what} cannot hold U+0000").into());
    }
    Ok(())
}
