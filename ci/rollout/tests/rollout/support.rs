use std::time::Duration;

use roomlog::Store;
use roomlog_event_store::db::sql;
use test_support::{Binary, Running, TestDatabase};

pub fn old(database: &TestDatabase) -> Binary {
    Binary::new(env!("CARGO_BIN_EXE_ledger-old"), database.location())
}

pub fn new(database: &TestDatabase) -> Binary {
    Binary::new(env!("CARGO_BIN_EXE_ledger-new"), database.location())
}

/// The flag that names the old build as it is in production, whatever `LEDGER_EDIT` says.
pub fn with_old(database: &TestDatabase) -> String {
    with_script(
        database,
        &format!("exec '{}' \"$@\"", env!("CARGO_BIN_EXE_ledger-old")),
    )
}

/// The same for a shell script that stands in for it.
pub fn with_script(database: &TestDatabase, script: &str) -> String {
    let path = database.scratch().join("old");
    // Another process writes it. If this one did, a test that forks meanwhile would keep it busy.
    let written = std::process::Command::new("sh")
        .args([
            "-c",
            r#"printf '%s\n' '#!/bin/sh' 'unset LEDGER_EDIT' "$1" >"$0" && chmod +x "$0""#,
        ])
        .arg(&path)
        .arg(script)
        .status();
    assert!(written.unwrap().success());
    format!("--with {}", path.display())
}

/// History lines that no earlier call has given, with `rest` as further fields.
pub fn events(room: &str, kind: &str, count: usize, rest: &str) -> String {
    static COMMANDS: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
    let line = |_| {
        let command = COMMANDS.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        format!(
            r#"{{"room":"{room}","cartridge":"ledger","type":"{kind}","data":{{"coins":1}},"command":"c{command}"{rest}}}"#
        ) + "\n"
    };
    (0..count).map(line).collect()
}

pub fn earnings(room: &str, count: usize) -> String {
    events(room, "Earned", count, "")
}

/// The first column of a query, which must be of integers.
pub async fn integers(database: &TestDatabase, query: &'static str) -> Vec<i64> {
    let store = Store::open(database.location()).await.unwrap();
    store
        .db()
        .write::<(i64,)>(sql(query))
        .await
        .unwrap()
        .into_iter()
        .map(|(integer,)| integer)
        .collect()
}

/// Puts the journal of the database's one room back to position 50, and leaves what was derived
/// from it.
pub async fn restore_to_50(database: &TestDatabase) {
    integers(
        database,
        "DELETE FROM roomlog_records WHERE position > 50 RETURNING seq",
    )
    .await;
    let rewind = "UPDATE roomlog_rooms SET position = 50, seq = 50, hash = (SELECT hash FROM roomlog_records WHERE position = 50)
        RETURNING seq";
    assert_eq!(integers(database, rewind).await, [50]);
}

/// Starts a worker on PostgreSQL, and stops it with SIGSTOP in the transaction in which it writes
/// to `table`.
pub async fn freeze_inside_transaction(
    database: &TestDatabase,
    table: &str,
    start: impl FnOnce() -> Running,
) -> Running {
    let store = Store::open(database.location()).await.unwrap();
    let mut blocker = store.db().begin(Duration::from_secs(600)).await.unwrap();
    blocker
        .execute(sql(format!("LOCK {table} IN SHARE MODE")))
        .await
        .unwrap();
    let worker = start();
    let waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'";
    let blocked = async {
        while store.db().read::<(i64,)>(sql(waiting)).await.unwrap() == [(0,)] {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(90), blocked)
        .await
        .expect("the worker never wrote");
    worker.signal("STOP");
    blocker.rollback().await.unwrap();
    worker
}
