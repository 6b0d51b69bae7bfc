//! Changing a script that has been played: the lock, upcasters, comparisons and the gate.

use roomlog::serde_json::{Value, json};
use test_support::Binary;

use super::{AUCTION, DICE, Project, edit, rolled};
use crate::support::digest;

/// The dice game with a fixture, and with a room that has its snapshot.
fn released() -> (Project, String) {
    let project = Project::new();
    let history = rolled("r", "ann", 3) + &rolled("r", "bob", 6);
    project.write("friday.jsonl", &history);
    let rules = edit(
        DICE,
        "  events: {",
        "  fixtures: ['friday.jsonl'],\n  events: {",
    );
    project.write("old.js", &rules);

    let roomlog = project.with_rules(&rules);
    roomlog.import(&history);
    roomlog.get("schema lock");
    pregenerate(&roomlog, "first");
    (project, rules)
}

fn pregenerate(roomlog: &Binary, release: &str) {
    roomlog.get(&format!("snapshots schedule --release {release} --all"));
    roomlog.get("snapshots work --until-idle");
    roomlog.get(&format!("snapshots cancel --release {release}"));
}

#[track_caller]
fn problem(roomlog: &Binary) -> Value {
    roomlog.refused("schema check")["problems"][0].clone()
}

#[test]
fn the_lock_records_the_hash_and_holds_what_is_stored() {
    let (project, rules) = released();
    let locked_hash = || {
        let lock: Value = std::fs::read_to_string(project.path("lock.json"))
            .unwrap()
            .parse()
            .unwrap();
        lock["cartridges"]["dice"]["script"].clone()
    };
    assert_eq!(locked_hash(), digest(&rules));

    let commented = format!("// A comment.\n{rules}");
    let roomlog = project.with_rules(&commented);
    assert!(
        roomlog
            .run("schema check")
            .stdout
            .contains("has been edited")
    );
    roomlog.get("schema lock");
    assert_eq!(locked_hash(), digest(&commented));

    let with_schema = "Rolled: { schema: { required: ['pips'] }, apply() {} }, Other(";
    for (old, new, code, remedy) in [
        (
            "+ pips;",
            "+ 2 * pips;",
            "meaning_changed",
            "set schemaVersion to 2",
        ),
        (
            "{ scores: {} }",
            "{ scores: {}, best: 0 }",
            "shape_changed",
            "schemaVersion",
        ),
        (
            "Roll: ",
            "Throw: ",
            "command_unreadable",
            "`commandUpcasters.Roll`",
        ),
        (
            "Rolled(",
            with_schema,
            "event_changed",
            "`upcasters.Rolled`",
        ),
    ] {
        let check = project
            .with_rules(&edit(&rules, old, new))
            .refused("schema check");
        let mut problems = check["problems"].as_array().unwrap().iter();
        let found = problems
            .find(|problem| problem["code"] == code)
            .expect(code);
        assert!(
            found["remedy"].as_str().unwrap().contains(remedy),
            "{found}"
        );
    }
}

#[test]
fn a_changed_event_is_reported_though_the_fixture_no_longer_folds() {
    let (project, rules) = released();
    let needs_more = "Rolled: { schema: { required: ['sides'] }, apply(state, { sides }) { \
        state.scores.last = sides.length; } }, Other(";
    let roomlog = project.with_rules(&edit(&rules, "Rolled(", needs_more));

    for command in ["schema check", "schema lock"] {
        let report = roomlog.refused(command);
        let problems = report["problems"].as_array().unwrap().iter();
        let codes: Vec<_> = problems
            .map(|problem| problem["code"].as_str().unwrap())
            .filter(|code| *code != "not_locked")
            .collect();
        assert_eq!(codes, ["event_changed", "fixture_unreadable"], "{report}");
    }
}

#[test]
fn the_old_binary_may_be_named_without_its_folder() {
    let (project, rules) = released();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_roomlog"), project.path("v1")).unwrap();
    let roomlog = project.with_rules(&edit(&rules, "schemaVersion: 1", "schemaVersion: 2"));
    let in_project = roomlog.after(format!("cd '{}'", project.path("")));
    in_project.get("snapshots compare --all --with v1 --with old.js");
}

#[test]
fn a_variable_of_the_module_is_caught_by_the_check_and_by_the_gate() {
    let (project, rules) = released();
    // The first two events of an interpreter fold as they did.
    let counting = edit(&rules, "+ pips;", "+ (++count > 2 ? 0 : pips);");
    let roomlog = project.with_rules(&format!("let count = 0; {counting}"));

    let check = roomlog.refused("schema check").to_string();
    assert!(
        check.contains("module_variable") && check.contains("game.js:6"),
        "{check}"
    );
    let gate = roomlog.refused("snapshots gate --all").to_string();
    assert!(gate.contains("a variable of the module"), "{gate}");
}

#[test]
fn a_changed_fold_is_stopped_by_the_gate_until_it_is_accepted() {
    let (project, rules) = released();
    let changed = edit(&rules, "+ pips;", "+ Math.min(pips, 5);");
    let gate = project.with_rules(&changed).refused("snapshots gate --all");
    assert_eq!(gate["mismatched"], 1);

    let roomlog = project.with_rules(&edit(&changed, "schemaVersion: 1", "schemaVersion: 2"));
    pregenerate(&roomlog, "second");
    assert!(
        roomlog
            .refused("snapshots gate --all")
            .to_string()
            .contains("snapshots compare")
    );

    let compare = format!("snapshots compare --all --with {}", project.path("old.js"));
    assert!(roomlog.refused(&compare).to_string().contains("/scores/*"));
    roomlog.refused("snapshots gate --all");

    // The old binary must not be given the new script.
    let binary = env!("CARGO_BIN_EXE_roomlog");
    let without_script = roomlog.run(&format!("snapshots compare --all --with {binary}"));
    without_script.could_not_run(&["none of the cartridges"]);

    roomlog.get(&format!("{compare} --with {binary} --accept /scores"));
    assert_eq!(roomlog.get("snapshots gate --all")["go"], true);
    assert_eq!(roomlog.get("state r")["hydration"]["replayed"], 0);
}

