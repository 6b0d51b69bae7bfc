//! JSON objects passed through with their order and their values untouched.

use std::fmt;

use roomlog_projections::Row;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

/// A read model's row as one object: its room, its key and its own fields.
#[derive(Serialize)]
pub(crate) struct FlatRow {
    /// A row across rooms has none.
    #[serde(skip_serializing_if = "String::is_empty")]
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
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FieldsVisitor)
    }
}

struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Fields;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Fields, A::Error> {
        let mut fields = Vec::new();
        while let Some(field) = object.next_entry()? {
            fields.push(field);
        }
        Ok(Fields(fields))
    }
}
