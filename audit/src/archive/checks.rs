//! What an archive may hold. Anyone can hash, so its contents are held to the rules of a journal, and to what both
//! backends can store. A restore that the database stopped halfway would leave a marker in the true archive's way.

use std::collections::BTreeSet;
use std::sync::Arc;

use roomlog_core::text::excerpt;
use roomlog_core::{
    Limits, Record, Refusal, RequestDigest, Room, check_name, check_payload, commitments, limits,
};
use roomlog_event_store::{Blob, Diagnostic};

use crate::order::{Order, require};

/// Whatever any setting lets a journal hold.
pub(super) const WIDEST: Limits = Limits {
    payload_bytes: limits::COMMIT_BYTES,
    json_depth: limits::MOST_JSON_DEPTH,
    commit_events: limits::MOST_COMMIT_EVENTS,
};

/// A blob's kind and key together. PostgreSQL cannot index much more.
const BLOB_NAME_BYTES: usize = 2048;

/// Many times what a host writes. A restore holds all of a room's diagnostics in memory.
const DIAGNOSTIC_BYTES: usize = 64 << 10;

/// Checks one room's records in order.
pub(super) struct Journal {
    order: Order,
    /// A digest of each command id so far, which is smaller than most ids.
    commands: BTreeSet<[u8; 16]>,
}

impl Journal {
    pub fn new(room: Arc<Room>) -> Self {
        Self {
            order: Order::new(room),
            commands: BTreeSet::new(),
        }
    }

    pub fn follow(&mut self, record: &Record) -> Result<(), Refusal> {
        check_record(record)?;
        self.order.check(record)?;
        if record.commit_index == 0
            && !self
                .commands
                .insert(RequestDigest::of("", &record.command).0)
        {
            return Err(format!(
                "two commits have the command id {}",
                excerpt(&record.command)
            )
            .into());
        }
        self.order.follow(record);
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
    record
        .cause
        .iter()
        .try_for_each(|cause| check_name("cause", cause))?;
    record
        .checkout()
        .and_then(|checkout| checkout.reason)
        .map_or(Ok(()), |reason| check_name("reason", &reason))?;
    require(
        i32::try_from(record.version).is_ok_and(|version| version > 0),
        "the type's version is out of range",
    )?;
    check_payload(&record.data, &WIDEST)?;
    if record.personal.is_empty() {
        return Ok(());
    }
    let committed: BTreeSet<_> = commitments(&record.data)
        .map(|commitment| commitment.0)
        .collect();
    record.personal.iter().try_for_each(|text| {
        check_name("subject", &text.subject).and(check_payload(text.json(), &WIDEST))?;
        let matches = text.is_genuine() && committed.contains(&text.commitment.0);
        Ok(require(
            matches,
            "a personal text does not match its commitment",
        )?)
    })
}

pub(super) fn check_blob(blob: &Blob) -> Result<(), Refusal> {
    check_texts(
        "a blob's kind and key",
        &[&blob.kind, &blob.key],
        BLOB_NAME_BYTES,
    )
}

pub(super) fn check_diagnostic(
    Diagnostic {
        host,
        event,
        reason,
        ..
    }: &Diagnostic,
) -> Result<(), Refusal> {
    check_texts(
        "a diagnostic's texts",
        &[host, event, reason],
        DIAGNOSTIC_BYTES,
    )
}

fn check_texts(what: &str, texts: &[&str], limit: usize) -> Result<(), Refusal> {
    if texts.iter().map(|text| text.len()).sum::<usize>() > limit {
        Err(format!("{what} pass the limit of {limit} bytes").into())
    } else if texts.iter().any(|text| text.contains('\0')) {
        Err(format!("{what} cannot hold U+0000").into())
    } else {
        Ok(())
    }
}
