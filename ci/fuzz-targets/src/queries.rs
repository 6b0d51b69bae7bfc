//! The cursors and conditions of searches and of read models' queries.

use roomlog_audit::fuzzing::{needles_of_match, rewrite_cursor};
use roomlog_projections::fuzzing::{index_bound, rewrite_bookmark};
use serde_json::value::RawValue;

use crate::Target;
use crate::checks::{accepted, settles};
use crate::input::{lines, seeds, text};

pub const TARGETS: &[Target] = &[
    Target {
        name: "search_cursor",
        seeds: || seeds(["12:crypt", "9223372036854775807:a:b"]),
        run: |input| settles(&*text(input), |cursor| accepted(rewrite_cursor(cursor))),
    },
    Target {
        name: "field_condition",
        seeds: || seeds(CONDITIONS),
        run: field_condition,
    },
    Target {
        name: "bookmark",
        seeds: || seeds([BOOKMARK.into(), hexadecimal(BOOKMARK.as_bytes())]),
        run: bookmark,
    },
    Target {
        name: "index_bound",
        seeds: bound_seeds,
        run: bound,
    },
];

const CONDITIONS: [&str; 3] = [
    "to.x=3\n{\"to\":{\"x\":3}}",
    "by = ogre\n{\"by\":\"ogre\"}",
    "0.a/b=[true]\n[{\"a/b\":[true]}]",
];

const BOOKMARK: &str = r#"[1,"01ff","crypt","ogre","an ordering"]"#;

/// An index, a value of its first field if it has two, and a bound.
const BOUNDS: [&str; 4] = [
    "n\n\n-12",
    "x\n\n1.5e3",
    "s,t\nann\n2021-05-19",
    "b\n\ntrue",
];

const SHAPE: &str = r#"{"fields":{"b":"boolean","n":"integer","s":"text","t":"time","x":"number"},"indexes":["n","x","s,t","b"]}"#;

/// The rows table has this many.
const INDEX_COLUMNS: usize = 4;

/// A database passes over a payload that lacks the needles, so one that matches must have them.
fn field_condition(input: &[u8]) -> bool {
    let [condition, json] = lines(input);
    let payload = serde_json::from_str(&json).unwrap_or(RawValue::NULL);
    let Some(needles) = accepted(needles_of_match(&condition, payload)) else {
        return false;
    };

    // It makes an exception of those that may spell a value in another way.
    let has_fraction_or_exponent =
        |pair: &[u8]| pair[0].is_ascii_digit() && b".eE".contains(&pair[1]);
    let is_plain =
        !json.contains('\\') && !json.as_bytes().windows(2).any(has_fraction_or_exponent);
    if is_plain && let Some(needles) = needles {
        for needle in needles {
            assert!(json.contains(&needle), "a match lacks {needle:?}");
        }
    }
    true
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The input is tried as the JSON inside a bookmark too, where a change does not spoil the digits.
fn bookmark(input: &[u8]) -> bool {
    settles(&*text(input), rewrite_bookmark) || settles(&*hexadecimal(input), rewrite_bookmark)
}

fn bound_seeds() -> Vec<Vec<u8>> {
    let without_field = SHAPE.replace(r#""n":"#, r#""m":"#);
    let too_many_indexes = SHAPE.replace(r#"["n","#, r#"["t","n","#);

    let mut inputs = Vec::new();
    for shape in [SHAPE, &without_field, &too_many_indexes] {
        inputs.extend(BOUNDS.map(|bound| format!("{bound}\n{shape}")));
    }
    seeds(inputs)
}

fn bound(input: &[u8]) -> bool {
    let [index, within, value, shape] = lines(input);
    let within = Some(within.as_str()).filter(|within| !within.is_empty());
    let bound = index_bound(&shape, &index, within, &value);
    let Some((column, bytes)) = bound.and_then(accepted) else {
        return false;
    };
    assert!(column < INDEX_COLUMNS);
    assert!(!bytes.is_empty(), "that stands for no value");
    true
}
