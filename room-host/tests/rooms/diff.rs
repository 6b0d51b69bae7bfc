//! The patches between two views.

use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};
use roomlog_core::{Change, diff};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

fn changes(old: &Value, new: &Value) -> Vec<Change> {
    diff(
        &to_raw_value(old).unwrap(),
        &to_raw_value(new).unwrap(),
        true,
    )
}

fn apply(document: &mut Value, change: &Change) {
    let value = || {
        change
            .value
            .as_ref()
            .unwrap()
            .get()
            .parse::<Value>()
            .unwrap()
    };
    if let Some(was) = &change.was {
        assert_eq!(
            document.pointer(&change.path),
            Some(&was.get().parse().unwrap())
        );
    }
    if change.op == "replace" {
        *document.pointer_mut(&change.path).unwrap() = value();
        return;
    }
    let (parent, name) = change.path.rsplit_once('/').unwrap();
    let name = name.replace("~1", "/").replace("~0", "~");
    match (change.op, document.pointer_mut(parent).unwrap()) {
        ("add", Value::Array(items)) => items.insert(name.parse().unwrap(), value()),
        ("add", Value::Object(fields)) => assert!(fields.insert(name, value()).is_none()),
        ("remove", Value::Array(items)) => _ = items.remove(name.parse().unwrap()),
        ("remove", Value::Object(fields)) => _ = fields.remove(&name).unwrap(),
        other => panic!("{other:?}"),
    }
}

fn arbitrary(dice: &mut ChaCha12Rng, depth: u32) -> Value {
    const NAMES: [&str; 6] = ["", "a", "a/b", "~1", "0", "\"é"];
    match dice.random_range(0..if depth == 0 { 2 } else { 5 }) {
        0 => dice.random_range(0..3).into(),
        1 => [Value::Null, json!("["), json!(true)][dice.random_range(0..3)].clone(),
        2 => (0..dice.random_range(0..5))
            .map(|_| arbitrary(dice, depth - 1))
            .collect(),
        _ => (0..dice.random_range(0..4))
            .map(|_| (NAMES[dice.random_range(0..6)], arbitrary(dice, depth - 1)))
            .collect(),
    }
}

fn mutate(dice: &mut ChaCha12Rng, value: &mut Value) {
    match (dice.random_range(0..10), value) {
        (0, value) => *value = arbitrary(dice, 2),
        (1..4, Value::Array(items)) if !items.is_empty() => {
            items.remove(0);
            items.extend((0..dice.random_range(0..3)).map(|_| arbitrary(dice, 1)));
        }
        (1, Value::Object(fields)) => fields.retain(|_, _| dice.random()),
        (2, Value::Object(fields)) => _ = fields.insert("n/~".into(), arbitrary(dice, 1)),
        (_, Value::Array(items)) => items.iter_mut().for_each(|item| mutate(dice, item)),
        (_, Value::Object(fields)) => fields.values_mut().for_each(|field| mutate(dice, field)),
        _ => {}
    }
}

#[test]
fn a_patch_turns_the_old_into_the_new() {
    for seed in 0..2000 {
        let mut dice = ChaCha12Rng::seed_from_u64(seed);
        let mut old = arbitrary(&mut dice, 10);
        let mut new = old.clone();
        mutate(&mut dice, &mut new);
        changes(&old, &new)
            .iter()
            .for_each(|change| apply(&mut old, change));
        assert_eq!(old, new, "seed {seed}");
    }
}

#[test]
fn a_log_that_scrolls_costs_two_changes() {
    let changes = changes(&json!([1, 2, 3, 4]), &json!([2, 3, 4, 5]));
    assert!(
        changes
            .iter()
            .map(|change| (change.op, change.path.as_str()))
            .eq([("remove", "/0"), ("add", "/3")])
    );
}
