//! `test` and `new`, and what is tested through them.

use roomlog::serde_json::Value;

use super::{AUCTION, DICE, Project, edit};

/// Each failed test's message, and the number that passed.
fn run(rules: &str, tests: &str) -> (Vec<String>, u64) {
    let project = Project::new();
    project.write("game.js", rules);
    let tests = project.write("game.test.js", tests);
    let roomlog = project.roomlog().with("TZ", "Asia/Kolkata");
    let ran = roomlog.run(&format!("--json test {tests}"));
    assert!(ran.stderr.is_empty(), "{ran:?}");

    let report: Value = ran.stdout.parse().unwrap();
    assert_eq!(ran.status, Some(i32::from(report["failed"] != 0)));
    let all = report["tests"].as_array().unwrap().iter();
    let failures = all.filter_map(|test| test["failure"].as_str());
    let failures = failures.map(|failure| failure.replace(&project.path(""), ""));
    (failures.collect(), report["passed"].as_u64().unwrap())
}

#[test]
fn the_state_agrees_with_plain_data_and_a_refused_event_leaves_no_trace() {
    let operations = include_str!("js/operations.js");
    let rules = [operations, include_str!("js/state.js")].concat();
    let tests = [operations, include_str!("js/state.test.js")].concat();
    assert_eq!(run(&rules, &tests), (vec![], 6));

    let faulty = edit(&rules, "list.reverse()", "list.toReversed()");
    let first = edit(&tests, "[100, 200, 300, 400, 500, 600]", "[100]");
    assert_eq!(run(&faulty, &first).1, 0);
}

#[test]
fn a_script_is_a_whole_cartridge() {
    assert_eq!(
        run(AUCTION, include_str!("js/auction.test.js")),
        (vec![], 12)
    );
}

#[test]
fn the_language_is_the_same_on_every_machine() {
    assert_eq!(run(DICE, include_str!("js/language.test.js")), (vec![], 4));
}

#[test]
fn each_check_of_the_kit_can_fail_and_says_where() {
    let rules = edit(DICE, "mine: state", "all: state.scores, mine: state");
    let rules = edit(
        &rules,
        "  commands: {\n",
        "  commands: { No: () => refuse('No', 'never'), Crash: (state) => state.a.b,\n",
    );
    let tests = r#"const roll = { type: "Roll", pips: 2 };
        const rolled = (pips) => [{ type: "Rolled", player: "bob", pips }];
        export default {
          a: ({ given }) => given().when("bob", roll).then(rolled(3)),
          b: ({ given }) => given().when("bob", roll).refused("No"),
          c: ({ given }) => given().when("bob", { type: "No" }).accepted(),
          d: ({ given }) => given().when("bob", { type: "No" }),
          e: ({ given }) => given().when("bob", { type: "Crash" }).refused("Panicked"),
          f: ({ given }) => given([{ type: "Unheard" }]),
          g: ({ twins }) => twins("ann", rolled(1), rolled(2)),
          h({ given }) { const room = given(rolled(77)); room.connect("ann"); room.assertNeverReceived("ann", "77"); },
          async i() {},
          j: ({ twins }) => twins("ann", [], []).when("bob", { type: "Rol" }),
          k: ({ equal }) => equal(new Set([1]), new Set([2])),
          l({ twins }) { twins("ann", [], []).when("bob", { type: "No" }); },
          m({ twins }) { twins("ann", [], []).when("bob", { type: "No" }).accepted(); },
          n({ twins }) { twins("ann", [], []).whenEach("bob", roll, { type: "Roll", pips: 3 }).accepted(); },
          o({ twins }) { twins("ann", [], []).when("bob", { type: "Crash" }); },
          p({ given }) { const room = given(); room.connect("ann"); room.advance(1000); room.restart(); room.assertNeverReceived("ann", "77"); },
        };"#;
    let expected = [
        "game.test.js:4: in the test: Error: expected [{\"pips\":3,",
        "game.test.js:5: in the test: Error: expected No, but the command was accepted",
        "game.test.js:6: in the test: Error: the command was refused as No: never",
        "a command was refused as No: never; if it should be",
        "game.js:7: in the command Crash: TypeError",
        "a given event is refused as UnknownEvent",
        "the viewer can tell the rooms apart: step 0 (the first view) differs in its view, at \"/all/bob\"",
        "ann received \"77\"",
        "cannot be asynchronous",
        "Rol",
        "equal compares JSON",
        "a command was refused as No: never; if it should be",
        "the command to the left room was refused as No: never",
        "the viewer can tell the rooms apart: step 1",
        "game.js:7: in the command Crash: TypeError",
        "ann was cut off when the host crashed",
    ];
    let (failures, passed) = run(&rules, tests);
    assert_eq!(passed, 0, "{failures:#?}");
    for (failure, expected) in failures.iter().zip(expected) {
        assert!(failure.contains(expected), "{failure}");
    }
}

#[test]
fn twins_pass_with_a_secret_choice_and_a_refusal_that_is_expected() {
    let no = "  commands: { No: () => refuse('No', 'never'),\n";
    let tests = r#"export default { a({ twins }) {
        const both = twins("ann", [], []);
        both.whenEach("bob", { type: "Roll", pips: 2 }, { type: "Roll", pips: 3 }).accepted();
        both.when("bob", { type: "No" }).refused("No");
    } };"#;
    assert_eq!(run(&edit(DICE, "  commands: {\n", no), tests), (vec![], 1));
}

#[test]
fn a_test_fails_if_the_rules_keep_anything_in_a_variable_of_the_module() {
    let tests =
        r#"export default { a: ({ given }) => given().when("bob", { type: "Roll" }).accepted() };"#;
    for (old, new) in [
        ("?? 0) + pips", "?? 0) + ++count"),
        ("context.roll(6)", "++count"),
        ("context.roll(6)", "context.roll(6 + count++)"),
    ] {
        let rules = format!("let count = 0; {}", edit(DICE, old, new));
        let (failures, _) = run(&rules, tests);
        assert!(
            failures[0].contains("a variable of the module"),
            "{failures:?}"
        );
    }

    let with_cache = edit(DICE, "context.roll(6)", "context.roll(sides ??= 6)");
    assert_eq!(run(&format!("let sides; {with_cache}"), tests), (vec![], 1));
}

#[test]
fn a_function_that_was_meant_to_reduce_a_secret_does_not_show_it() {
    let marks = "visible: { scores: (scores) => Object.keys(scores).length + 1 }, //";
    let rules = edit(DICE, "view: (state, viewer) =>", marks);
    let (failures, _) = run(
        &rules,
        r#"export default { a: ({ given }) => given().view("bob") };"#,
    );
    assert!(
        failures[0].contains("must return true or false"),
        "{failures:?}"
    );
}

#[test]
fn a_new_game_passes_its_tests_and_overwrites_nothing() {
    let project = Project::new();
    let roomlog = project.roomlog();
    let folder = project.path("my-game");
    assert_eq!(roomlog.get(&format!("new {folder}"))["name"], "my-game");
    assert_eq!(
        roomlog.get(&format!("test {folder}/game.test.js"))["passed"],
        4
    );

    for (name, cause) in [
        ("my-game", "has files"),
        ("route", "already"),
        ("a\"b", "letters"),
    ] {
        let again = roomlog.run(&format!("new {}", project.path(name)));
        again.could_not_run(&[cause]);
    }
}
