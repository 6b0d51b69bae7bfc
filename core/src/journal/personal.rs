//! Personal text: kept beside the journal, with only a salted commitment in the payload, so that it
//! can be erased.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::checks::{check_name, check_payload};
use super::digest::{Hash, Hasher, Salt};
use crate::limits::Limits;
use crate::refusal::Refusal;

const MARKER: &str = "\"$personal\"";

/// A commitment is written in hexadecimal.
const COMMITMENT_DIGITS: usize = 2 * size_of::<Hash>();

fn commit_to(subject: &str, json: &str, salt: Salt) -> Hash {
    Hasher::default()
        .fixed(&salt.0)
        .text(subject)
        .text(json)
        .hash()
}

/// The text behind a commitment.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PersonalText {
    /// What the payload holds.
    pub commitment: Hash,
    /// Whose it is: an opaque id, usually an actor's.
    pub subject: SmolStr,
    /// None once erased.
    pub salt: Option<Salt>,
    /// None once erased.
    pub value: Option<Box<RawValue>>,
}

impl PersonalText {
    /// Commits to a JSON value of `subject`, with a salt that must be secret and random.
    pub fn seal(subject: &str, json: &str, salt: Salt) -> Result<Self, Refusal> {
        // In JSON a line break can only be white space.
        let json = json.replace(['\n', '\r'], " ");
        Ok(Self {
            commitment: commit_to(subject, &json, salt),
            subject: subject.into(),
            salt: Some(salt),
            value: Some(RawValue::from_string(json).map_err(Refusal::invalid)?),
        })
    }

    /// The value as JSON; `null` once erased.
    pub fn json(&self) -> &str {
        self.value.as_deref().map_or("null", RawValue::get)
    }

    /// Whether it is erased, or is what its commitment was made from.
    pub fn is_genuine(&self) -> bool {
        match self.salt {
            Some(salt) => commit_to(&self.subject, self.json(), salt) == self.commitment,
            None => self.value.is_none(),
        }
    }

    pub(crate) fn check(&self, data: &str, limits: &Limits) -> Result<(), Refusal> {
        check_name("subject", &self.subject)?;
        check_payload(self.json(), limits)?;

        let is_mentioned = commitments(data).any(|commitment| commitment == self.commitment);
        if !self.is_genuine() || !is_mentioned {
            return Err(Refusal::invalid(
                "a personal text does not match any commitment in the payload",
            ));
        }
        Ok(())
    }
}

/// The value is left out, since a record that is printed for debugging may end in a log.
impl std::fmt::Debug for PersonalText {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("PersonalText")
            .field("commitment", &self.commitment)
            .field("subject", &self.subject)
            .field("erased", &self.salt.is_none())
            .finish_non_exhaustive()
    }
}

impl PartialEq for PersonalText {
    fn eq(&self, other: &Self) -> bool {
        self.commitment == other.commitment
            && self.subject == other.subject
            && self.salt == other.salt
            && self.json() == other.json()
    }
}

impl Eq for PersonalText {}

/// Every commitment in a JSON text.
pub fn commitments(json: &str) -> impl Iterator<Item = Hash> {
    markers(json).map(|(_, commitment)| commitment)
}

/// Inside a JSON string the marker's quotes would be escaped, so a plain search finds only real
/// ones.
fn markers(json: &str) -> impl Iterator<Item = (Range<usize>, Hash)> {
    memchr::memmem::find_iter(json.as_bytes(), MARKER).filter_map(|key| marker_at(json, key))
}

/// The place and the commitment of `{"$personal": "HASH"}`, given where its key starts.
fn marker_at(json: &str, key: usize) -> Option<(Range<usize>, Hash)> {
    let before = json[..key].trim_ascii_end().strip_suffix('{')?;

    let rest = &json[key + MARKER.len()..];
    let rest = rest.trim_ascii_start().strip_prefix(':')?;
    let rest = rest.trim_ascii_start().strip_prefix('"')?;
    let (digits, rest) = rest.split_at_checked(COMMITMENT_DIGITS)?;
    let rest = rest.strip_prefix('"')?;
    let after = rest.trim_ascii_start().strip_prefix('}')?;

    let commitment = digits.parse().ok()?;
    Some((before.len()..json.len() - after.len(), commitment))
}

/// Some of one room's personal texts, by commitment. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Texts(OrdMap<[u8; 32], Arc<PersonalText>>);

impl Texts {
    /// `json` with each commitment that is known here replaced by its value.
    pub fn resolve<'a>(&self, json: &'a str) -> Cow<'a, str> {
        if self.0.is_empty() {
            return Cow::Borrowed(json);
        }

        let mut resolved = String::new();
        let mut copied_to = 0;
        for (marker, commitment) in markers(json) {
            if let Some(text) = self.get(commitment) {
                resolved.push_str(&json[copied_to..marker.start]);
                resolved.push_str(text.json());
                copied_to = marker.end;
            }
        }
        if copied_to == 0 {
            return Cow::Borrowed(json);
        }
        resolved.push_str(&json[copied_to..]);
        Cow::Owned(resolved)
    }

    /// Like [`resolve`](Self::resolve), for a raw value.
    pub fn resolve_raw(&self, json: Box<RawValue>) -> Box<RawValue> {
        match self.resolve(json.get()) {
            Cow::Borrowed(_) => json,
            Cow::Owned(resolved) => RawValue::from_string(resolved).unwrap_or(json),
        }
    }

    /// The text behind a commitment.
    pub fn get(&self, commitment: Hash) -> Option<&PersonalText> {
        self.0.get(&commitment.0).map(Arc::as_ref)
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Forgets those that `json` does not mention.
    pub fn keep_those_in(&mut self, json: &str) {
        let mut all = std::mem::take(&mut self.0);
        for commitment in commitments(json) {
            if let Some(text) = all.remove(&commitment.0) {
                self.0.insert(commitment.0, text);
            }
        }
    }
}

impl Extend<PersonalText> for Texts {
    fn extend<I: IntoIterator<Item = PersonalText>>(&mut self, texts: I) {
        for text in texts {
            self.0.insert(text.commitment.0, Arc::new(text));
        }
    }
}
