//! Input past each limit is refused by the binary in bounded memory, and is not read to its end.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use roomlog::serde_json::{Value, json};
use test_support::{Ran, Running, Served, TestDatabase, token};
use tungstenite::Message;
use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::{Data, OpCode};

use crate::support::*;

const MIB: usize = 1 << 20;
const MEMORY: u64 = (200 * MIB) as u64;

/// Stands for input with no end. It is more than the memory allowed, and a test fails if all of it
/// is taken.
const ENDLESS: usize = 256 * MIB;

/// Starts the binary so that it fails if it asks for more than [`MEMORY`].
fn capped(database: &TestDatabase, arguments: &str) -> Running {
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        &format!(r#"ulimit -d {} && exec "$0" "$@""#, MEMORY / 1024),
        env!("CARGO_BIN_EXE_roomlog"),
    ]);
    // Each thread's stack counts, so their number must not depend on the machine.
    shell
        .args(arguments.split_whitespace())
        .env("ROOMLOG_DB", database.location())
        .env("TOKIO_WORKER_THREADS", "2");
    Running(
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    )
}

/// Writes `start`, and then `rest` over and over. Returns whether the reader hung up before the
/// end.
fn flood(output: &mut impl Write, start: &[u8], rest: &[u8]) -> bool {
    let block = rest.repeat((MIB / 16).div_ceil(rest.len()));
    output.write_all(start).is_err()
        || (0..ENDLESS / block.len()).any(|_| output.write_all(&block).is_err())
}

#[track_caller]
fn flooded(
    database: &TestDatabase,
    arguments: &str,
    start: impl AsRef<[u8]>,
    rest: impl AsRef<[u8]>,
) -> Ran {
    let mut running = capped(database, arguments);
    let hung_up = flood(
        &mut running.0.stdin.take().unwrap(),
        start.as_ref(),
        rest.as_ref(),
    );
    let ran = running.finish();
    assert!(hung_up, "it read everything: {ran:?}");
    ran
}

fn quoted(bytes: usize) -> String {
    format!("\"{}\"", "x".repeat(bytes))
}

/// A JSON list of about this many bytes.
fn list_of(item: &str, bytes: usize) -> String {
    format!(
        "[{}{item}]",
        format!("{item},").repeat(bytes / (item.len() + 1))
    )
}

