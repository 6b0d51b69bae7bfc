//! A read model's fields and indexes, and how an indexed value becomes bytes that sort.

use std::collections::BTreeMap;

use roomlog_core::text::excerpt;
use roomlog_core::{Refusal, Time};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

/// The rows table has this many index columns.
pub(crate) const INDEXES: usize = 4;

/// Bytes in an indexed text. With the row's key it must fit in an index entry.
const INDEXED_BYTES: usize = 1024;

/// What a build's rows look like. It is stored, so that a binary with another version can query them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub cartridge: Option<String>,
    pub fields: BTreeMap<String, Kind>,
    pub indexes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Boolean,
    Integer,
    Number,
    Text,
    Time,
    Json,
}

impl Shape {
    /// From a row type's schema, with its subschemas inlined.
    pub fn of(schema: &Value, cartridge: Option<&str>, indexes: &[&str]) -> Result<Self, String> {
        let fields = schema["properties"]
            .as_object()
            .ok_or("its row must be a struct with named fields")?;
        let fields: BTreeMap<_, _> = fields
            .iter()
            .map(|(name, field)| (name.clone(), Kind::of(field)))
            .collect();
        // The names become columns of a SQL view, where case does not count.
        let mut taken = std::collections::BTreeSet::from(["room".to_owned(), "key".to_owned()]);
        let plain = |name: &str| {
            (1..64).contains(&name.len())
                && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')
        };
        if let Some(name) = fields
            .keys()
            .find(|name| !plain(name) || !taken.insert(name.to_ascii_lowercase()))
        {
            return Err(format!("its row cannot have a field named {name:?}"));
        }
        if let Some(name) = indexes
            .iter()
            .find(|name| fields.get(**name).is_none_or(|kind| *kind == Kind::Json))
        {
            return Err(format!(
                "the index {name:?} must be a field that holds text, a number, a time or a boolean"
            ));
        } else if indexes.len() > INDEXES {
            return Err(format!("it can have at most {INDEXES} indexes"));
        }
        Ok(Self {
            cartridge: cartridge.map(Into::into),
            fields,
            indexes: indexes.iter().map(|name| (*name).into()).collect(),
        })
    }

    /// A row's value for each index; empty where it has none.
    pub fn index_values(&self, row: &str) -> Result<[Vec<u8>; INDEXES], Refusal> {
        let mut values = <[Vec<u8>; INDEXES]>::default();
        if !self.indexes.is_empty() {
            let fields: BTreeMap<&str, &RawValue> =
                serde_json::from_str(row).map_err(Refusal::invalid)?;
            for (value, name) in values.iter_mut().zip(&self.indexes) {
                let Some(json) = fields
                    .get(name.as_str())
                    .map(|json| json.get())
                    .filter(|json| *json != "null")
                else {
                    continue;
                };
                let text = json
                    .starts_with('"')
                    .then(|| serde_json::from_str::<String>(json).ok())
                    .flatten();
                *value = self.fields[name]
                    .sortable(text.as_deref().unwrap_or(json))
                    .map_err(|fault| fault.at(name))?;
            }
        }
        Ok(values)
    }
}

impl Kind {
    fn of(schema: &Value) -> Self {
        // What is stored of a personal value is its commitment.
        if schema.to_string().contains("x-personal") {
            return Self::Json;
        }
        let options = schema
            .get("anyOf")
            .or(schema.get("oneOf"))
            .and_then(Value::as_array);
        let mut kinds: Vec<_> = match (options, &schema["type"]) {
            (Some(options), _) => options
                .iter()
                .filter(|option| option["type"] != "null")
                .map(Self::of)
                .collect(),
            (None, Value::Array(types)) => types
                .iter()
                .filter(|name| *name != "null")
                .map(|name| Self::named(name, schema))
                .collect(),
            (None, name) => vec![Self::named(name, schema)],
        };
        kinds.dedup();
        if let [kind] = kinds[..] {
            kind
        } else {
            Self::Json
        }
    }

    fn named(name: &Value, schema: &Value) -> Self {
        match name.as_str() {
            Some("boolean") => Self::Boolean,
            Some("integer") => Self::Integer,
            Some("number") => Self::Number,
            Some("string") if schema["format"] == "date-time" => Self::Time,
            Some("string") => Self::Text,
            _ => Self::Json,
        }
    }

    /// Bytes that sort as the value does, on both backends. Never empty.
    pub fn sortable(self, text: &str) -> Result<Vec<u8>, Refusal> {
        let signed = |number: i128| (number.cast_unsigned() ^ (1 << 127)).to_be_bytes().to_vec();
        let bytes = match self {
            Self::Boolean => text.parse::<bool>().ok().map(|truth| vec![truth.into()]),
            Self::Integer => text.parse().ok().map(signed),
            Self::Time => Some(signed(text.parse::<Time>()?.micros().into())),
            Self::Number => text
                .parse::<f64>()
                .ok()
                .filter(|number| !number.is_nan())
                .map(|number| {
                    // Adding zero makes -0 the same as 0.
                    let bits = (number + 0.0).to_bits();
                    if bits >> 63 == 1 {
                        !bits
                    } else {
                        bits | 1 << 63
                    }
                    .to_be_bytes()
                    .to_vec()
                }),
            Self::Text | Self::Json => {
                (text.len() <= INDEXED_BYTES).then(|| [&[1], text.as_bytes()].concat())
            }
        };
        let wanted = if self == Self::Text {
            format!("text of at most {INDEXED_BYTES} bytes")
        } else {
            format!("{self:?}").to_lowercase()
        };
        bytes.ok_or_else(|| {
            Refusal::invalid(format_args!(
                "{} does not fit an index of {wanted}",
                excerpt(text)
            ))
        })
    }
}
