//! JSON objects passed through with their order and their values untouched.

use std::fmt;

use roomlog_projections::Row;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

/// A read model's row as one object: its room, its key and its own fields.
#[derive(Serialize)]
pub(crate) struct FlatRow {
    room: String,
    key: String,
    #[serde(flatten)]
    fields: Fields,
}

impl TryFrom<Row<String>> for FlatRow {
    type Error = serde_json::Error;

    fn try_from(Row { room, key, data }: Row<String>) -> serde_json::Result<Self> {
        Ok(Self {
            room,
            key,
            fields: serde_json::from_str(&data)?,
        })
    }
}

/// A JSON object's fields in the order written, with their values untouched.
pub(crate) struct Fields(pub Vec<(String, Box<RawValue>)>);

impl Serialize for Fields {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some(field) = fields.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
