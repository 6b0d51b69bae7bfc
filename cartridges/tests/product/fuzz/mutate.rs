//! Changes to bytes, to JSON and to files of lines. Most keep the syntax, so that they get past the
//! parser.

use std::collections::BTreeMap;
use std::ops::Range;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use roomlog::serde_json::value::RawValue;
use roomlog::serde_json::{self, Value};

#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "0", "1", "2", "-1", "-0", "1.0", "0.5", "1e2", "1e400", "255", "65535", "65536", "2147483647", "2147483648",
    "-2147483648", "4294967295", "4294967296", "9007199254740993", "9223372036854775807", "9223372036854775808",
    "18446744073709551615", "18446744073709551616",
];

#[rustfmt::skip]
const STRINGS: &[&str] = &[
    r#""""#, r#"" ""#, r#""\u0000""#, r#""a\u001fb""#, r#""a\nb""#, r#""\u001b[2J""#, r#""\ud800""#, r#""é🎲\u2028""#,
    r#""'\"\\{rows}$1""#, r#""1@0""#, r#""1@1""#, r#""2@1""#, r#""0@0""#, r#""4294967295@0""#,
    r#""1@9223372036854775808""#, r#""1@18446744073709551615""#, r#""9999-12-30T22:00:00Z""#,
    r#""-009999-01-02T01:59:59Z""#, r#""roomlog.Checkout""#, r#""roomlog.TimerFired""#, r#""roomlog:timer:1@1""#,
];

const OTHERS: &[&str] = &[
    "null",
    "true",
    "false",
    "[]",
    "{}",
    "[[]]",
    "[null]",
    r#"["",""]"#,
    r#"{"$personal":""}"#,
];

#[rustfmt::skip]
const SCRAPS: &[&[u8]] = &[
    b"\0", b"\r", b"\n", b"\t", b" ", b"\"", b"\\", b",", b":", b"{", b"}", b"[", b"]", b"-", b"+", b".", b"@", b"0",
    b"9", b"99999999999999999999", b"Z", b"T", b"UTC", b"\xff", b"\xc3", b"\xc3\xa9", b"\xef\xbb\xbf", b"\xff\xfe",
];

pub fn pick<'a, T>(random: &mut ChaCha8Rng, choices: &'a [T]) -> &'a T {
    choices.choose(random).expect("there is a choice")
}

/// One change, blind to any structure.
pub fn bytes(random: &mut ChaCha8Rng, input: &[u8]) -> Vec<u8> {
    let (mut output, start) = (input.to_vec(), random.random_range(0..=input.len()));
    let end = input.len().min(start + random.random_range(1..9));
    match random.random_range(0..6) {
        0 | 1 if start < end => output[start] ^= 1 << random.random_range(0..8),
        2 => output.truncate(start),
        3 => drop(output.drain(start..end)),
        4 => drop(output.splice(start..start, input[start..end].iter().copied())),
        _ => drop(output.splice(start..start, pick(random, SCRAPS).iter().copied())),
    }
    output
}

/// The same, for a reader that only ever gets UTF-8.
pub fn text(random: &mut ChaCha8Rng, input: &str) -> String {
    String::from_utf8_lossy(&bytes(random, input.as_bytes())).into()
}

/// A value inside a JSON text, and its key if it has one.
struct Node {
    key: Option<String>,
    value: Range<usize>,
}

/// Every value below the top; none if the text is no JSON. Of a long list only the first few count.
fn nodes(json: &str) -> Vec<Node> {
    let (mut found, mut unvisited) = (Vec::new(), vec![json]);
    while let Some(parent) = unvisited.pop().filter(|_| found.len() < 200) {
        let members =
            serde_json::from_str::<BTreeMap<Option<String>, &RawValue>>(parent).unwrap_or_default();
        let items = serde_json::from_str::<Vec<&RawValue>>(parent).unwrap_or_default();
        for (key, value) in members
            .into_iter()
            .chain(items.into_iter().take(3).map(|item| (None, item)))
        {
            let start = value.get().as_ptr().addr() - json.as_ptr().addr();
            found.push(Node {
                key,
                value: start..start + value.get().len(),
            });
            unvisited.push(value.get());
        }
    }
    found
}

