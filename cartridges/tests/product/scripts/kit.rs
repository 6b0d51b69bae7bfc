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
    assert_eq!(run(DICE, include_str!("js/language.test.js")), (vec![], 5));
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
fn a_test_fails_on_a_fault_in_a_function_that_it_does_not_ask_about() {
    let tests =
        r#"export default { a: ({ given }) => given().when("bob", { type: "Roll" }).accepted() };"#;
    #[rustfmt::skip]
    let cases = [
        ("admit: () => 'Play'", "in the function admit: it must return"),
        ("admit: (state, { actor }) => actor in state.scores ? 'play' : true", "in the function admit"),
        ("admit: (state, visitor) => visitor.id", "no member 'id', only actor, role, isGm"),
        ("review: () => 'ownView'", "in the function review: it must return"),
        ("onPresence: () => ({ gone: 'bob', after: 5, command: { type: 'Roll' } })", "`after` is unknown"),
        ("onPresence: () => ({ here: 'bob', command: { type: 'Rol' } })", "no command Rol"),
    ];
    for (member, cause) in cases {
        let rules = edit(DICE, "events: {", &format!("{member}, events: {{"));
        let (failures, passed) = run(&rules, tests);
        assert_eq!(passed, 0, "{member}");
        assert!(failures[0].contains(cause), "{failures:?}");
    }
}

#[test]
fn a_caller_and_a_viewer_are_plain_data_with_no_other_members() {
    let tests = r#"export default { a({ given, equal }) {
        const room = given();
        const [{ by }] = room.when("bob", { type: "Roll" }).accepted();
        equal(by, { actor: "bob", role: "player", isGm: false });
        const viewer = { ...by, connected: [] };
        equal(room.view("bob").all, [viewer, viewer, viewer]);
    } };"#;
    let rules = edit(
        DICE,
        "player: context",
        "by: context.caller, player: context",
    );
    let all = "all: [viewer, { ...viewer }, JSON.parse(JSON.stringify(viewer))], mine:";
    let rules = edit(&rules, "mine:", all);
    assert_eq!(run(&rules, tests), (vec![], 1));

    for (old, new, expected) in [
        (
            "caller.actor",
            "caller.id",
            "game.test.js:3: game.js:8: in the command Roll: TypeError: there is no member 'id'",
        ),
        (
            "viewer.actor",
            "viewer.isGM",
            "game.js:10: in the function view: TypeError: there is no member 'isGM'",
        ),
    ] {
        let (failures, _) = run(&edit(&rules, old, new), tests);
        assert!(failures[0].contains(expected), "{failures:?}");
    }
}

#[test]
fn a_test_has_visitors_older_events_personal_text_and_the_refusals_of_timers() {
    let more = "admit: (state, { actor }) => ({ ann: 'play', bob: 'watch' })[actor],
        review: (state, { actor }) => actor === 'ann' && 'full',
        lobby: { join: ['Roll'], listing: (state) => ({ players: Object.keys(state.scores) }) },
        upcasters: { Rolled: [({ who, pips }) => ({ player: who, pips })] },
        commands: {
          Wait: (state, command, { setTimer }) => setTimer('late', 10, { type: 'No' }),
          No: () => refuse('No', 'never'),";
    let rules = edit(DICE, "commands: {", more);
    let tests = r#"const roll = { type: "Roll" };
        export default {
          visitors({ given, visitor, equal }) {
            const room = given();
            room.when(visitor("ann"), { type: "Roll", pips: 2 }).accepted();
            room.when(visitor("bob"), roll).refused("Forbidden");
            room.when(visitor("cy"), roll).refused("NotFound");
            equal(room.view(visitor("bob")), { mine: 0 });
            equal(["ann", "bob", "cy"].map(room.admit), ["play", "watch", "no"]);
            equal(["ann", "bob"].map(room.review), ["full", "no"]);
            equal(room.listing(), { players: ["ann"] });
            room.when("cy", roll).accepted();
          },
          older({ given, equal }) {
            const room = given([{ type: "Rolled", $version: 1, who: "ann", pips: 2 }]);
            equal(room.state().scores, { ann: 2 });
          },
          timers({ given, ok }) {
            const room = given();
            room.when("ann", { type: "Wait" }).accepted();
            room.advance(1000);
            const refused = room.refusedInBackground();
            ok(refused.length === 1 && refused[0].includes("never"));
          },
          outsider: ({ given, visitor }) => given().view(visitor("cy")),
          role: ({ given }) => given().view({ actor: "cy", role: "GM" }),
        };"#;
    let (failures, passed) = run(&rules, tests);
    assert_eq!(passed, 3, "{failures:#?}");
    assert!(failures[0].contains("do not let you in"), "{failures:?}");
    assert!(failures[1].contains("a caller is"), "{failures:?}");

    let chat = r#"export default { a({ given, personal, equal }) {
        const room = given([{ type: "Said", text: personal("ann", "Hello") }]);
        equal(room.view("bob").chat, ["Hello"]);
    } };"#;
    assert_eq!(run(AUCTION, chat), (vec![], 1));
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
