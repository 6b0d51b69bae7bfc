//! Commands and client messages on the wire: `{"type": VARIANT, …the variant's fields}`.
//!
//! serde's own internal tagging buffers values, which rounds large numbers and cannot hold raw JSON.

use std::collections::BTreeMap;

use schemars::Schema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::text::{excerpt, json_cause};
use crate::{Refusal, variant};

/// A message with its type taken out.
pub(crate) struct Message<'a> {
    pub kind: String,
    fields: BTreeMap<String, &'a RawValue>,
}

impl<'a> Message<'a> {
    pub fn parse(json: &'a str) -> Result<Self, Refusal> {
        let malformed = |error| {
            Refusal::invalid(format_args!(
                "expected an object with a `type`: {}",
                json_cause(&error)
            ))
        };
        let mut fields: BTreeMap<String, &RawValue> =
            serde_json::from_str(json).map_err(malformed)?;
        let kind = fields.remove("type").map_or("null", RawValue::get);
        let kind = serde_json::from_str(kind).map_err(malformed)?;
        Ok(Self { kind, fields })
    }

    pub fn take(&mut self, field: &str) -> Option<&'a RawValue> {
        self.fields.remove(field)
    }

    /// The rest, as a JSON object.
    pub fn fields(&self) -> String {
        serde_json::to_string(&self.fields).expect("what was read as JSON can be written")
    }
}

/// Reads an enum that has serde's default representation.
pub fn decode<T: DeserializeOwned>(json: &str) -> Result<T, Refusal> {
    let message = Message::parse(json)?;
    let kind = message.kind.as_str();
    if !variant::names::<T>().unwrap_or_default().contains(&kind) {
        return Err(Refusal::invalid(format_args!(
            "unknown type {}",
            excerpt(kind)
        )));
    }
    variant::decode(kind, &message.fields())
}

/// Writes one.
pub fn encode(value: &impl Serialize) -> Result<Box<RawValue>, Refusal> {
    let (kind, fields) = variant::encode(value)?;
    join(&kind, &fields)
}

/// Puts the type in front of the fields, which are a JSON object.
pub(crate) fn join(kind: &str, fields: &str) -> Result<Box<RawValue>, Refusal> {
    let Some(rest) = fields.strip_prefix('{') else {
        return Err(Refusal::invalid(format_args!(
            "{kind} must have named fields"
        )));
    };
    let kind = Value::from(kind);
    let comma = if rest.trim_start() == "}" { "" } else { "," };
    RawValue::from_string(format!("{{\"type\":{kind}{comma}{rest}")).map_err(Refusal::invalid)
}

/// Turns the schema of such an enum into that of its wire form. Fails on a variant that has none.
pub fn schema(mut schema: Schema) -> Result<Schema, String> {
    let root = schema.as_value().clone();
    let alternatives = root["oneOf"]
        .as_array()
        .map_or(std::slice::from_ref(&root), Vec::as_slice);
    let mut tagged = Vec::new();
    for alternative in alternatives {
        let units = alternative["enum"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([&alternative["const"]]);
        let units = units
            .filter_map(Value::as_str)
            .map(|name| (name, json!({ "type": "object" })));
        let structs = alternative["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, content)| {
                let named = content["$ref"]
                    .as_str()
                    .and_then(|reference| root.pointer(reference.trim_start_matches('#')));
                (name.as_str(), named.unwrap_or(content).clone())
            });
        for (name, mut content) in units.chain(structs) {
            if content["type"] != "object" || !content["properties"]["type"].is_null() {
                return Err(format!(
                    "{name} must have named fields, none of them called `type`"
                ));
            }
            content["properties"]["type"] = json!({ "const": name });
            content["required"] = content["required"]
                .as_array()
                .into_iter()
                .flatten()
                .cloned()
                .chain([json!("type")])
                .collect();
            if let Some(description) = alternative.get("description") {
                content["description"] = description.clone();
            }
            tagged.push(content);
        }
    }
    for keyword in [
        "type",
        "enum",
        "const",
        "properties",
        "required",
        "additionalProperties",
    ] {
        schema.remove(keyword);
    }
    schema.insert("oneOf".into(), tagged.into());
    Ok(schema)
}