#[test]
fn an_import_stops_at_the_first_line_past_a_limit() {
    let database = TestDatabase::sqlite();
    let in_commit =
        |value: &str, rest: &str| set("r", "k", value, &format!(r#","command":"c"{rest}"#));
    let with = |field: &str, value: &str| set("r", "k", "1", &format!(r#","{field}":{value}"#));
    let checkout = format!(
        r#"{{"room":"r","cartridge":"document","checkout":"1@0","reason":{}}}"#,
        quoted(256)
    ) + "\n";
    let fired = set("r", "k", &quoted(MIB / 2), "")
        .replace("Set", "roomlog.TimerFired")
        .replace("value", "name");
    let text = json!({ "commitment": "0".repeat(64), "subject": "ann" }).to_string();
    let marker = json!({ "$personal": "0".repeat(64) }).to_string();
    for (line, cause) in [
        ("x".into(), "line 1: the line is longer than 10485760 bytes"),
        (" ".into(), "line 1: the line is longer than"),
        (in_commit(&quoted(MIB), ""), "the limit is 1048576"),
        (
            in_commit(&("[".repeat(500_000) + &"]".repeat(500_000)), ""),
            "nested more than 64",
        ),
        (
            in_commit("1", ""),
            "line 10001: a commit holds at most 10000 events",
        ),
        (
            in_commit(&quoted(MIB - 100), ""),
            "line 33: the commit's payloads pass the limit",
        ),
        (
            with("entities", &format!("[{}]", quoted(MIB + 1))),
            "entities that the event touches pass the limit",
        ),
        (
            in_commit("1", &format!(r#","entities":{}"#, list_of("\"\"", 7 * MIB))),
            "line 1: the names of the entities",
        ),
        (
            in_commit("1", &format!(r#","entities":{}"#, list_of("\"\"", MIB))),
            "line 1: the entity \"\" is named twice",
        ),
        (
            set(
                "r",
                "k",
                &marker,
                &format!(r#","personal":{}"#, list_of(&text, 7 * MIB)),
            ),
            "personal texts pass",
        ),
        (set(&"x".repeat(256), "k", "1", ""), "the room name"),
        (with("actor", &quoted(256)), "the actor"),
        (with("command", &quoted(256)), "the command id"),
        (with("cause", &quoted(256)), "the cause"),
        (checkout, "the reason"),
        (fired, "no timer named"),
    ] {
        let ran = flooded(&database, "import -", "", line);
        ran.could_not_run(&[cause]);
        assert!(ran.stderr.len() < 500, "{ran:?}");
    }
    flooded(&database, "import -", b"\xff\xfe", b"x\0").could_not_run(&["the line is longer than"]);
    assert_eq!(stock(database.location()).run("export").stdout, "");
}

#[test]
fn an_endless_anchor_or_key_is_refused() {
    let database = TestDatabase::sqlite();
    let (roomlog, anchor) = (
        stock(database.location()),
        database.scratch().join("anchor").display().to_string(),
    );
    roomlog.import(&set("r", "k", "1", ""));
    flooded(
        &database,
        &format!("audit anchor --out {anchor} --sign /dev/stdin"),
        "",
        "0",
    )
    .could_not_run(&["not a signing key"]);
    roomlog.get(&format!("audit anchor --out {anchor}"));
    let anchor = std::fs::read_to_string(anchor).unwrap();
    let [header, room, _] = anchor.split_inclusive('\n').collect::<Vec<_>>()[..] else {
        panic!("{anchor}")
    };

    let verify = "audit verify --json --anchor /dev/stdin";
    flooded(&database, verify, "", "x").could_not_run(&["not an anchor"]);
    for (start, rest, cause) in [
        (header, "x", "too long"),
        (header, room, "twice"),
        (&anchor, room, "its trailer"),
    ] {
        let found = flooded(&database, verify, start, rest).object(1);
        assert!(
            found["problems"][0]["cause"]
                .as_str()
                .unwrap()
                .contains(cause),
            "{found}"
        );
    }
}

#[test]
fn an_archive_that_unpacks_to_gigabytes_is_refused() {
    let database = TestDatabase::sqlite();
    let (roomlog, path) = (
        stock(database.location()),
        database.scratch().join("r.gz").display().to_string(),
    );
    roomlog.import(&set("r", "k", "1", ""));
    roomlog.get(&format!("archive create r --out {path}"));
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(
        std::fs::File::open(&path).unwrap(),
    ))
    .unwrap();
    let [manifest, record, _] = text.split_inclusive('\n').collect::<Vec<_>>()[..] else {
        panic!("{text}")
    };

    // Members of a gzip file join up, so one is packed and then repeated.
    let mebibytes = |piece: &str, count: usize| gzip(piece.repeat(MIB / piece.len())).repeat(count);
    let (before, after) = record.split_once(r#""k"]"#).unwrap();
    let diagnostic = r#"{"diagnostic":{"time":"2021-05-19","host":"","event":"","reason":""#;
    let diagnostic = [gzip(diagnostic), mebibytes("x", 8), gzip("\"}}\n")].concat();
    for (parts, cause) in [
        (vec![mebibytes("x", 4000)], "too long"),
        (
            vec![gzip("["), mebibytes("0,", 30), gzip("0]\n")],
            "too long",
        ),
        (vec![gzip(manifest), mebibytes("x", 4000)], "too long"),
        (
            vec![
                gzip(manifest),
                gzip(before),
                mebibytes("\"\",", 36),
                gzip(format!("\"\"]{after}")),
            ],
            "entities",
        ),
        (
            vec![gzip(manifest), gzip(record), diagnostic.repeat(500)],
            "line 3 of the archive",
        ),
    ] {
        std::fs::write(&path, parts.concat()).unwrap();
        capped(&database, &format!("archive restore {path}"))
            .finish()
            .could_not_run(&[cause]);
    }
    std::fs::write(&path, mebibytes("x", 4000)).unwrap();
    capped(&database, &format!("state r --archive {path}"))
        .finish()
        .could_not_run(&["too long"]);
    let found = capped(&database, &format!("audit verify --json --archive {path}"))
        .finish()
        .object(1);
    assert_eq!(found["intact"], false);
}

fn next_of(socket: &mut Socket, kind: &str) -> Value {
    let mut messages = std::iter::repeat_with(|| {
        socket
            .read()
            .unwrap()
            .to_text()
            .unwrap()
            .parse::<Value>()
            .unwrap()
    });
    messages.find(|message| message["type"] == kind).unwrap()
}

#[test]
fn a_host_hangs_up_on_a_request_or_message_past_its_limit() {
    let database = TestDatabase::sqlite();
    let roomlog = stock(database.location()).with("ROOMLOG_SECRET", SECRET);
    let (host, gm) = (Served::start(&roomlog, ""), token(&roomlog, "gm", "gm", ""));
    host.create("r", "document", &gm);

    let post = format!(
        "POST /v1/rooms/r/commands HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {gm}\r\nIdempotency-Key: k\r\n"
    );
    for (start, rest, status) in [
        (
            format!("{post}Content-Length: {ENDLESS}0\r\n\r\n"),
            " ".into(),
            "413",
        ),
        (
            format!("{post}Transfer-Encoding: chunked\r\n\r\n"),
            format!("1000\r\n{}\r\n", " ".repeat(0x1000)),
            "413",
        ),
        (format!("{post}Padding: "), "x".into(), "431"),
    ] {
        let (mut stream, mut answer) = (dial(&host), [0; 12]);
        assert!(flood(&mut stream, start.as_bytes(), rest.as_bytes()));
        stream.read_exact(&mut answer).unwrap();
        assert_eq!(
            str::from_utf8(&answer).unwrap(),
            format!("HTTP/1.1 {status}")
        );
    }

    let mut socket = connect(&host, "r", &gm);
    let limit = next_of(&mut socket, "welcome")["max_message_bytes"]
        .as_u64()
        .unwrap() as usize;
    socket.send(Message::text(" ".repeat(limit))).unwrap();
    assert_eq!(next_of(&mut socket, "refused")["code"], "InvalidInput");
    // Whether the write is cut short depends on the sockets' buffers.
    let _ = socket.send(Message::text(" ".repeat(limit + 1)));
    assert_eq!(next_of(&mut socket, "closing")["code"], "TooLarge");

    let mut socket = connect(&host, "r", &gm);
    let mut kinds = [Data::Text]
        .into_iter()
        .chain([Data::Continue; ENDLESS / MIB]);
    let fragment =
        |kind| Message::Frame(Frame::message(vec![b' '; MIB], OpCode::Data(kind), false));
    assert!(kinds.any(|kind| socket.send(fragment(kind)).is_err()));
    assert_eq!(next_of(&mut socket, "closing")["code"], "TooLarge");

    assert!(
        host.process.peak_memory() < MEMORY,
        "{}",
        host.process.peak_memory()
    );
    assert_eq!(host.get("/v1/rooms/r/view", &gm).ok()["at"], "1@0");
}
