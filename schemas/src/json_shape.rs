//! An event's shape, read out of its JSON Schema as sorted `path: fact` lines.
//!
//! The schema itself will not do: schemars restructures it when a doc comment is added or a type is renamed.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// Keywords that say nothing about which payloads are accepted.
const NOTES: &[&str] = &[
    "$comment",
    "$defs",
    "$schema",
    "deprecated",
    "description",
    "examples",
    "readOnly",
    "title",
    "writeOnly",
];

/// The shape of each variant's content, given the schema of an enum in serde's default representation.
pub fn variant_shapes(root: &Value) -> BTreeMap<String, Vec<String>> {
    let alternatives = root["oneOf"]
        .as_array()
        .map_or(std::slice::from_ref(root), Vec::as_slice);
    let mut shapes = BTreeMap::new();
    for alternative in alternatives {
        let units = alternative["enum"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([&alternative["const"]]);
        shapes.extend(
            units
                .filter_map(Value::as_str)
                .map(|name| (name.to_owned(), vec!["data: nothing".to_owned()])),
        );
        for (name, content) in alternative["properties"].as_object().into_iter().flatten() {
            let mut walk = Walk {
                root,
                lines: BTreeSet::new(),
                following: Vec::new(),
            };
            walk.schema("data", content);
            shapes.insert(name.clone(), walk.lines.into_iter().collect());
        }
    }
    shapes
}

struct Walk<'a> {
    root: &'a Value,
    lines: BTreeSet<String>,
    /// The references that lead here, to stop at a type that holds itself.
    following: Vec<&'a str>,
}

impl<'a> Walk<'a> {
    fn note(&mut self, path: &str, fact: impl std::fmt::Display) {
        self.lines.insert(format!("{path}: {fact}"));
    }

    fn schema(&mut self, path: &str, schema: &'a Value) {
        if schema == false {
            self.note(path, "forbidden");
        }
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let each = || {
                value
                    .as_array()
                    .map_or(std::slice::from_ref(value), Vec::as_slice)
            };
            match keyword.as_str() {
                note if NOTES.contains(&note) => {}
                "$ref" => self.reference(path, value.as_str().unwrap_or_default()),
                "type" => each()
                    .iter()
                    .filter_map(Value::as_str)
                    .for_each(|kind| self.note(path, kind)),
                "const" | "enum" => each().iter().for_each(|allowed| {
                    self.note(path, format_args!("may be {}", sorted(allowed)))
                }),
                "required" => each()
                    .iter()
                    .filter_map(Value::as_str)
                    .for_each(|name| self.note(&format!("{path}.{name}"), "required")),
                "allOf" | "anyOf" | "oneOf" => each()
                    .iter()
                    .for_each(|option| self.schema(&format!("{path}{}", label(option)), option)),
                "items" | "additionalProperties" | "propertyNames" => {
                    self.schema(&format!("{path}.<{keyword}>"), value)
                }
                "prefixItems" => (0..)
                    .zip(each())
                    .for_each(|(index, item)| self.schema(&format!("{path}.{index}"), item)),
                "properties" | "patternProperties" => {
                    for (name, property) in value.as_object().into_iter().flatten() {
                        self.note(&format!("{path}.{name}"), "a field");
                        self.schema(&format!("{path}.{name}"), property);
                    }
                }
                _ => self.note(path, format_args!("{keyword} {}", sorted(value))),
            }
        }
    }

    fn reference(&mut self, path: &str, reference: &'a str) {
        if let Some(levels) = self
            .following
            .iter()
            .rev()
            .position(|followed| *followed == reference)
        {
            return self.note(path, format_args!("recursive {levels}"));
        }
        self.following.push(reference);
        self.schema(
            path,
            self.root
                .pointer(reference.trim_start_matches('#'))
                .unwrap_or(&Value::Null),
        );
        self.following.pop();
    }
}

/// Tells an enum's variants apart, by their tag or else by their fields, so that a field cannot move unnoticed.
fn label(option: &Value) -> String {
    let fields = || option["properties"].as_object().into_iter().flatten();
    let mut names: Vec<_> = fields()
        .filter_map(|(_, field)| field["const"].as_str())
        .collect();
    if names.is_empty() {
        names = fields().map(|(name, _)| name.as_str()).collect();
    }
    names.sort_unstable();
    if names.is_empty() {
        String::new()
    } else {
        format!("({})", names.join(", "))
    }
}

/// Any crate in a build can make serde_json keep keys in the order written.
fn sorted(value: &Value) -> Value {
    let mut value = value.clone();
    value.sort_all_objects();
    value
}
