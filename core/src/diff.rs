//! The difference between two JSON texts, as a JSON Patch (RFC 6902).
//!
//! It works on the text: equal parts cost one comparison, and values are passed on exactly as they were written.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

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
    differ.values("", 0, old, new);
    differ.changes
}

struct Differ {
    changes: Vec<Change>,
    for_people: bool,
}

type Object<'a> = BTreeMap<String, &'a RawValue>;

impl Differ {
    fn note(&mut self, path: String, was: Option<&RawValue>, value: Option<&RawValue>) {
        let op = if was.is_none() {
            "add"
        } else if value.is_none() {
            "remove"
        } else {
            "replace"
        };
        let was = was.filter(|_| self.for_people);
        self.changes.push(Change {
            op,
            path,
            value: value.map(ToOwned::to_owned),
            was: was.map(ToOwned::to_owned),
        });
    }

    fn values(&mut self, path: &str, depth: usize, old: &RawValue, new: &RawValue) {
        if old.get() == new.get() {
        } else if depth < DEEPEST
            && let Some((old, new)) = both::<Object>('{', old, new)
        {
            self.objects(path, depth, &old, &new);
        } else if depth < DEEPEST
            && let Some((old, new)) = both::<Vec<&RawValue>>('[', old, new)
        {
            self.arrays(path, depth, &old, &new);
        } else {
            self.note(path.into(), Some(old), Some(new));
        }
    }

    fn objects(&mut self, path: &str, depth: usize, old: &Object, new: &Object) {
        let pointer = |name: &str| format!("{path}/{}", name.replace('~', "~0").replace('/', "~1"));
        for (name, was) in old {
            match new.get(name) {
                Some(value) if value.get() == was.get() => {}
                Some(value) => self.values(&pointer(name), depth + 1, was, value),
                None => self.note(pointer(name), Some(was), None),
            }
        }
        for (name, value) in new.iter().filter(|(name, _)| !old.contains_key(*name)) {
            self.note(pointer(name), None, Some(value));
        }
    }

    fn arrays(&mut self, path: &str, depth: usize, old: &[&RawValue], new: &[&RawValue]) {
        let begins_new = |rest: &[&RawValue]| {
            rest.len() <= new.len() && rest.iter().zip(new).all(|(a, b)| a.get() == b.get())
        };
        let shift = (0..old.len().min(LONGEST_SHIFT))
            .find(|shift| begins_new(&old[*shift..]))
            .unwrap_or(0);
        let (gone, old) = old.split_at(shift);
        gone.iter()
            .for_each(|was| self.note(format!("{path}/0"), Some(was), None));
        for (index, (was, value)) in old
            .iter()
            .zip(new)
            .enumerate()
            .filter(|(_, (was, value))| was.get() != value.get())
        {
            self.values(&format!("{path}/{index}"), depth + 1, was, value);
        }
        (new.len()..old.len())
            .rev()
            .for_each(|index| self.note(format!("{path}/{index}"), Some(old[index]), None));
        (old.len()..new.len())
            .for_each(|index| self.note(format!("{path}/{index}"), None, Some(new[index])));
    }
}

fn both<'a, T: serde::Deserialize<'a>>(
    opener: char,
    old: &'a RawValue,
    new: &'a RawValue,
) -> Option<(T, T)> {
    let parse = |json: &'a RawValue| {
        json.get()
            .starts_with(opener)
            .then(|| serde_json::from_str(json.get()).ok())
            .flatten()
    };
    parse(old).and_then(|old| Some((old, parse(new)?)))
}
