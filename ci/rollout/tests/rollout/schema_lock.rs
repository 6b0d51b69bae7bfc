use roomlog::serde_json::{Value, json};
use test_support::{Binary, TestDatabase};

use crate::support::*;

/// The old build with its lock made, in a folder that has no database.
fn locked(scratch: &TestDatabase) -> Binary {
    let old = old(scratch).with(
        "ROOMLOG_LOCK",
        scratch.scratch().join("lock.json").display(),
    );
    old.run("schema check")
        .could_not_run(&["no lock", "schema lock"]);
    old.get("schema lock");
    old
}

fn codes(report: &Value) -> Vec<&str> {
    report["problems"]
        .as_array()
        .unwrap()
        .iter()
        .map(|problem| problem["code"].as_str().unwrap())
        .collect()
}

#[test]
fn each_kind_of_change_fails_the_check_and_cannot_be_locked() {
    let scratch = TestDatabase::sqlite();
    let old = locked(&scratch);
    let lock = std::fs::read(scratch.scratch().join("lock.json")).unwrap();
    for (edit, code, says) in [
        ("added_field", "shape_changed", "+ state.debt: u64"),
        (
            "swapped_fields",
            "shape_changed",
            "`state.spent: u64` stands where `state.earned: u64` stood",
        ),
        ("boxed_field", "shape_changed", "AsBox"),
        ("changed_fold", "meaning_changed", "set SCHEMA_VERSION to 2"),
        (
            "changed_fold",
            "meaning_changed",
            "version 1: /spent differs\n",
        ),
        (
            "changed_upcaster",
            "meaning_changed",
            "fixture room \"sample\"",
        ),
        ("changed_event", "event_changed", "+ data.on: string"),
        ("changed_fixture", "fixture_changed", "put it back"),
        ("no_fixture", "no_fixtures", "Snapshot::FIXTURES"),
    ] {
        let edited = old.with("LEDGER_EDIT", edit);
        assert_eq!(codes(&edited.refused("schema check"))[0], code, "{edit}");
        assert_eq!(codes(&edited.refused("schema lock"))[0], code, "{edit}");
        let explained = edited.run("schema check").stdout;
        assert!(explained.contains(says), "{edit}: {explained}");
    }
    assert_eq!(
        std::fs::read(scratch.scratch().join("lock.json")).unwrap(),
        lock
    );
    assert_eq!(
        scratch.scratch().read_dir().unwrap().count(),
        1,
        "no database was made"
    );
}

#[test]
fn a_fixture_with_personal_text_is_refused() {
    let scratch = TestDatabase::sqlite();
    let edited = locked(&scratch).with("LEDGER_EDIT", "personal_fixture");
    assert!(codes(&edited.refused("schema check")).contains(&"personal_text"));
    let explained = edited.run("schema check").stdout;
    assert!(
        explained.contains("schema fixture") && !explained.contains("Elm Row"),
        "{explained}"
    );

    std::fs::remove_file(scratch.scratch().join("lock.json")).unwrap();
    assert_eq!(codes(&edited.refused("schema lock")), ["personal_text"]);
}

#[test]
fn a_doc_comment_is_no_change() {
    let scratch = TestDatabase::sqlite();
    assert_eq!(
        locked(&scratch)
            .with("LEDGER_EDIT", "documented")
            .get("schema check")["ok"],
        true
    );
}

