//! What the command line says of a name that is probably mistyped, or a flag that is missing.

use super::{DICE, Project, edit, rolled};

#[test]
fn an_unknown_actor_or_type_is_pointed_out() {
    let project = Project::new();
    let roomlog = project.with_rules(DICE);
    roomlog.import(&rolled("r", "ann", 3));

    let warns = |actor: &str| {
        let ran = roomlog.run(&format!("state r --as {actor}"));
        assert_eq!(ran.status, Some(0), "{ran:?}");
        ran.stderr.contains("an outsider's view")
    };
    assert_eq!(
        ["Ann", "ann", "gm --role gm"].map(warns),
        [true, false, false]
    );

    let search = |kind: &str| roomlog.run(&format!("audit events --type {kind}")).stdout;
    assert!(search("Roled").contains("No loaded cartridge has"));
    assert!(search("rolled").contains("Did you mean Rolled?"));
    assert!(!search("Rolled --actor nobody").contains("No loaded cartridge has"));
}

#[test]
fn an_erasure_warns_only_of_a_subject_with_no_trace() {
    let project = Project::new();
    let roomlog = project.with_rules(DICE);
    let by_ann = edit(
        &rolled("r", "ann", 3),
        "{\"cartridge",
        "{\"actor\":\"ann\",\"cartridge",
    );
    roomlog.import(&by_ann);

    let log = |subject: &str| {
        let ran = roomlog.run(&format!("privacy erase --subject {subject}"));
        assert_eq!(ran.status, Some(0), "{ran:?}");
        ran.stderr
    };
    assert!(log("Ann --dry-run").contains("would be recorded for good"));
    assert!(log("Ann").contains("is now recorded for good"));
    assert!(!log("Ann").contains("check the id"));
    assert!(!log("ann").contains("check the id"));
}

#[test]
fn the_lock_names_events_with_no_schema_and_the_check_names_its_flag() {
    let project = Project::new();
    project.write("friday.jsonl", rolled("r", "ann", 3));
    let more = "fixtures: ['friday.jsonl'], events: { Won: { schema: { required: ['player'] }, apply() {} },";
    let roomlog = project.with_rules(&edit(DICE, "events: {", more));
    let locked = roomlog.run("schema lock").stdout;
    assert!(locked.contains("fields change: Rolled."), "{locked}");

    let with_stock = project
        .roomlog()
        .with("ROOMLOG_RULES", project.path("game.js"));
    let checked = with_stock.run("schema check");
    assert_eq!(checked.status, Some(1));
    assert!(checked.stdout.contains("--only-rules"), "{checked:?}");
    assert_eq!(checked.stdout.lines().count(), 2, "{checked:?}");
}

#[test]
fn a_script_that_is_given_as_tests_leads_to_its_tests() {
    let project = Project::new();
    let with_rules = project.with_rules(DICE);
    project.write("game.test.js", "export default {};");
    for roomlog in [project.roomlog(), with_rules] {
        let ran = roomlog.run(&format!("test {}", project.path("game.js")));
        ran.could_not_run(&["did you mean", "game.test.js"]);
    }
}
