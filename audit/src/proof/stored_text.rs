//! One personal text, held to its commitment. No I/O.

use roomlog_core::{Hash, PersonalText, Salt, Time, check_name};
use roomlog_event_store::RawText;
use serde_json::value::RawValue;

pub(super) const MISFILED: &str =
    "a personal text is filed under a record that does not commit to it";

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
    is_findable: bool,
    /// Of its subject's latest finished erasure.
    pub erasure_time: Option<Time>,
}

impl StoredText {
    pub fn new(raw: RawText) -> Self {
        Self {
            room: raw.room,
            commitment: raw.commitment,
            subject: raw.subject,
            position: raw.position.try_into().unwrap_or(0),
            salt: raw.salt,
            value: raw.value,
            first_erasure: raw.first_erasure.try_into().unwrap_or(0),
            is_findable: raw.is_findable == 1,
            erasure_time: raw.erasure_time.map(Time::from_micros),
        }
    }

    pub fn is_null(&self) -> bool {
        self.salt.is_none()
    }

    pub fn fault(&self) -> Option<&'static str> {
        if !self.is_well_formed() || !self.is_genuine() {
            Some("a personal text does not match its commitment")
        } else if !self.is_findable {
            Some(MISFILED)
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
