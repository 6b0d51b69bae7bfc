//! Commands and client messages on the wire: `{"type": VARIANT, …the variant's fields}`.
//!
//! serde's own internal tagging buffers values, which rounds large numbers and cannot hold raw
//! JSON.

use std::collections::{BTreeMap, BTreeSet};

use schemars::Schema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::refusal::Refusal;
use crate::text::{excerpt, json_cause};
use crate::variant;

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
    let known_kinds = variant::names::<T>().unwrap_or_default();
    if !known_kinds.contains(&kind) {
        return Err(Refusal::invalid(format_args!(
            "unknown type {}",
            excerpt(kind)
        )));
    }
    variant::decode(kind, &message.fields())
}

/// Writes such an enum.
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
    let root = schema.as_value();
    let alternatives = match root["oneOf"].as_array() {
        Some(alternatives) => alternatives.as_slice(),
        None => std::slice::from_ref(root),
    };

    let mut tagged = Vec::new();
    for alternative in alternatives {
        for (name, fields) in variants_in(alternative, root) {
            let mut variant = with_type_field(name, fields)?;
            if let Some(description) = alternative.get("description") {
                variant["description"] = description.clone();
            }
            tagged.push(variant);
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

/// The names of each variant's fields, from what [`schema`] gave.
pub(crate) fn field_names(schema: &Schema) -> BTreeMap<String, BTreeSet<String>> {
    let mut by_kind = BTreeMap::new();
    for variant in schema.as_value()["oneOf"].as_array().into_iter().flatten() {
        let properties = &variant["properties"];
        if let Some(kind) = properties["type"]["const"].as_str()
            && let Some(fields) = properties.as_object()
        {
            by_kind.insert(kind.to_owned(), fields.keys().cloned().collect());
        }
    }
    by_kind
}

/// The name of each variant that one alternative of an enum's schema covers, with its content's
/// schema.
fn variants_in<'a>(alternative: &'a Value, root: &Value) -> Vec<(&'a str, Value)> {
    let mut variants = Vec::new();
    let no_fields = json!({ "type": "object" });

    if let Some(names) = alternative["enum"].as_array() {
        for name in names.iter().filter_map(Value::as_str) {
            variants.push((name, no_fields.clone()));
        }
    }
    if let Some(name) = alternative["const"].as_str() {
        variants.push((name, no_fields));
    }
    if let Some(properties) = alternative["properties"].as_object() {
        for (name, content) in properties {
            let content = referred_to(content, root).unwrap_or(content);
            variants.push((name.as_str(), content.clone()));
        }
    }
    variants
}

fn referred_to<'a>(schema: &Value, root: &'a Value) -> Option<&'a Value> {
    let reference = schema["$ref"].as_str()?;
    root.pointer(reference.trim_start_matches('#'))
}

fn with_type_field(name: &str, mut fields: Value) -> Result<Value, String> {
    if fields["type"] != "object" || !fields["properties"]["type"].is_null() {
        return Err(format!(
            "{name} must have named fields, none of them called `type`"
        ));
    }
    fields["properties"]["type"] = json!({ "const": name });

    let mut required = fields["required"].as_array().cloned().unwrap_or_default();
    required.push(json!("type"));
    fields["required"] = required.into();
    Ok(fields)
}
