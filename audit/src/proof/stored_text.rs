//! One personal text, held to its commitment. No I/O.

use roomlog_core::{Hash, PersonalText, Salt, check_name};
use roomlog_event_store::RawText;
use serde_json::value::RawValue;

/// A row of the table of texts.
pub(super) struct StoredText {
    pub room: i64,
    pub commitment: Vec<u8>,
    pub subject: String,
    pub position: u64,
    salt: Option<Vec<u8>>,
    value: Option<String>,
    /// Which of its subject's erasures is the first that can have taken it; 0 if it needs none.
    pub first_erasure: u64,
    is_in_its_record: bool,
    /// Whether an erasure of its subject that is no older than its record has finished. No write
    /// keeps such a text.
    is_due_to_be_null: bool,
}

impl StoredText {
    pub fn new(raw: RawText) -> Self {
        let is_due_to_be_null = match (raw.record_time, raw.erasure_time) {
            (Some(written), Some(erased)) => written <= erased,
            _ => false,
        };
        Self {
            room: raw.room,
            commitment: raw.commitment,
            subject: raw.subject,
            position: raw.position.try_into().unwrap_or(0),
            salt: raw.salt,
            value: raw.value,
            first_erasure: raw.first_erasure.try_into().unwrap_or(0),
            is_in_its_record: raw.offset_in_record.is_some_and(|offset| offset > 0),
            is_due_to_be_null,
        }
    }

    pub fn is_null(&self) -> bool {
        self.salt.is_none()
    }

    pub fn fault(&self) -> Option<&'static str> {
        if !self.is_well_formed() || !self.is_genuine() {
            Some("a personal text does not match its commitment")
        } else if !self.is_in_its_record {
            Some("a personal text is filed under a record that does not commit to it")
        } else if self.is_due_to_be_null && !self.is_null() {
            Some("a personal text is still there, or is back, after its subject's erasure")
        } else {
            None
        }
    }

    fn is_well_formed(&self) -> bool {
        self.commitment.len() == size_of::<Hash>() && check_name("subject", &self.subject).is_ok()
    }

    fn is_genuine(&self) -> bool {
        let Ok(value) = self.value.clone().map(RawValue::from_string).transpose() else {
            return false;
        };
        let text = PersonalText {
            commitment: Hash::from_stored(&self.commitment),
            subject: self.subject.as_str().into(),
            salt: self.salt.as_deref().map(Salt::from_stored),
            value,
        };
        text.is_genuine()
    }
}
