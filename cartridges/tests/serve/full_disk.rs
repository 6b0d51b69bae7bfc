//! A limit on the size of a process's files stands in for a full disk, since anyone can set one and
//! lift it.

use std::process::Command;

use roomlog::serde_json::{Value, json};
use test_support::Running;

use crate::support::*;

const MEGABYTE: u64 = 1 << 20;

/// With the signal ignored, a write past the limit fails as one to a full disk does.
const SURVIVE_THE_LIMIT: &str = "trap '' XFSZ";

fn limit_files(process: &Running, bytes: impl std::fmt::Display) {
    let limited = Command::new("prlimit")
        .args([
            format!("--pid={}", process.0.id()),
            format!("--fsize={bytes}:"),
        ])
        .status();
    assert!(
        limited
            .expect("prlimit, of util-linux, is installed")
            .success()
    );
}

fn with_files_up_to(bytes: u64, roomlog: &Binary) -> Binary {
    roomlog.after(format!("{SURVIVE_THE_LIMIT}; ulimit -S -f {}", bytes / 512))
}

/// The room `r`, with a state of about three megabytes that does not compress away.
fn large_room() -> String {
    let line = |number| {
        let value: String = (0..6000)
            .map(|_| format!("{:016x}", rand::random::<u64>()))
            .collect();
        let data = json!({ "key": format!("k{number}"), "value": value });
        format!(
            "{}\n",
            json!({ "room": "r", "cartridge": "document", "type": "Set", "data": data })
        )
    };
    (0..32).map(line).collect()
}

fn assert_intact(roomlog: &Binary) {
    assert_eq!(
        [
            &roomlog.get("audit verify")["intact"],
            &roomlog.get("snapshots verify")["intact"]
        ],
        [true; 2]
    );
}

#[test]
fn a_host_refuses_commands_while_the_disk_is_full_and_then_takes_them_again() {
    let database = TestDatabase::sqlite();
    let (roomlog, log) = (stock(database.location()), database.scratch().join("log"));
    let logging = roomlog.after(format!("{SURVIVE_THE_LIMIT}; exec 2>'{}'", log.display()));
    let host = Served::start(
        &logging,
        "--hydration-longest-backoff-ms 100 --hydration-absorption-ms 100 --lease 1s",
    );
    let gm = token(&roomlog, "gm", "gm", "");
    host.create("r", "document", &gm);
    let send = |number: usize| {
        host.command(
            "r",
            &gm,
            &format!("c{number}"),
            &set("k", format!("{number:020000}")),
        )
    };
    let assert_retriable = |reply: test_support::Reply| {
        let problem: Value = reply.text.parse().unwrap();
        assert!(
            reply.status == 503 && problem["retry_after_ms"].is_u64(),
            "{problem}"
        );
    };

    limit_files(
        &host.process,
        2 * MEGABYTE
            + std::fs::metadata(format!("{}-wal", database.location()))
                .unwrap()
                .len(),
    );
    let mut replies = (1..1000).map(|number| (number, send(number)));
    let (failed, reply) = replies
        .find(|(_, reply)| reply.status != 200)
        .expect("the disk fills");
    assert!(failed > 1, "nothing was acknowledged");
    assert_retriable(reply);
    wait_until("the cause was logged", || {
        std::fs::read_to_string(&log).unwrap().contains("disk")
    });
    // Now not even the log can be written.
    limit_files(&host.process, 0);
    assert_retriable(send(failed));
    assert_eq!(host.get("/healthz", "").status, 200);

    limit_files(&host.process, "unlimited");
    wait_until("writes resumed", || send(failed).status == 200);
    assert_eq!(send(failed + 1).ok()["at"], format!("1@{}", failed + 1));
    wait_until("it was all projected", || {
        roomlog
            .list("projections query activity")
            .first()
            .is_some_and(|row| row["events"] == failed + 1)
    });
    drop(host);
    let stored: Vec<_> = roomlog
        .list("export")
        .iter()
        .map(|record| record["command"].clone())
        .collect();
    assert_eq!(
        stored,
        (1..=failed + 1)
            .map(|number| format!("c{number}"))
            .collect::<Vec<_>>()
    );
    assert_intact(&roomlog);
}

