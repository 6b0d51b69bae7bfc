//! A read model's fields and indexes, and how an indexed value becomes bytes that sort.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use roomlog_core::text::excerpt;
use roomlog_core::{Refusal, Time};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

/// The rows table has this many index columns.
const INDEXES: usize = 4;

/// A row's sortable bytes for each index column; empty where it has no value.
pub(crate) type IndexValues = [Vec<u8>; INDEXES];

/// Bytes in an indexed text. With the row's key it must fit in an index entry.
const INDEXED_BYTES: usize = 1024;

/// PostgreSQL's limit on the name of a view's column.
const LONGEST_FIELD_NAME: usize = 63;

/// What a build's rows look like. It is stored, so that a binary with another version can query
/// them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RowSchema {
    pub cartridge: Option<String>,
    pub fields: BTreeMap<String, FieldKind>,
    pub indexes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FieldKind {
    Boolean,
    Integer,
    Number,
    Text,
    Time,
    Json,
}

impl RowSchema {
    /// From a row type's JSON Schema, with its subschemas inlined.
    pub fn of(schema: &Value, cartridge: Option<&str>, indexes: &[&str]) -> Result<Self, String> {
        let properties = schema["properties"]
            .as_object()
            .ok_or("its row must be a struct with named fields")?;
        let fields: BTreeMap<_, _> = properties
            .iter()
            .map(|(name, field)| (name.clone(), FieldKind::of(field)))
            .collect();

        check_field_names(&fields)?;
        check_indexes(&fields, indexes)?;
        Ok(Self {
            cartridge: cartridge.map(Into::into),
            fields,
            indexes: indexes.iter().map(|name| (*name).into()).collect(),
        })
    }

    pub fn index_values(&self, row: &str) -> Result<IndexValues, Refusal> {
        let mut values = IndexValues::default();
        if self.indexes.is_empty() {
            return Ok(values);
        }

        let fields = field_values(row)?;
        for (value, name) in values.iter_mut().zip(&self.indexes) {
            let bytes = self.index_named(name).bytes_of_row(&fields);
            *value = bytes.map_err(|fault| fault.at(name))?;
        }
        Ok(values)
    }

    /// The index that a query names, with the number of the column that holds it. A stored schema
    /// may be damaged, and then it has none.
    pub fn index(&self, name: &str) -> Option<(usize, Index<'_>)> {
        let declared: Vec<_> = self.indexes.iter().map(String::as_str).collect();
        check_indexes(&self.fields, &declared).ok()?;

        let slot = declared.iter().position(|declared| *declared == name)?;
        Some((slot, self.index_named(&self.indexes[slot])))
    }

    fn index_named<'a>(&self, name: &'a str) -> Index<'a> {
        let (group, field) = split_index(name);
        Index {
            group: group.map(|group| (group, self.fields[group])),
            field,
            kind: self.fields[field],
        }
    }
}

/// An order of rows by one field, perhaps within each value of another.
#[derive(Clone, Copy)]
pub(crate) struct Index<'a> {
    group: Option<(&'a str, FieldKind)>,
    field: &'a str,
    kind: FieldKind,
}

impl Index<'_> {
    /// What the bytes of every row in a group start with. Empty if the index has no groups.
    pub fn prefix(&self, within: Option<&str>) -> Result<Vec<u8>, Refusal> {
        match (self.group, within) {
            (None, None) => Ok(Vec::new()),
            (Some((_, kind)), Some(value)) => {
                let bytes = kind.sortable(value)?;
                let length = u8::try_from(bytes.len()).map_err(|_| {
                    Refusal::invalid("the first of an index's two fields has at most 254 bytes")
                })?;
                Ok([&[length], &bytes[..]].concat())
            }
            (Some((group, _)), None) => Err(Refusal::invalid(format_args!(
                "that index needs `within`: a value of {group}"
            ))),
            (None, Some(_)) => Err(Refusal::invalid("`within` is for an index of two fields")),
        }
    }

    pub fn bytes(&self, prefix: &[u8], value: &str) -> Result<Vec<u8>, Refusal> {
        Ok([prefix, &self.kind.sortable(value)?].concat())
    }

    /// Empty if the row lacks a value for either of the index's fields.
    fn bytes_of_row(&self, fields: &FieldValues) -> Result<Vec<u8>, Refusal> {
        let value_of = |field: &str| fields.get(field).map(|value| &**value);
        let Some(own) = value_of(self.field) else {
            return Ok(Vec::new());
        };
        let within = self.group.and_then(|(group, _)| value_of(group));
        if self.group.is_some() && within.is_none() {
            return Ok(Vec::new());
        }
        self.bytes(&self.prefix(within)?, own)
    }
}

/// Bytes that sort after those of every value with this prefix. No number has more than 16
/// bytes, and a text's first byte is 1.
pub(crate) fn past_prefix(prefix: &[u8]) -> Vec<u8> {
    [prefix, &[u8::MAX; 17]].concat()
}