/// One change to a JSON text. `donor` is another of its kind, to take values and members from.
pub fn json(random: &mut ChaCha8Rng, input: &str, donor: &str) -> String {
    let (own, donated) = (nodes(input), nodes(donor));
    if own.is_empty() || donated.is_empty() || random.random_ratio(1, 10) {
        return text(random, input);
    }
    let node = pick(random, &own);
    let gift = donated
        .iter()
        .find(|gift| gift.key == node.key)
        .filter(|_| random.random_ratio(3, 4));
    let gift = gift.unwrap_or_else(|| pick(random, &donated));
    let (old, given) = (&input[node.value.clone()], &donor[gift.value.clone()]);
    let new = match (random.random_range(0..12), &node.key, &gift.key) {
        (0, Some(key), _) => return without(input, key, &node.value),
        (1, Some(_), Some(key)) => format!("{old},{}:{given}", Value::from(key.as_str())),
        (2, Some(_), _) => format!("{old},{}:{old}", pick(random, STRINGS)),
        (0..3, None, _) => format!("{old},{old}"),
        (3 | 4, ..) => given.into(),
        (5, ..) => stranger(random, old),
        _ => neighbour(random, old),
    };
    [&input[..node.value.start], &new, &input[node.value.end..]].concat()
}

fn without(json: &str, key: &str, value: &Range<usize>) -> String {
    let before = &json[..json[..value.start]
        .rfind(&Value::from(key).to_string())
        .unwrap_or(value.start)];
    let after = &json[value.end..];
    match before.strip_suffix(',') {
        Some(before) => [before, after].concat(),
        None => [before, after.strip_prefix(',').unwrap_or(after)].concat(),
    }
}

/// A value of any type.
fn stranger(random: &mut ChaCha8Rng, old: &str) -> String {
    if random.random_ratio(1, 4) {
        let depth = *pick(random, &[1, 62, 63, 64, 65, 120, 127, 129]);
        return "[".repeat(depth) + old + &"]".repeat(depth);
    }
    let kind = *pick(random, &[NUMBERS, STRINGS, OTHERS]);
    (*pick(random, kind)).into()
}

/// A value of the same type: close by, or at an edge.
fn neighbour(random: &mut ChaCha8Rng, old: &str) -> String {
    match (
        serde_json::from_str(old).unwrap_or_default(),
        random.random_range(0..5),
    ) {
        (Value::Number(number), 0 | 1) => number
            .as_i64()
            .unwrap_or(0)
            .wrapping_add(*pick(random, &[-1, 1]))
            .to_string(),
        (Value::Number(_), _) => (*pick(random, NUMBERS)).into(),
        (Value::String(old), 0 | 1) => Value::from(text(random, &old)).to_string(),
        (Value::String(_), 2) => {
            // Letters at random, which no database can compress into an index.
            let length = *pick(random, &[255, 256, 4000]);
            Value::from(
                (0..length)
                    .map(|_| random.random_range('a'..='z'))
                    .collect::<String>(),
            )
            .to_string()
        }
        (Value::String(_), _) => (*pick(random, STRINGS)).into(),
        _ => (*pick(random, OTHERS)).into(),
    }
}

/// One change or a few to a file of JSON lines.
pub fn lines(random: &mut ChaCha8Rng, input: &[String], donors: &[String]) -> Vec<String> {
    let mut lines = input.to_vec();
    for _ in 0..*pick(random, &[1, 1, 1, 2, 3]) {
        let (one, other) = (
            random.random_range(0..lines.len()),
            random.random_range(0..lines.len()),
        );
        let donor = if random.random() {
            &lines[other]
        } else {
            pick(random, donors)
        }
        .clone();
        match random.random_range(0..20) {
            0 if lines.len() > 1 => drop(lines.remove(one)),
            1 => lines.truncate(one + 1),
            2 => lines.swap(one, other),
            3 => lines.insert(one, donor),
            _ => lines[one] = json(random, &lines[one], &donor),
        }
    }
    lines
}

pub fn split(text: &str) -> Vec<String> {
    text.lines().map(Into::into).collect()
}

pub fn joined(lines: &[String]) -> String {
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}
