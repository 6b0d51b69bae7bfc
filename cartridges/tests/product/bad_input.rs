use test_support::{TestDatabase, on_both_backends};

use crate::support::*;

on_both_backends!(a_bad_line_names_its_place_and_cause_and_stores_nothing_of_its_commit);

async fn a_bad_line_names_its_place_and_cause_and_stores_nothing_of_its_commit(
    database: &TestDatabase,
) {
    let roomlog = stock(database.location());
    let stored =
        set("r", "a", "1", r#","command":"c1""#) + &set("r", "b", "2", r#","command":"c1""#);
    roomlog.import(&stored);
    let before = roomlog.run("export").stdout;

    let in_open_commit = |body: &str| format!(r#"{{"room":"r","command":"open",{body}}}"#);
    let set_value = |value: String| {
        in_open_commit(&format!(
            r#""type":"Set","data":{{"key":"k","value":{value}}}"#
        ))
    };
    let cases = [
        (r#"{"room":"r","#.to_owned(), "malformed JSON"),
        (
            r#"{"room":"new","cartridge":"chess","type":"Set","data":{}}"#.to_owned(),
            "unknown cartridge \"chess\"",
        ),
        (
            r#"{"room":"new","type":"Set","data":{}}"#.to_owned(),
            "needs a `cartridge`",
        ),
        (
            in_open_commit(r#""type":"Sett","data":{}"#),
            "unknown event type \"Sett\"",
        ),
        (
            in_open_commit(r#""type":"Set","version":2,"data":{}"#),
            "unknown version 2 of Set",
        ),
        (
            in_open_commit(r#""type":"Set","data":{"key":"k"}"#),
            "missing field `value`",
        ),
        (
            in_open_commit(r#""type":"Remove","data":{"key":"zz"}"#),
            "no entry \"zz\"",
        ),
        (
            in_open_commit(r#""type":"Set","data":{},"time":"01/02/2021""#),
            "01/02/2021",
        ),
        (
            set_value(format!("\"{}\"", "x".repeat(1 << 20))),
            "the limit is 1048576",
        ),
        (
            set_value("[".repeat(100_000) + &"]".repeat(100_000)),
            "nested more than 64",
        ),
    ];
    for (line, cause) in cases {
        let input = set("r", "half", "1", r#","command":"open""#) + &line;
        roomlog
            .pipe("import -", &input)
            .could_not_run(&["standard input", "line 2", cause]);
    }
    for (to, cause) in [
        ("1@1", "inside a commit"),
        ("1@3", "past the branch's head"),
        ("2@0", "last branch is 1"),
    ] {
        roomlog
            .pipe("import -", &format!(r#"{{"room":"r","checkout":"{to}"}}"#))
            .could_not_run(&["line 1", cause]);
        roomlog
            .run(&format!("state r --at {to}"))
            .could_not_run(&[to, cause]);
    }
    let malformed = roomlog.pipe("import -", "[]").stderr;
    assert_eq!(
        malformed,
        "error: standard input: line 1: each line must be one JSON object\n"
    );
    roomlog
        .run("state new")
        .could_not_run(&["no room named \"new\""]);
    assert_eq!(roomlog.run("export").stdout, before);
}

#[test]
fn the_limits_are_settings() {
    let database = TestDatabase::sqlite();
    let (roomlog, line) = (
        stock(database.location()),
        set("r", "k", "[[1]]", r#","command":"c""#),
    );
    roomlog
        .pipe("import - --max-payload-bytes 10", &line)
        .could_not_run(&["the limit is 10"]);
    roomlog
        .pipe("import - --max-json-depth 2", &line)
        .could_not_run(&["nested more than 2"]);
    roomlog
        .pipe("import - --max-commit-events 1", &line.repeat(2))
        .could_not_run(&["line 2", "at most 1 events"]);
    let large = set("r", "k", &format!("\"{}\"", "x".repeat(10 << 20)), "");
    assert_eq!(
        roomlog
            .pipe("import - --json --max-payload-bytes 11000000", &large)
            .json(0)[0]["events"],
        1
    );
}

#[test]
fn a_file_that_is_no_database_is_named_and_left_as_it_was() {
    let database = TestDatabase::sqlite();
    let notes = "These are my campaign notes. ".repeat(100);
    std::fs::write(database.location(), &notes).unwrap();
    for command in ["import -", "state r"] {
        stock(database.location())
            .run(command)
            .could_not_run(&[database.location(), "not a database"]);
    }
    assert_eq!(std::fs::read_to_string(database.location()).unwrap(), notes);
}

#[test]
fn no_message_or_log_shows_a_password() {
    // It is bound and does not listen, so the port refuses connections and no other test gets it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed_port = socket.local_addr().unwrap();
    let url = format!("postgres://ann:hunter2@{closed_port}/games");
    let unreachable = stock(&url).run("state r --log debug");
    unreachable.could_not_run(&[&closed_port.to_string(), "cannot be reached"]);

    let scratch = TestDatabase::sqlite();
    for ran in [
        unreachable,
        stock(&url).run("--help"),
        stock(&format!("{url}?sslpassword=hunter2")).run("state r --log debug"),
        stock(&format!("postgres://ann:12/hunter2@{closed_port}/games")).run("state r"),
        stock(&format!("mysql://ann:hunter2@{closed_port}/games")).run("import -"),
        stock("host=127.0.0.1 password=hunter2").run("import -"),
        stock(scratch.location()).run(&format!("state r {url}")),
        stock(scratch.location()).run(&format!("import {url}")),
    ] {
        assert!(
            !ran.stdout.contains("hunter2") && !ran.stderr.contains("hunter2"),
            "{ran:?}"
        );
        assert!(!ran.stdout.is_empty() || ran.status == Some(2), "{ran:?}");
    }
}