#[test]
fn new_versions_are_locked_once_and_old_numbers_never_reused() {
    let scratch = TestDatabase::sqlite();
    let old = locked(&scratch);
    let new = new(&scratch).with(
        "ROOMLOG_LOCK",
        scratch.scratch().join("lock.json").display(),
    );
    // The snapshot version, two event types, and the two commands that mirror those.
    assert_eq!(codes(&new.refused("schema check")), ["not_locked"; 5]);
    assert_eq!(new.get("schema lock")["added"], 5);
    assert_eq!(new.get("schema check")["ok"], true);

    assert_eq!(
        codes(&old.refused("schema check")),
        [
            "event_unreadable",
            "event_unreadable",
            "command_unreadable",
            "command_changed"
        ]
    );
    assert_eq!(
        codes(
            &old.with("LEDGER_EDIT", "changed_fold")
                .refused("schema check")
        )[0],
        "version_reused"
    );
    assert_eq!(
        codes(
            &old.with("LEDGER_EDIT", "changed_fold_raised")
                .refused("schema lock")
        )[0],
        "shape_changed"
    );
}

#[test]
fn a_lock_that_was_edited_or_made_again_is_noticed() {
    let scratch = TestDatabase::sqlite();
    let (old, path, base) = (
        locked(&scratch),
        scratch.scratch().join("lock.json"),
        scratch.scratch().join("base.json"),
    );
    let (text, edited) = (
        std::fs::read_to_string(&path).unwrap(),
        old.with("LEDGER_EDIT", "changed_fold"),
    );
    std::fs::write(&base, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    let against_base = format!("schema check --base {}", base.display());
    assert_eq!(old.get(&against_base)["ok"], true);

    let mut lock: Value = text.parse().unwrap();
    lock["cartridges"]["ledger"]["snapshots"] = json!({});
    std::fs::write(&path, lock.to_string()).unwrap();
    assert_eq!(codes(&edited.refused("schema lock")), ["lock_rewritten"]);

    std::fs::remove_file(&path).unwrap();
    edited.get("schema lock");
    assert_eq!(codes(&edited.refused(&against_base)), ["lock_rewritten"]);
}

#[test]
fn the_export_has_each_events_schema_and_version() {
    let ledger = &new(&TestDatabase::sqlite()).get("schema export")["cartridges"]["ledger"];
    assert_eq!(
        ledger["event_versions"],
        json!({ "Earned": 1, "Spent": 2, "Taxed": 1 })
    );
    assert_eq!(
        ledger["events"]["oneOf"][2]["properties"]["Taxed"]["required"],
        json!(["coins"])
    );
    assert_eq!(
        ledger["commands"]["oneOf"][2]["properties"]["type"],
        json!({ "const": "Taxed" })
    );
    assert_eq!(
        ledger["views"]["required"],
        json!(["spent", "earned", "taxed"])
    );
}

#[test]
fn a_command_that_a_timer_may_hold_changes_only_with_an_upcaster() {
    let scratch = TestDatabase::sqlite();
    let lock = scratch.scratch().join("lock.json");
    let base = scratch.scratch().join("base.json");
    let build = |name| {
        old(&scratch)
            .with("ROOMLOG_LOCK", lock.display())
            .with("ALARM_BUILD", name)
    };
    build("plain").get("schema lock");
    std::fs::copy(&lock, &base).unwrap();

    for (name, code) in [
        ("renamed", "command_unreadable"),
        ("narrowed", "command_changed"),
    ] {
        assert_eq!(codes(&build(name).refused("schema check"))[0], code);
        assert_eq!(codes(&build(name).refused("schema lock")), [code]);
        assert!(
            build(name)
                .run("schema check")
                .stdout
                .contains("Rules::command_upcasters")
        );
    }
    for name in ["upcast", "revised", "widened"] {
        std::fs::copy(&base, &lock).unwrap();
        assert_eq!(codes(&build(name).refused("schema check")), ["not_locked"]);
        build(name).get("schema lock");
        build(name).get(&format!("schema check --base {}", base.display()));
    }

    // The optional field is now locked, and a timer may hold that too.
    assert_eq!(
        codes(&build("plain").refused("schema check")),
        ["command_changed"]
    );
    let against_wider = format!(
        "schema check --lock {} --base {}",
        base.display(),
        lock.display()
    );
    assert_eq!(
        codes(&build("plain").refused(&against_wider)),
        ["lock_rewritten"]
    );
}
