use std::path::Path;

use roomlog::serde_json::json;
use test_support::{TestDatabase, on_both_backends};

use crate::support::*;

on_both_backends!(
    import_project_pregenerate_and_load,
    commands_that_read_create_nothing
);

async fn import_project_pregenerate_and_load(database: &TestDatabase) {
    let roomlog = stock(database.location());
    let history = [
        set("r1", "e4", r#""P""#, r#","actor":"ann""#),
        set("r2", "big", "18446744073709551616.000", r#","actor":"ann""#),
        set("r1", "e5", r#""p""#, r#","actor":"bob""#),
        r#"{"room":"r1","checkout":"1@1","actor":"gm"}"#.to_owned() + "\n",
        set("r1", "c5", r#""p""#, r#","actor":"cy""#),
    ]
    .concat();
    assert_eq!(
        roomlog.import(&history),
        json!({ "events": 4, "checkouts": 1, "skipped": 0 })
    );
    assert_eq!(
        roomlog.import(&history),
        json!({ "events": 0, "checkouts": 0, "skipped": 5 })
    );

    let activity = |lines: Vec<roomlog::serde_json::Value>| {
        lines
            .into_iter()
            .find(|line| line["name"] == "activity")
            .unwrap()
    };
    assert_eq!(activity(roomlog.list("projections status"))["lag"], 5);
    roomlog.get("projections run --until-idle");
    assert_eq!(activity(roomlog.list("projections status"))["lag"], 0);
    let rows = roomlog.list("projections query activity --room r1");
    assert_eq!(
        rows.iter()
            .map(|row| json!([row["room"], row["actor"], row["events"]]))
            .collect::<Vec<_>>(),
        [json!(["r1", "ann", 1]), json!(["r1", "cy", 1])]
    );

    let cold = roomlog.get("state r1");
    assert_eq!(
        (&cold["at"], &cold["state"]),
        (
            &json!("2@2"),
            &json!({ "entries": { "e4": "P", "c5": "p" } })
        )
    );
    assert_eq!(
        (
            &cold["hydration"]["snapshot"],
            &cold["hydration"]["replayed"]
        ),
        (&json!(null), &json!(2))
    );

    roomlog.get("snapshots schedule --release r --all");
    assert_eq!(roomlog.get("snapshots work --until-idle")["snapshots"], 2);
    let warm = roomlog.get("state r1");
    assert_eq!(
        (&warm["state"], &warm["hydration"]["snapshot"]),
        (&cold["state"], &json!("2@2"))
    );
    assert_eq!(roomlog.get("state r1 --replay"), cold);
    assert_eq!(
        roomlog.get("state r1 --at 1@2")["state"]["entries"]["e5"],
        "p"
    );
    for arguments in ["state r2", "state r2 --json"] {
        assert!(
            roomlog
                .run(arguments)
                .stdout
                .contains("18446744073709551616.000")
        );
    }

    let (export, copy) = (roomlog.run("export").stdout, database.sibling().await);
    stock(copy.location()).import(&export);
    assert_eq!(stock(copy.location()).run("export").stdout, export);
}

async fn commands_that_read_create_nothing(database: &TestDatabase) {
    for _ in 0..2 {
        for command in [
            "state r",
            "export",
            "projections status",
            "projections query activity",
        ] {
            let cause = if database.is_postgres() {
                "has no roomlog tables"
            } else {
                "does not exist"
            };
            stock(database.location())
                .run(command)
                .could_not_run(&[cause]);
        }
    }
    assert_eq!(database.scratch().read_dir().unwrap().count(), 0);
}

#[test]
fn the_demo_runs_twice_and_leaves_the_users_database_alone() {
    let database = TestDatabase::sqlite();
    let demo = || {
        stock(database.location())
            .with("TMPDIR", database.scratch().display())
            .get("demo --rooms 2 --events 500")
    };
    let (first, second) = (demo(), demo());
    assert_ne!(first["database"], second["database"]);
    assert_eq!(first["undo"]["at"].as_str().unwrap()[..2], *"2@");
    assert_ne!(first["undo"]["changes"], json!([]));
    let hidden = first["views"].as_array().unwrap();
    assert!(hidden.iter().any(|change| change["op"] == "remove"));
    assert!(!Path::new(database.location()).exists());
    assert_eq!(
        stock(first["database"].as_str().unwrap()).get("state campaign-2")["hydration"]["replayed"],
        0
    );
}

#[test]
fn logs_can_be_json_and_users_text_cannot_drive_the_terminal() {
    let database = TestDatabase::sqlite();
    let roomlog = stock(database.location());
    roomlog.import(&set("r", r"\u001b[2J", "\"\u{9b}2J\"", ""));
    assert!(!roomlog.run("state r").stdout.contains(['\u{1b}', '\u{9b}']));

    roomlog.get("snapshots schedule --release r --all");
    roomlog.get("snapshots work --until-idle");
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = roomlog::Store::open(database.location()).await.unwrap();
        store
            .db()
            .execute(roomlog_event_store::db::sql(
                "UPDATE roomlog_snapshots SET bytes = x'00'",
            ))
            .await
            .unwrap();
    });
    let log: roomlog::serde_json::Value = roomlog
        .run("state r --log-format json")
        .stderr
        .parse()
        .unwrap();
    assert_eq!(
        (&log["level"], &log["room"], &log["at"]),
        (&json!("WARN"), &json!("r"), &json!("1@1"))
    );
}

#[test]
fn a_read_only_file_is_read_with_nothing_made_beside_it() {
    let database = TestDatabase::sqlite();
    let roomlog = stock(database.location());
    roomlog.import(&set("r", "k", "1", ""));
    let mut permissions = std::fs::metadata(database.location())
        .unwrap()
        .permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(database.location(), permissions).unwrap();
    assert_eq!(roomlog.get("state r")["at"], "1@1");
    assert_eq!(database.scratch().read_dir().unwrap().count(), 1);
}

#[test]
fn a_lock_that_0_1_0_made_needs_only_schema_lock() {
    let released = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../ci/released/stock-0.1.0.lock.json"
    );
    let database = TestDatabase::sqlite();
    let lock = database.scratch().join("lock.json");
    std::fs::copy(released, &lock).unwrap();
    let roomlog = stock(database.location()).with("ROOMLOG_LOCK", lock.display());

    for problem in roomlog.refused("schema check")["problems"]
        .as_array()
        .unwrap()
    {
        assert_eq!(problem["code"], "not_locked", "{problem}");
    }
    roomlog.get("schema lock");
    roomlog.get(&format!("schema check --base {released}"));
}
