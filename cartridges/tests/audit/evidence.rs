//! Whatever is done to the database after an anchor, `verify` does not pass what it has not
//! checked.

mod columns;
mod rooms;
mod texts;

use roomlog::Store;
use roomlog_event_store::db::sql;

use crate::support::*;

/// Two texts of ann's, and then one of bob's.
fn chat(room: &str) -> String {
    let lines = [("ann", "one"), ("ann", "two"), ("bob", "three")];
    lines
        .map(|(subject, words)| said(room, subject, &format!("{words} in {room}"), LONG_AGO))
        .concat()
}

/// Runs statements, in which `ROOM` selects the room's rows. Each must change some.
async fn tamper(database: &TestDatabase, room: &str, statements: &[&str]) {
    let store = Store::open(database.location()).await.unwrap();
    for statement in statements {
        let statement = statement.replace("ROOM", &format!("room = {}", store.key(room).id));
        assert!(
            store.db().execute(sql(statement.clone())).await.unwrap() > 0,
            "{statement}"
        );
    }
    store.close().await;
}

/// Makes an anchor in the test's folder, and returns its path.
fn anchor(database: &TestDatabase, name: &str, previous: Option<&str>) -> String {
    let path = file(database, name);
    let previous = previous.map_or(String::new(), |previous| format!("--previous {previous}"));
    stock(database).get(&format!("audit anchor --out {path} {previous}"));
    path
}

fn folder(database: &TestDatabase) -> String {
    let path = file(database, "archives");
    std::fs::create_dir(&path).unwrap();
    path
}

#[track_caller]
fn assert_only_problem(found: &Value, room: impl Into<Value>, words: &str) {
    let problem = &found["problems"][0];
    assert_eq!(
        (&found["problem_count"], &problem["room"]),
        (&json!(1), &room.into()),
        "{found}"
    );
    assert!(
        problem["cause"].as_str().unwrap().contains(words),
        "{found}"
    );
}

fn erasures(found: &Value) -> Value {
    found["erasures"]
        .as_array()
        .unwrap()
        .iter()
        .map(|erasure| fields(erasure, ["subject", "actor"]))
        .collect()
}
