//! Patterns, which stand for a place in every entity and every room: `/creatures/*/hp`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;

use super::paths::pointer_step;

/// The patterns of a state's objects that have fixed fields. A pattern is a JSON Pointer with `*`
/// for each key of a map and each index of a list.
#[derive(Clone, Debug, Default)]
pub struct Structs(BTreeSet<String>);

/// What an object or an array holds, by key or index.
pub type Members<'a> = BTreeMap<String, &'a RawValue>;

impl Structs {
    /// Notes that the objects at this pattern have fixed fields.
    pub fn add(&mut self, pattern: &str) {
        if !self.0.contains(pattern) {
            self.0.insert(pattern.into());
        }
    }

    /// Whether the objects at this pattern have fixed fields.
    pub fn contains(&self, pattern: &str) -> bool {
        self.0.contains(pattern)
    }

    /// Whether there may be any at this pattern, or inside it.
    pub fn has_any_within(&self, pattern: &str) -> bool {
        self.0.iter().any(|known| known.starts_with(pattern))
    }

    /// The pattern of a member of what is at `pattern`.
    pub fn step(&self, pattern: &str, key: &str) -> String {
        if self.contains(pattern) {
            format!("{pattern}{}", pointer_step(key))
        } else {
            format!("{pattern}/*")
        }
    }

    /// An object's or an array's members; none for any other value, or for a personal text's
    /// commitment.
    pub fn members(json: &RawValue) -> Option<Members<'_>> {
        if json.get().starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(json.get()).ok()?;
            let indexes = (0..).map(|index: usize| index.to_string());
            return Some(indexes.zip(items).collect());
        }
        if !json.get().starts_with('{') {
            return None;
        }
        let members: Members = serde_json::from_str(json.get()).ok()?;
        (!members.contains_key("$personal")).then_some(members)
    }
}