fn split_index(name: &str) -> (Option<&str>, &str) {
    match name.split_once(',') {
        Some((group, field)) => (Some(group), field),
        None => (None, name),
    }
}

/// A row's fields that are not null, each as [`unquoted`] gives it.
type FieldValues<'a> = BTreeMap<&'a str, Cow<'a, str>>;

pub(crate) fn field_values(row: &str) -> Result<FieldValues<'_>, Refusal> {
    let fields: BTreeMap<&str, &RawValue> = serde_json::from_str(row).map_err(Refusal::invalid)?;
    let values = fields.into_iter().filter(|(_, json)| json.get() != "null");
    Ok(values
        .map(|(name, json)| (name, unquoted(json.get())))
        .collect())
}

/// Whether a JSON Schema has a personal value anywhere in it.
pub(crate) fn holds_personal_text(schema: &Value) -> bool {
    schema.to_string().contains("x-personal")
}

/// The names become columns of a SQL view, where case does not count.
fn check_field_names(fields: &BTreeMap<String, FieldKind>) -> Result<(), String> {
    let mut taken = BTreeSet::from(["room".to_owned(), "key".to_owned()]);
    for name in fields.keys() {
        let is_plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let is_new = taken.insert(name.to_ascii_lowercase());
        if !(1..=LONGEST_FIELD_NAME).contains(&name.len()) || !is_plain || !is_new {
            return Err(format!("its row cannot have a field named {name:?}"));
        }
    }
    Ok(())
}

fn check_indexes(fields: &BTreeMap<String, FieldKind>, indexes: &[&str]) -> Result<(), String> {
    for name in indexes {
        let is_sortable = |field| !matches!(fields.get(field), None | Some(FieldKind::Json));
        let (group, field) = split_index(name);
        if !is_sortable(field) || !group.is_none_or(is_sortable) {
            return Err(format!(
                "the index {name:?} must be a field that holds text, a number, a time or a \
                 boolean, or two with only a comma between"
            ));
        }
    }
    if indexes.len() > INDEXES {
        return Err(format!("it can have at most {INDEXES} indexes"));
    }
    Ok(())
}

/// The text of a JSON string, and any other value as it is written.
pub(crate) fn unquoted(json: &str) -> Cow<'_, str> {
    if json.starts_with('"')
        && let Ok(text) = serde_json::from_str::<String>(json)
    {
        return Cow::Owned(text);
    }
    Cow::Borrowed(json)
}

impl FieldKind {
    fn of(schema: &Value) -> Self {
        // What is stored of a personal value is its commitment.
        if holds_personal_text(schema) {
            return Self::Json;
        }

        let mut kinds = Self::alternatives(schema);
        kinds.dedup();
        match kinds[..] {
            [kind] => kind,
            _ => Self::Json,
        }
    }

    /// What a field may hold, other than null.
    fn alternatives(schema: &Value) -> Vec<Self> {
        let options = schema.get("anyOf").or(schema.get("oneOf"));
        if let Some(Value::Array(options)) = options {
            return options
                .iter()
                .filter(|option| option["type"] != "null")
                .map(Self::of)
                .collect();
        }

        match &schema["type"] {
            Value::Array(names) => names
                .iter()
                .filter(|name| *name != "null")
                .map(|name| Self::named(name, schema))
                .collect(),
            name => vec![Self::named(name, schema)],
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
        let bytes = match self {
            Self::Boolean => text.parse::<bool>().ok().map(|truth| vec![truth.into()]),
            Self::Integer => text.parse().ok().map(sortable_integer),
            Self::Time => Some(sortable_integer(text.parse::<Time>()?.micros().into())),
            Self::Number => text.parse().ok().and_then(sortable_number),
            Self::Text | Self::Json => sortable_text(text),
        };
        bytes.ok_or_else(|| self.misfit(text))
    }

    fn misfit(self, text: &str) -> Refusal {
        let wanted = match self {
            Self::Text => format!("text of at most {INDEXED_BYTES} bytes"),
            _ => format!("{self:?}").to_lowercase(),
        };
        Refusal::invalid(format_args!(
            "{} does not fit an index of {wanted}",
            excerpt(text)
        ))
    }
}

/// With the sign bit flipped, negative numbers come first.
fn sortable_integer(number: i128) -> Vec<u8> {
    let flipped = number.cast_unsigned() ^ (1 << 127);
    flipped.to_be_bytes().to_vec()
}

fn sortable_number(number: f64) -> Option<Vec<u8>> {
    const SIGN: u64 = 1 << 63;

    if number.is_nan() {
        return None;
    }
    // Adding zero makes -0 the same as 0.
    let bits = (number + 0.0).to_bits();
    // The bits of a negative number grow as it falls, so they are all flipped.
    let ordered = if bits & SIGN == 0 { bits | SIGN } else { !bits };
    Some(ordered.to_be_bytes().to_vec())
}

/// The first byte keeps an empty text apart from no value.
fn sortable_text(text: &str) -> Option<Vec<u8>> {
    if text.len() > INDEXED_BYTES {
        return None;
    }
    Some([&[1], text.as_bytes()].concat())
}
