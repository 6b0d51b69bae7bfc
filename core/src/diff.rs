//! The difference between two JSON texts, as a JSON Patch (RFC 6902).
//!
//! It works on the text: equal parts cost one comparison, and values are passed on exactly as they
//! were written.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::fields::pointer_step;

/// Below this depth a value is replaced whole. Each level parses its part of the text again.
const DEEPEST: usize = 8;

/// Items that may have left the front of an array, as in a log that keeps its latest lines.
const LONGEST_SHIFT: usize = 16;

/// One operation of a patch.
#[derive(Clone, Debug, serde::Serialize, schemars::JsonSchema)]
pub struct Change {
    /// `add`, `remove` or `replace`.
    pub op: &'static str,
    /// A JSON Pointer.
    pub path: String,
    /// The new value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Box<RawValue>>,
    /// The value that it replaces or removes, where the patch is for people to read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<Box<RawValue>>,
}

/// The changes that turn `old` into `new`. With `for_people` each also says what was there.
pub fn diff(old: &RawValue, new: &RawValue, for_people: bool) -> Vec<Change> {
    let mut differ = Differ {
        changes: Vec::new(),
        for_people,
    };
    differ.compare("", 0, old, new);
    differ.changes
}

struct Differ {
    changes: Vec<Change>,
    for_people: bool,
}

type Object<'a> = BTreeMap<String, &'a RawValue>;

impl Differ {
    fn compare(&mut self, path: &str, depth: usize, old: &RawValue, new: &RawValue) {
        if is_same(old, new) {
            return;
        }
        if depth < DEEPEST {
            if let Some((old, new)) = parse_both::<Object>('{', old, new) {
                self.compare_objects(path, depth, &old, &new);
                return;
            }
            if let Some((old, new)) = parse_both::<Vec<&RawValue>>('[', old, new) {
                self.compare_arrays(path, depth, &old, &new);
                return;
            }
        }
        self.push("replace", path.into(), Some(old), Some(new));
    }

    fn compare_objects(&mut self, path: &str, depth: usize, old: &Object, new: &Object) {
        for (name, was) in old {
            match new.get(name) {
                Some(value) if is_same(was, value) => {}
                Some(value) => self.compare(&member_path(path, name), depth + 1, was, value),
                None => self.remove(member_path(path, name), was),
            }
        }
        for (name, value) in new {
            if !old.contains_key(name) {
                self.add(member_path(path, name), value);
            }
        }
    }

    fn compare_arrays(&mut self, path: &str, depth: usize, old: &[&RawValue], new: &[&RawValue]) {
        let (gone, old) = old.split_at(count_gone_from_front(old, new));
        for was in gone {
            self.remove(format!("{path}/0"), was);
        }

        let shared = old.len().min(new.len());
        for index in 0..shared {
            if !is_same(old[index], new[index]) {
                self.compare(
                    &format!("{path}/{index}"),
                    depth + 1,
                    old[index],
                    new[index],
                );
            }
        }

        // From the end, so that no removal moves the next.
        for (index, was) in old.iter().enumerate().skip(shared).rev() {
            self.remove(format!("{path}/{index}"), was);
        }
        for (index, value) in new.iter().enumerate().skip(shared) {
            self.add(format!("{path}/{index}"), value);
        }
    }

    fn add(&mut self, path: String, value: &RawValue) {
        self.push("add", path, None, Some(value));
    }

    fn remove(&mut self, path: String, was: &RawValue) {
        self.push("remove", path, Some(was), None);
    }

    fn push(
        &mut self,
        op: &'static str,
        path: String,
        was: Option<&RawValue>,
        value: Option<&RawValue>,
    ) {
        let was = if self.for_people { was } else { None };
        self.changes.push(Change {
            op,
            path,
            value: value.map(ToOwned::to_owned),
            was: was.map(ToOwned::to_owned),
        });
    }
}

fn is_same(one: &RawValue, other: &RawValue) -> bool {
    one.get() == other.get()
}

fn member_path(path: &str, name: &str) -> String {
    format!("{path}{}", pointer_step(name))
}

/// How many items must leave the front of `old` for `new` to start with the rest; 0 if no small
/// number will do.
fn count_gone_from_front(old: &[&RawValue], new: &[&RawValue]) -> usize {
    for gone in 0..old.len().min(LONGEST_SHIFT) {
        let rest = &old[gone..];
        if rest.len() <= new.len() && rest.iter().zip(new).all(|(was, value)| is_same(was, value)) {
            return gone;
        }
    }
    0
}

fn parse_both<'a, T: Deserialize<'a>>(
    opener: char,
    old: &'a RawValue,
    new: &'a RawValue,
) -> Option<(T, T)> {
    if !old.get().starts_with(opener) || !new.get().starts_with(opener) {
        return None;
    }
    let old = serde_json::from_str(old.get()).ok()?;
    let new = serde_json::from_str(new.get()).ok()?;
    Some((old, new))
}
