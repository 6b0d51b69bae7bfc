//! An event's shape, read out of its JSON Schema as sorted `path: fact` lines.
//!
//! The schema itself will not do: schemars restructures it when a doc comment is added or a type is
//! renamed.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// Keywords that say nothing about which payloads are accepted.
const ANNOTATIONS: &[&str] = &[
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

/// The shape of each variant's content, given the schema of an enum in serde's default
/// representation.
pub fn variant_shapes(root: &Value) -> BTreeMap<String, Vec<String>> {
    let alternatives = match root["oneOf"].as_array() {
        Some(alternatives) => alternatives,
        None => std::slice::from_ref(root),
    };

    let mut shapes = BTreeMap::new();
    for alternative in alternatives {
        for name in unit_variants(alternative) {
            shapes.insert(name.to_owned(), vec!["data: nothing".to_owned()]);
        }
        for (name, content) in entries(&alternative["properties"]) {
            shapes.insert(name.clone(), content_shape(root, content));
        }
    }
    shapes
}

/// The names of the variants that have no content.
fn unit_variants(alternative: &Value) -> Vec<&str> {
    let mut names = Vec::new();
    if let Some(allowed) = alternative["enum"].as_array() {
        names.extend(allowed.iter().filter_map(Value::as_str));
    }
    if let Some(name) = alternative["const"].as_str() {
        names.push(name);
    }
    names
}

fn content_shape(root: &Value, content: &Value) -> Vec<String> {
    let mut visitor = SchemaVisitor {
        root,
        lines: BTreeSet::new(),
        enclosing: Vec::new(),
    };
    visitor.visit_schema("data", content);
    visitor.lines.into_iter().collect()
}

struct SchemaVisitor<'a> {
    root: &'a Value,
    lines: BTreeSet<String>,
    /// The references that lead here, to stop at a type that holds itself.
    enclosing: Vec<&'a str>,
}

impl<'a> SchemaVisitor<'a> {
    fn add_line(&mut self, path: &str, fact: impl std::fmt::Display) {
        self.lines.insert(format!("{path}: {fact}"));
    }

    fn visit_schema(&mut self, path: &str, schema: &'a Value) {
        if schema.as_bool() == Some(false) {
            self.add_line(path, "forbidden");
        }
        for (keyword, value) in entries(schema) {
            if !ANNOTATIONS.contains(&keyword.as_str()) {
                self.visit_keyword(path, keyword, value);
            }
        }
    }

    fn visit_keyword(&mut self, path: &str, keyword: &str, value: &'a Value) {
        match keyword {
            "$ref" => self.visit_reference(path, value.as_str().unwrap_or_default()),
            "type" => {
                for kind in one_or_many(value).iter().filter_map(Value::as_str) {
                    self.add_line(path, kind);
                }
            }
            "const" | "enum" => {
                for allowed in one_or_many(value) {
                    self.add_line(path, format_args!("may be {}", sorted(allowed)));
                }
            }
            "required" => {
                for name in one_or_many(value).iter().filter_map(Value::as_str) {
                    self.add_line(&format!("{path}.{name}"), "required");
                }
            }
            "allOf" | "anyOf" | "oneOf" => {
                for alternative in one_or_many(value) {
                    let label = variant_label(alternative);
                    self.visit_schema(&format!("{path}{label}"), alternative);
                }
            }
            "items" | "additionalProperties" | "propertyNames" => {
                self.visit_schema(&format!("{path}.<{keyword}>"), value);
            }
            "prefixItems" => {
                for (index, item) in one_or_many(value).iter().enumerate() {
                    self.visit_schema(&format!("{path}.{index}"), item);
                }
            }
            "properties" | "patternProperties" => {
                for (name, property) in entries(value) {
                    let field_path = format!("{path}.{name}");
                    self.add_line(&field_path, "a field");
                    self.visit_schema(&field_path, property);
                }
            }
            _ => self.add_line(path, format_args!("{keyword} {}", sorted(value))),
        }
    }

    fn visit_reference(&mut self, path: &str, reference: &'a str) {
        let levels_up = self
            .enclosing
            .iter()
            .rev()
            .position(|outer| *outer == reference);
        if let Some(levels) = levels_up {
            self.add_line(path, format_args!("recursive {levels}"));
            return;
        }

        let Some(target) = self.root.pointer(reference.trim_start_matches('#')) else {
            return;
        };
        self.enclosing.push(reference);
        self.visit_schema(path, target);
        self.enclosing.pop();
    }
}

/// Tells an enum's variants apart, by their tag or else by their fields, so that a field cannot
/// move unnoticed.
fn variant_label(variant: &Value) -> String {
    let fields = &variant["properties"];
    let mut names: Vec<_> = entries(fields)
        .filter_map(|(_, field)| field["const"].as_str())
        .collect();
    if names.is_empty() {
        names = entries(fields).map(|(name, _)| name.as_str()).collect();
    }
    if names.is_empty() {
        return String::new();
    }

    names.sort_unstable();
    format!("({})", names.join(", "))
}

/// An object's keys and values. Anything else has none.
fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// An array's elements, or else the value itself.
fn one_or_many(value: &Value) -> &[Value] {
    match value.as_array() {
        Some(elements) => elements,
        None => std::slice::from_ref(value),
    }
}

/// Any crate in a build can make serde_json keep keys in the order written.
fn sorted(value: &Value) -> Value {
    let mut value = value.clone();
    value.sort_all_objects();
    value
}
