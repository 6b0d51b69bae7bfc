//! The commitment that stands for a personal value once it has left its command.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use roomlog_core::{Hash, PersonalText, Refusal, Salt};
use roomlog_schemas::{Layout, Shape};
use schemars::generate::Contract;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Stands for someone's personal value in an event, the state, a view or a row.
///
/// Folds and read models cannot see the value. Views and queries show it in this one's place, or
/// null once erased.
#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Personal<T>([u8; 32], PhantomData<fn() -> T>);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Marker {
    #[serde(rename = "$personal")]
    commitment: Hash,
}

impl<T> Personal<T> {
    pub(crate) fn of(commitment: Hash) -> Self {
        Self(commitment.0, PhantomData)
    }
}

impl<T: Serialize> Personal<T> {
    /// Commits to a value of `subject`, with a salt that must be secret and random. It is for
    /// history lines of your own, whose `personal` field takes the text.
    pub fn seal(subject: &str, value: &T, salt: Salt) -> Result<(Self, PersonalText), Refusal> {
        let json = serde_json::to_string(value).map_err(Refusal::invalid)?;
        let text = PersonalText::seal(subject, &json, salt)?;
        Ok((Self::of(text.commitment), text))
    }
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

impl<T> fmt::Debug for Personal<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Personal({})", Hash(self.0))
    }
}

impl<T> Serialize for Personal<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let commitment = Hash(self.0);
        Marker { commitment }.serialize(serializer)
    }
}

impl<'de, T> Deserialize<'de> for Personal<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // What stands in a commitment's place by mistake is most likely the text, which serde's
        // message would quote.
        let marker = Marker::deserialize(deserializer)
            .map_err(|_| D::Error::custom("expected a commitment, as {\"$personal\":HASH}"))?;
        Ok(Self::of(marker.commitment))
    }
}

impl<T: 'static> Shape for Personal<T> {
    fn describe(layout: &mut Layout) {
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
            Contract::Serialize => json_schema!({
                "anyOf": [generator.subschema_for::<T>(), { "type": "null" }],
                "x-personal": true,
            }),
            _ => json_schema!({
                "type": "object",
                "properties": { "$personal": { "type": "string" } },
                "required": ["$personal"],
            }),
        }
    }
}
