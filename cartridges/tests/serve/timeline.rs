//! A GM's timeline.

use roomlog::serde_json::{Value, from_value, json};

use crate::support::*;

/// Each commit's address, with the entries after it.
fn steps(page: &Value) -> Vec<(String, Value)> {
    let mut view = page["view"].clone();
    let mut steps = Vec::new();
    for commit in page["commits"].as_array().unwrap() {
        let patch: json_patch::Patch = from_value(commit["patch"].clone()).unwrap();
        json_patch::patch(&mut view, &patch).unwrap();
        steps.push((
            commit["at"].as_str().unwrap().into(),
            view["entries"].clone(),
        ));
    }
    steps
}

#[test]
fn it_has_whole_commits_and_reaches_back_and_into_abandoned_branches() {
    let database = TestDatabase::sqlite();
    // Commits of three events, so that a page would begin inside one.
    let mut history = String::new();
    for value in 0..300 {
        let line = json!({
            "room": "long", "cartridge": "document", "type": "Set",
            "data": { "key": "a", "value": value }, "command": (value / 3).to_string(),
        });
        history += &format!("{line}\n");
    }
    history += r#"{"room":"long","checkout":"1@6"}"#;
    stock(database.location()).import(&history);
    let (host, gm) = hosting(database.location(), "");
    host.command("long", &gm, "later", &set("b", 1)).ok();
    let page = |query: &str| host.get(&format!("/v1/rooms/long/timeline{query}"), &gm);

    let current = page("").ok();
    let expected = [
        ("2@3".into(), json!({ "a": 2 })),
        ("2@6".into(), json!({ "a": 5 })),
        ("2@7".into(), json!({ "a": 5, "b": 1 })),
    ];
    assert_eq!(steps(&current), expected);
    assert_eq!(current["branches"][0]["head"], "1@300");
    assert_eq!(current["branches"][1]["parent"], "1@6");

    let abandoned = page("?to=1@300").ok();
    assert_eq!(abandoned["from"], "1@99");
    assert_eq!(steps(&abandoned).len(), 67);
    let earlier = page("?to=1@99").ok();
    assert_eq!(steps(&earlier).len(), 33);
    assert_eq!(earlier["view"], Value::Null);

    page("?from=1@9&to=1@3").problem(400, "InvalidInput");
}