#[test]
fn a_snapshot_that_does_not_fit_fails_no_command_and_is_written_once_it_does() {
    let database = TestDatabase::sqlite();
    let (roomlog, log) = (stock(database.location()), database.scratch().join("log"));
    roomlog.import(&large_room());
    roomlog.get("projections run --until-idle");
    let limit = format!(
        "{SURVIVE_THE_LIMIT}; ulimit -S -f {}; exec 2>'{}'",
        3 * MEGABYTE / 512 - 400,
        log.display()
    );
    let (host, gm) = (
        Served::start(&roomlog.after(limit), "--snapshot-every 1"),
        token(&roomlog, "gm", "gm", ""),
    );
    assert_eq!(
        host.command("r", &gm, "c1", &set("a", 1)).ok()["at"],
        "1@33"
    );
    wait_until("the snapshot failed", || {
        std::fs::read_to_string(&log)
            .unwrap()
            .contains("snapshot could not be stored")
    });
    assert_eq!(
        host.command("r", &gm, "c2", &set("a", 2)).ok()["at"],
        "1@34"
    );
    assert_eq!(host.metric("snapshots_written_total"), 0.0);

    limit_files(&host.process, "unlimited");
    host.command("r", &gm, "c3", &set("a", 3)).ok();
    wait_until("a snapshot was written", || {
        host.metric("snapshots_written_total") > 0.0
    });
    assert_intact(&roomlog);
}

#[test]
fn an_import_and_a_release_say_that_the_disk_is_full_and_finish_when_run_again() {
    let (database, history) = (TestDatabase::sqlite(), large_room());
    let roomlog = stock(database.location())
        .with("ROOMLOG_POLL", "50ms")
        .with("ROOMLOG_LEASE", "2s");
    let cramped = with_files_up_to(2 * MEGABYTE, &roomlog);
    cramped
        .pipe("import -", &history)
        .could_not_run(&["test.db", "disk"]);
    roomlog.import(&history);
    assert_eq!(roomlog.get("state r")["at"], "1@32");

    roomlog.get("snapshots schedule --release next --all");
    cramped
        .run("snapshots work --until-idle")
        .could_not_run(&["test.db", "disk"]);
    assert_eq!(roomlog.get("snapshots work --until-idle")["snapshots"], 1);
    assert_eq!(roomlog.get("state r")["hydration"]["snapshot"], "1@32");
    assert_intact(&roomlog);
}

#[test]
fn output_that_does_not_fit_is_an_error_and_costs_no_room() {
    let database = TestDatabase::sqlite();
    let roomlog = stock(database.location());
    roomlog.import(&large_room());
    roomlog.import(
        r#"{"room":"small","cartridge":"document","type":"Set","data":{"key":"k","value":1}}"#,
    );
    roomlog.get("projections run --until-idle");
    for command in [
        "export",
        "export --room small",
        "export --room small --format cloudevents",
        "audit events --room small --csv",
        "audit events --room small --json",
        "projections query activity",
        "state small",
    ] {
        roomlog
            .after("exec >/dev/full")
            .run(command)
            .could_not_run(&["No space left"]);
        // Errors often go to a file on the same disk.
        assert_eq!(
            roomlog.after("exec >/dev/full 2>&1").run(command).status,
            Some(2),
            "{command}"
        );
    }

    let (before, file) = (
        roomlog.run("export").stdout,
        database.scratch().join("r.archive"),
    );
    let archive = format!("archive create r --force --out {}", file.display());
    with_files_up_to(MEGABYTE, &roomlog)
        .run(&archive)
        .could_not_run(&["r.archive", "too large"]);
    assert!(!file.exists() && roomlog.run("export").stdout == before);
    roomlog.get(&archive);
    assert_eq!(
        roomlog.get(&format!("audit verify --archive {}", file.display()))["intact"],
        true
    );
    assert_eq!(roomlog.get("snapshots verify")["intact"], true);
}
