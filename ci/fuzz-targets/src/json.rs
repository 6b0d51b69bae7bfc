//! What goes through JSON text without a type to guide it.

use roomlog_core::fields::Extent;
use roomlog_core::text::json_cause;
use roomlog_core::{Limits, Paths, PersonalText, Salt, Structs, Texts, check_payload, commitments};
use roomlog_script::fuzzing::rewrite_json;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Target;
use crate::checks::{accepted, settles};
use crate::input::{lines, seeds, text};

pub const TARGETS: &[Target] = &[
    Target {
        name: "payload",
        seeds: || seeds([VALUE, "[[[[[[[[1]]]]]]]]"]),
        run: payload,
    },
    Target {
        name: "commitments",
        seeds: || seeds([with_commitments()]),
        run: personal_texts,
    },
    Target {
        name: "diff",
        seeds: || seeds([format!("{VALUE}\n{CHANGED}"), "[1,2,3]\n[2,3,4,5]".into()]),
        run: diff,
    },
    Target {
        name: "field_paths",
        seeds: || seeds([format!("log,~/ 0\n{VALUE}\n{CHANGED}")]),
        run: field_paths,
    },
    Target {
        name: "script_value",
        seeds: || seeds([VALUE, r#"{"2":9007199254740992,"1":{"$savepoint":3}}"#]),
        run: script_value,
    },
];

const VALUE: &str = r#"{"log":["a","é\n"],"~/":{"0":-1.5e3,"b":null},"c":true}"#;
const CHANGED: &str = r#"{"log":["é\n",{}],"~/":{"0":2,"b":null},"d":false}"#;

/// Low enough for a fuzzer to reach.
const DEPTH: usize = 8;

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn payload(input: &[u8]) -> bool {
    let json = text(input);
    let limits = Limits {
        json_depth: DEPTH,
        ..Limits::default()
    };
    if accepted(check_payload(&json, &limits)).is_none() {
        return false;
    }
    let value = serde_json::from_str(&json).expect("any reader takes a payload");
    assert!(depth(&value) <= DEPTH);
    true
}

fn personal_text() -> PersonalText {
    PersonalText::seal("ann", r#""Ann""#, Salt([1; 16])).unwrap()
}

fn with_commitments() -> String {
    let hash = personal_text().commitment;
    format!(r#"[{{"$personal":"{hash}"}},{{"name":{{ "$personal" : "{hash}" }}}}]"#)
}

fn personal_texts(input: &[u8]) -> bool {
    let json = text(input);
    let mut texts = Texts::default();
    texts.extend([personal_text()]);

    let resolved = texts.resolve(&json);
    if serde_json::from_str::<&RawValue>(&json).is_ok() {
        serde_json::from_str::<&RawValue>(&resolved).expect("it is still JSON");
        assert!(commitments(&resolved).all(|left| texts.get(left).is_none()));
    }
    commitments(&json).count() > 0
}

/// The same JSON as text and as a tree.
fn both_ways(json: &str) -> Option<(&RawValue, Value)> {
    let raw = serde_json::from_str(json).ok()?;
    let value = serde_json::from_str(json).ok()?;
    Some((raw, value))
}

fn diff(input: &[u8]) -> bool {
    let [old, new] = lines(input);
    let Some((old, mut patched)) = both_ways(&old) else {
        return false;
    };
    let Some((new, expected)) = both_ways(&new) else {
        return false;
    };

    let patch = serde_json::to_string(&roomlog_core::diff(old, new, false)).unwrap();
    // Inside a patch, a value may pass serde_json's limit on depth.
    let Ok(patch) = serde_json::from_str::<json_patch::Patch>(&patch) else {
        assert!(depth(&expected) > 100);
        return false;
    };
    json_patch::patch(&mut patched, &patch).expect("the patch applies");
    assert_eq!(patched, expected);
    true
}

/// The first line has paths, with commas between them and spaces between their steps.
fn field_paths(input: &[u8]) -> bool {
    let [places, one, other] = lines(input);
    let mut paths = Paths::default();
    for place in places.split(',') {
        // A path is no deeper than a state.
        paths.add(place.split(' ').take(DEPTH), Extent::Whole);
    }
    let Some((one, one_tree)) = both_ways(&one) else {
        return false;
    };
    let Some((other, other_tree)) = both_ways(&other) else {
        return false;
    };

    Structs::members(one);
    if paths.are_same_in(one, other) {
        for pointer in paths.pointers() {
            assert_eq!(one_tree.pointer(&pointer), other_tree.pointer(&pointer));
        }
    }
    true
}

fn script_value(input: &[u8]) -> bool {
    settles(&*text(input), |json| {
        accepted(rewrite_json(json).map_err(|error| json_cause(&error)))
    })
}
