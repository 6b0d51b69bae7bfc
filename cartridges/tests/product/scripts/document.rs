//! `examples/document` against the Rust cartridge.

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use roomlog::serde_json::{Value, json};

use super::Project;

const TEXTS: &[&str] = &["", "a", "é😀", "\"\n", "longer than what fits inline"];

fn history(seed: u64) -> String {
    let mut dice = ChaCha8Rng::seed_from_u64(seed);
    let mut lengths = std::collections::BTreeMap::<&str, usize>::new();
    let mut lines = String::new();
    for nth in 0..400 {
        let key = *["a", "__proto__", "7", "😀"].choose(&mut dice).unwrap();
        let text = *TEXTS.choose(&mut dice).unwrap();
        let length = lengths.get(key).copied();

        let (kind, data) = match dice.random_range(0..10) {
            0 => {
                let value = json!([nth, 0.5, { "b": text, "a": null }]);
                (
                    "Set",
                    json!({ "key": format!("{key}-data"), "value": value }),
                )
            }
            1 if length.is_some() => {
                lengths.remove(key);
                ("Remove", json!({ "key": key }))
            }
            _ => {
                let length = length.unwrap_or(0);
                let at = dice.random_range(0..=length);
                let delete = dice.random_range(0..=(length - at).min(3));
                lengths.insert(key, length - delete + text.chars().count());
                (
                    "Splice",
                    json!({ "key": key, "at": at, "delete": delete, "insert": text }),
                )
            }
        };
        let line = json!({ "room": "r", "cartridge": "document", "type": kind, "data": data });
        lines += &format!("{line}\n");
    }
    lines
}

#[test]
fn it_gives_the_same_states_and_refusals() {
    let projects = [Project::new(), Project::new()];
    let script = include_str!("../../../../examples/document/document.js");
    let both = [projects[0].roomlog(), projects[1].with_rules(script)];

    let [rust, script] = both.map(|roomlog| {
        roomlog.import(&history(1));
        roomlog.get("snapshots schedule --release one --all");
        roomlog.get("snapshots work --until-idle");
        assert_eq!(roomlog.get("state r")["hydration"]["replayed"], 0);
        let places = ["", "--replay", "--at 1@7", "--at 1@200"];
        let states = places.map(|place| roomlog.get(&format!("state r {place}"))["state"].clone());

        let refuses = |kind: &str, data: Value, cause: &str| {
            let line = json!({ "room": "r", "cartridge": "document", "command": "bad", "type": kind, "data": data });
            roomlog.pipe("import -", &line.to_string()).could_not_run(&[cause]);
        };
        let splice = |key, at| json!({ "key": key, "at": at, "delete": 0, "insert": "" });
        refuses("Remove", json!({ "key": "none" }), "there is no entry");
        refuses("Splice", splice("a-data", 0), "only a string");
        refuses("Splice", splice("a", 100_000), "out of range");
        refuses("Splice", splice("a", -1), "does not fit");
        states
    });
    assert!(rust[0]["entries"].as_object().unwrap().len() > 4);
    assert_eq!(rust, script);
}
