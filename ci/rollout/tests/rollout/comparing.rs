//! A release must not rewrite the past unnoticed.

use roomlog::serde_json::{Value, json};
use test_support::{Binary, Served, TestDatabase, fields, on_both_backends};

use crate::support::*;

on_both_backends!(
    a_changed_fold_is_stopped_until_it_is_accepted,
    a_changed_fold_is_stopped_until_it_is_corrected,
    a_binary_with_no_stream_is_asked_room_by_room,
    the_comparison_must_be_with_the_version_in_production,
    a_known_difference_stops_a_release_that_has_no_older_snapshots,
    a_release_needs_a_comparison_though_no_room_has_a_snapshot,
    the_gate_says_beforehand_that_a_release_is_one_way,
);

/// Three recent rooms, two of which have spent, and an old one that has too.
fn in_production(database: &TestDatabase) -> Binary {
    let old = old(database);
    old.import(
        &[
            earnings("thrifty", 3),
            events("-lavish", "Spent", 5, ""),
            events("modest", "Spent", 1, ""),
            events("forgotten", "Spent", 1, r#","time":"2020-01-01""#),
        ]
        .concat(),
    );
    old.get("snapshots schedule --release v1 --all");
    old.get("snapshots work --until-idle");
    assert_eq!(
        old.get("snapshots gate")["go"],
        true,
        "a first release needs no comparison"
    );
    old
}

fn pregenerated(old: &Binary, edit: &str) -> Binary {
    let new = old.with("LEDGER_EDIT", edit);
    new.get("snapshots schedule --release v2");
    new.get("snapshots work --until-idle");
    new
}

fn only_reason(gate: &Value) -> &str {
    assert_eq!(gate["reasons"].as_array().unwrap().len(), 1, "{gate}");
    gate["reasons"][0].as_str().unwrap()
}

async fn a_changed_fold_is_stopped_until_it_is_accepted(database: &TestDatabase) {
    let old = in_production(database);
    let new = pregenerated(&old, "changed_fold_raised");
    let compare = format!("snapshots compare {}", with_old(database));
    let last_verdict = || old.get("snapshots status --release v2")["verdict"]["go"].take();

    assert_eq!(last_verdict(), Value::Null);
    let gate = new.refused("snapshots gate");
    assert!(
        only_reason(&gate)
            .ends_with("run `snapshots compare --active-within 30d --with OLD_BINARY`")
    );
    assert_eq!(last_verdict(), false);

    let itself = format!(
        "snapshots compare --with {}",
        env!("CARGO_BIN_EXE_ledger-old")
    );
    new.get(&itself);
    new.refused("snapshots gate");

    let found = new.refused(&compare)["comparisons"][0].take();
    assert_eq!(
        fields(&found, ["rooms", "changed", "old_version", "version"]),
        json!([3, 2, 1, 2])
    );
    assert_eq!(found["differences"].as_array().unwrap().len(), 1);
    assert_eq!(
        fields(&found["differences"][0], ["path", "rooms"]),
        json!(["/spent", 2])
    );
    assert!(
        only_reason(&new.refused("snapshots gate"))
            .contains("2 of 3 ledger rooms other states, at /spent")
    );

    new.refused(&format!("{compare} --accept /earned"));
    new.get(&format!("{compare} --accept /spent --actor rita"));
    old.import(&events("modest", "Spent", 1, ""));
    new.get("snapshots gate");
    assert_eq!(last_verdict(), true);
    let stored = old.get("snapshots status --release v2")["comparisons"][0].take();
    assert_eq!(stored["accepted"]["/spent"]["actor"], "rita");
    assert_eq!(stored["accepted"].as_object().unwrap().len(), 1);

    assert!(only_reason(&new.refused("snapshots gate --all")).contains("fewer rooms"));
    new.get(&format!("{compare} --all"));
    new.get("snapshots gate --all");
    assert_eq!(
        old.get("snapshots gate")["go"],
        true,
        "going back needs none"
    );
}

async fn a_changed_fold_is_stopped_until_it_is_corrected(database: &TestDatabase) {
    let old = in_production(database);
    let compare = format!("snapshots compare {}", with_old(database));
    pregenerated(&old, "changed_fold_raised").refused(&compare);

    let corrected = old.with("LEDGER_EDIT", "corrected_fold");
    corrected.get(&compare);
    assert_eq!(
        corrected.refused("snapshots gate")["mismatched"],
        2,
        "the wrong fold's snapshots are still there"
    );
    corrected.refused("snapshots verify --repair");
    corrected.get("snapshots work --until-idle");
    corrected.get("snapshots gate");
}

async fn a_binary_with_no_stream_is_asked_room_by_room(database: &TestDatabase) {
    let new = in_production(database).with("LEDGER_EDIT", "changed_fold_raised");
    let program = env!("CARGO_BIN_EXE_ledger-old");
    let like_0_1_0 =
        format!(r#"case "$*" in *"snapshots states"*) exit 2;; esac; exec '{program}' "$@""#);
    let found = new.refused(&format!(
        "snapshots compare {}",
        with_script(database, &like_0_1_0)
    ));
    assert_eq!(
        fields(&found["comparisons"][0], ["rooms", "changed", "failed"]),
        json!([3, 2, 0])
    );

    let failing =
        format!(r#"case "$*" in *export*|*status*) exec '{program}' "$@";; esac; exit 2"#);
    let compare = format!("snapshots compare {}", with_script(database, &failing));
    let found = new.refused(&compare)["comparisons"][0]["differences"][0].take();
    assert_eq!(
        fields(&found, ["path", "rooms"]),
        json!(["/old-binary-failed", 3])
    );
    new.refused("snapshots gate");
    new.get(&format!("{compare} --accept /old-binary-failed"));

    let shut_out = format!(r#"case "$*" in *export*) exec '{program}' "$@";; esac; exit 2"#);
    new.run(&format!(
        "snapshots compare {}",
        with_script(database, &shut_out)
    ))
    .could_not_run(&["cannot open the database"]);
    let dying = format!(r#"'{program}' "$@" </dev/null"#);
    new.run(&format!(
        "snapshots compare {}",
        with_script(database, &dying)
    ))
    .could_not_run(&["gave no answer"]);
    new.run("snapshots compare --with /bin/true")
        .could_not_run(&["must be a roomlog binary"]);
}

async fn the_gate_says_beforehand_that_a_release_is_one_way(database: &TestDatabase) {
    let (old, new) = (old(database), new(database));
    old.import(&earnings("r", 1));
    assert_eq!(new.get("snapshots gate")["one_way"], Value::Null);

    drop(Served::start(
        &old.with("ROOMLOG_SECRET", "a secret for the tests, and long enough"),
        "--no-workers",
    ));
    assert_eq!(old.get("snapshots gate")["one_way"], json!([]));
    let told = new.run("snapshots gate").stdout;
    for part in [
        "ONE-WAY",
        "the ledger event Spent version 2",
        "the ledger event Taxed version 1",
    ] {
        assert!(told.contains(part), "{told}");
    }
}

async fn the_comparison_must_be_with_the_version_in_production(database: &TestDatabase) {
    let old =
        in_production(database).with("ROOMLOG_SECRET", "a secret for the tests, and long enough");
    let [second, third] =
        ["changed_fold_raised", "reverted_fold"].map(|edit| old.with("LEDGER_EDIT", edit));
    let serve = |binary: &Binary| drop(Served::start(binary, "--no-workers"));

    serve(&third);
    assert!(
        only_reason(&second.refused("snapshots gate")).contains("may give old games"),
        "it has never served"
    );
    serve(&second);
    third.get(&format!("snapshots compare {}", with_old(database)));
    assert!(only_reason(&third.refused("snapshots gate")).contains("but 2 is in production"));

    serve(&third);
    assert_eq!(
        second.get("snapshots gate")["go"],
        true,
        "that is going back"
    );
}

async fn a_known_difference_stops_a_release_that_has_no_older_snapshots(database: &TestDatabase) {
    old(database).import(&events("r", "Spent", 1, ""));
    let new = old(database).with("LEDGER_EDIT", "changed_fold_raised");
    new.refused(&format!("snapshots compare {}", with_old(database)));
    assert!(only_reason(&new.refused("snapshots gate")).contains("at /spent"));
}

async fn a_release_needs_a_comparison_though_no_room_has_a_snapshot(database: &TestDatabase) {
    let old = old(database).with("ROOMLOG_SECRET", "a secret for the tests, and long enough");
    old.import(&events("r", "Spent", 1, ""));
    drop(Served::start(&old, "--no-workers"));

    let new = old.with("LEDGER_EDIT", "changed_fold_raised");
    assert!(only_reason(&new.refused("snapshots gate")).contains("snapshots compare"));
}