#[test]
fn the_gate_stops_a_new_shape_under_the_old_version_even_in_a_short_room() {
    let (project, rules) = released();
    let reshaped = edit(&rules, "{ scores: {} }", "{ scores: {}, best: 0 }");
    let gate = project
        .with_rules(&reshaped)
        .refused("snapshots gate --all");
    assert_eq!(gate["ready"], 1);
    let reasons = gate["reasons"].to_string();
    assert!(reasons.contains("raise the schema version"), "{gate}");
}

#[test]
fn the_gate_gives_the_cause_of_a_replay_that_fails() {
    let (project, rules) = released();
    let failing = edit(&rules, "+ pips;", "+ pips.a.b;");
    let gate = project.with_rules(&failing).refused("snapshots gate --all");
    let reasons = gate["reasons"].to_string();
    assert!(reasons.contains("in the event Rolled: TypeError"), "{gate}");
    assert!(!reasons.contains("differs"), "{gate}");
}

#[test]
fn upcasters_revise_rename_split_and_drop() {
    let (project, rules) = released();
    let rules = edit(&rules, "{ player, pips }) {", "{ player, dice: [pips] }) {");
    let upcasters = "upcasters: {
        Rolled: [({ player, pips }) => ({ player, dice: [pips] })],
        Threw: [(old) => ({ type: 'Rolled', ...old })],
        Twice: [({ player }) => [1, 2].map((pips) => ({ type: 'Rolled', $version: 2, player, dice: [pips] }))],
        Ping: [() => []],
        Roll: [(old) => ({ type: 'Rolled', ...old })],
        Forgot: [() => {}],
    }, events: {";
    let roomlog = project.with_rules(&edit(&rules, "events: {", upcasters));
    assert_eq!(problem(&roomlog)["code"], "not_locked");
    roomlog.get("schema lock");

    let line = |kind: &str| rolled("old", "cy", 10).replace("Rolled", kind);
    roomlog.import(&[line("Threw"), line("Twice"), line("Ping")].concat());
    assert_eq!(
        roomlog.get("state old")["state"],
        json!({ "scores": { "cy": 13 } })
    );
    assert_eq!(roomlog.get("state r --replay")["state"]["scores"]["bob"], 6);

    let forgot = roomlog.pipe("import -", &line("Forgot").replace("old", "new"));
    forgot.could_not_run(&["in an upcaster of Forgot: it must return"]);
}

#[test]
fn a_new_major_migrates_and_an_event_knows_the_rules_that_it_was_stored_under() {
    let (project, rules) = released();
    let next = edit(&rules, "\"1.0.0\"", "\"2.0.0\"");
    let next = edit(
        &next,
        "{ player, pips }) {",
        "{ player, pips }, stored) { pips *= stored.major;",
    );
    let migrate = "migrate: (state, from) => Object.keys(state.scores).map((player) => ({ type: 'Rolled', player, pips: 50 * from })), events: {";
    let roomlog = project.with_rules(&edit(&next, "events: {", migrate));

    roomlog.import(&edit(
        &rolled("r", "ann", 1),
        "{\"cartridge",
        "{\"command\":\"new\",\"cartridge",
    ));
    let scores = json!({ "ann": 3 + 100 + 2, "bob": 6 + 100 });
    assert_eq!(roomlog.get("state r --replay")["state"]["scores"], scores);
}

#[test]
fn the_gate_stops_a_migration_that_fails() {
    let (project, rules) = released();
    let next = edit(&rules, "\"1.0.0\"", "\"2.0.0\"");
    let next = edit(
        &next,
        "events: {",
        "migrate: (state) => state.a.b, events: {",
    );
    let roomlog = project.with_rules(&next);

    let gate = roomlog.refused("snapshots gate --all");
    assert_eq!(gate["unloadable"], 1);
    assert!(
        gate.to_string().contains("in the function migrate"),
        "{gate}"
    );

    roomlog.get("snapshots retire --cartridge dice --version 1 --force");
    assert_eq!(
        roomlog.refused("snapshots gate --all --max-tail 0")["unloadable"],
        1
    );
}

#[test]
fn declared_schemas_are_exported_with_their_references_whole() {
    let project = Project::new();
    let export = project.with_rules(AUCTION).get("schema export");
    let auction = &export["cartridges"]["auction"];

    let commands = auction["commands"]["oneOf"].as_array().unwrap();
    let bid = commands
        .iter()
        .find(|one| one["properties"]["type"]["const"] == "Bid")
        .unwrap();
    let reference = bid["properties"]["amount"]["$ref"].as_str().unwrap();
    let coins = auction["commands"].pointer(&reference[1..]);
    assert_eq!(coins, Some(&json!({ "type": "integer", "minimum": 1 })));

    let shown = &auction["views"]["properties"];
    assert_eq!(
        (&shown["hands"], &shown["startsAt"]),
        (&json!(true), &Value::Null)
    );
}
