//! Personal text: kept beside the journal, with only a salted commitment in the payload, so that it can be erased.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::Range;

use schemars::generate::Contract;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::journal::Hasher;
use crate::{Hash, Limits, Refusal, Salt, check_name, check_payload};

const MARKER: &str = "\"$personal\"";

/// Stands for someone's personal value in an event, the state, a view or a row.
///
/// Folds and read models cannot see the value. Views and queries show it in this one's place, or null once erased.
#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Personal<T>([u8; 32], PhantomData<fn() -> T>);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Marker {
    #[serde(rename = "$personal")]
    commitment: Hash,
}

impl<T: Serialize> Personal<T> {
    /// Commits to a value of `subject`, with a salt that must be secret and random. Store the text with the event.
    pub fn seal(subject: &str, value: &T, salt: Salt) -> Result<(Self, PersonalText), Refusal> {
        let json = serde_json::to_string(value)
            .map_err(Refusal::invalid)?
            .replace(['\n', '\r'], " ");
        let commitment = commit_to(subject, &json, salt);
        let value = Some(RawValue::from_string(json).map_err(Refusal::invalid)?);
        Ok((
            Self(commitment.0, PhantomData),
            PersonalText {
                commitment,
                subject: subject.into(),
                salt: Some(salt),
                value,
            },
        ))
    }
}

fn commit_to(subject: &str, json: &str, salt: Salt) -> Hash {
    Hasher::default()
        .fixed(&salt.0)
        .text(subject)
        .text(json)
        .hash()
}

impl<T> Clone for Personal<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Personal<T> {}

impl<T> PartialEq for Personal<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Personal<T> {}

impl<T> std::fmt::Debug for Personal<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Personal({})", Hash(self.0))
    }
}

impl<T> Serialize for Personal<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Marker {
            commitment: Hash(self.0),
        }
        .serialize(serializer)
    }
}

impl<'de, T> Deserialize<'de> for Personal<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // What stands in a commitment's place by mistake is most likely the text, which serde's message would quote.
        let marker = Marker::deserialize(deserializer).map_err(|_| {
            serde::de::Error::custom("expected a commitment, as {\"$personal\":HASH}")
        })?;
        Ok(Self(marker.commitment.0, PhantomData))
    }
}

impl<T: 'static> roomlog_schemas::Shape for Personal<T> {
    fn describe(layout: &mut roomlog_schemas::Layout) {
        layout.is("commitment");
    }
}

/// What goes in is the commitment; what comes out is the value, or null.
impl<T: JsonSchema> JsonSchema for Personal<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Personal_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        match generator.contract() {
            Contract::Serialize => {
                json_schema!({ "anyOf": [generator.subschema_for::<T>(), { "type": "null" }], "x-personal": true })
            }
            _ => {
                json_schema!({ "type": "object", "properties": { "$personal": { "type": "string" } }, "required": ["$personal"] })
            }
        }
    }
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
    /// The value as JSON; `null` once erased.
    pub fn json(&self) -> &str {
        self.value.as_deref().map_or("null", RawValue::get)
    }

    /// Whether it is erased, or is what its commitment was made from.
    pub fn is_genuine(&self) -> bool {
        self.salt.map_or(self.value.is_none(), |salt| {
            commit_to(&self.subject, self.json(), salt) == self.commitment
        })
    }

    pub(crate) fn check(&self, data: &str, limits: &Limits) -> Result<(), Refusal> {
        check_name("subject", &self.subject).and(check_payload(self.json(), limits))?;
        match self.is_genuine() && commitments(data).any(|commitment| commitment == self.commitment)
        {
            true => Ok(()),
            false => Err(Refusal::invalid(
                "a personal text does not match any commitment in the payload",
            )),
        }
    }
}

/// Records, appends and rooms hold these, and what prints one of them for debugging may end in a log.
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
        (self.commitment, &self.subject, self.salt, self.json())
            == (other.commitment, &other.subject, other.salt, other.json())
    }
}

impl Eq for PersonalText {}

/// Every commitment in a JSON text.
pub fn commitments(json: &str) -> impl Iterator<Item = Hash> {
    markers(json).map(|(_, commitment)| commitment)
}

/// Inside a JSON string the marker's quotes would be escaped, so a plain search finds only real ones.
fn markers(json: &str) -> impl Iterator<Item = (Range<usize>, Hash)> {
    memchr::memmem::find_iter(json.as_bytes(), MARKER).filter_map(|found| {
        let start = json[..found].trim_ascii_end().strip_suffix('{')?.len();
        let value = json[found + MARKER.len()..]
            .trim_ascii_start()
            .strip_prefix(':')?
            .trim_ascii_start()
            .strip_prefix('"')?;
        let (digits, rest) = value.split_at_checked(64)?;
        let rest = rest
            .strip_prefix('"')?
            .trim_ascii_start()
            .strip_prefix('}')?;
        Some((start..json.len() - rest.len(), digits.parse().ok()?))
    })
}

/// Some of one room's personal texts, by commitment.
#[derive(Clone, Debug, Default)]
pub struct Texts(BTreeMap<[u8; 32], PersonalText>);

impl Texts {
    /// `json` with each commitment that is known here replaced by its value.
    pub fn resolve<'a>(&self, json: &'a str) -> Cow<'a, str> {
        let (mut resolved, mut done) = (String::new(), 0);
        for (marker, commitment) in markers(if self.0.is_empty() { "" } else { json }) {
            if let Some(text) = self.get(commitment) {
                resolved.extend([&json[done..marker.start], text.json()]);
                done = marker.end;
            }
        }
        if done == 0 {
            json.into()
        } else {
            (resolved + &json[done..]).into()
        }
    }

    /// The same for a raw value.
    pub fn resolve_raw(&self, json: Box<RawValue>) -> Box<RawValue> {
        match self.resolve(json.get()) {
            Cow::Borrowed(_) => json,
            Cow::Owned(resolved) => RawValue::from_string(resolved).unwrap_or(json),
        }
    }

    /// The text behind a commitment.
    pub fn get(&self, commitment: Hash) -> Option<&PersonalText> {
        self.0.get(&commitment.0)
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Forgets those that `json` does not mention.
    pub fn keep_those_in(&mut self, json: &str) {
        self.0 = commitments(json)
            .filter_map(|commitment| self.0.remove_entry(&commitment.0))
            .collect();
    }
}

impl Extend<PersonalText> for Texts {
    fn extend<I: IntoIterator<Item = PersonalText>>(&mut self, texts: I) {
        self.0
            .extend(texts.into_iter().map(|text| (text.commitment.0, text)));
    }
}
