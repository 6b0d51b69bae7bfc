//! What connections, and the requests on them, can make a host hold.

use std::io::Write;

use roomlog::serde_json::json;

use crate::raw::{self, bearer, status};
use crate::support::*;

on_both_backends!(past_the_limit_on_open_files_connections_are_refused_and_the_host_works_on);

/// More than the hosts below may open files, at first.
const CONNECTIONS: usize = 300;

#[test]
fn the_soft_limit_on_open_files_is_raised() {
    let database = TestDatabase::sqlite();
    let host = Served::start(
        &stock(database.location()).after("ulimit -Sn 200; ulimit -Hn 1000"),
        "",
    );
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", host.process.0.id())).unwrap();
    let open_files = limits
        .lines()
        .find_map(|line| line.strip_prefix("Max open files"))
        .unwrap();
    assert_eq!(
        open_files.split_whitespace().collect::<Vec<_>>(),
        ["1000", "1000", "files"]
    );
    let _idle: Vec<_> = (0..CONNECTIONS).map(|_| raw::connect(&host.url)).collect();
    assert_eq!(status(&mut raw::ask(&host.url, "GET /console", &[])), 200);
}

async fn past_the_limit_on_open_files_connections_are_refused_and_the_host_works_on(
    database: &TestDatabase,
) {
    let roomlog = stock(database.location());
    let host = Served::start(&roomlog.after("ulimit -n 200"), "");
    let gm = token(&roomlog, "gm", "gm", "");
    host.create("r", "document", &gm);
    let mut player = host.live("r", &gm);

    // Streams, since idle connections would make way.
    let auditor = bearer(&token(&roomlog, "audit", "auditor", ""));
    let open_stream = |_| raw::ask(&host.url, "GET /v1/rooms/r/events", &[&auditor]);
    let mut streams: Vec<_> = (0..CONNECTIONS).map(open_stream).collect();
    wait_until("a connection was refused", || {
        streams.push(open_stream(0));
        let answer = raw::answer(&host.url, "GET /console", &[]);
        answer.starts_with("HTTP/1.1 503") && answer.contains("too many connections")
    });
    assert_eq!(status(&mut raw::ask(&host.url, "GET /healthz", &[])), 200);
    player.send(&json!({ "type": "command", "id": "k1", "command": set("a", 1) }));
    assert_eq!(player.expect("ack")["at"], "1@1");
    let open_files = std::fs::read_dir(format!("/proc/{}/fd", host.process.0.id()))
        .unwrap()
        .count();
    assert!(
        open_files < 180,
        "{open_files} files leave too few for the database"
    );

    drop(streams);
    wait_until("there was room again", || {
        status(&mut raw::ask(&host.url, "GET /console", &[])) == 200
    });
}

#[test]
fn a_host_that_may_open_too_few_files_says_so() {
    let database = TestDatabase::sqlite();
    let roomlog = stock(database.location()).after("ulimit -n 64");
    assert!(Served::try_start(&roomlog, "").is_none());
    roomlog
        .run("serve --listen 127.0.0.1:0")
        .could_not_run(&["64 files", "ulimit -n"]);
}

#[test]
fn answers_that_an_actor_leaves_unread_count_against_that_actor() {
    const NINE_MEGABYTES: &str = "GET /v1/history?room=r&limit=2200";
    let database = TestDatabase::sqlite();
    let roomlog = stock(database.location());
    roomlog.import(&raw::bulky_history("r", 2200));
    let host = Served::start(&roomlog, "");
    let [slow, other] =
        ["slow", "other"].map(|actor| bearer(&token(&roomlog, actor, "auditor", "")));

    let mut unread = Vec::new();
    for expected in [200, 200, 200, 429] {
        let mut stream = raw::ask(&host.url, NINE_MEGABYTES, &[&slow]);
        assert_eq!(status(&mut stream), expected);
        unread.push(stream);
    }
    assert_eq!(
        status(&mut raw::ask(&host.url, NINE_MEGABYTES, &[&other])),
        200
    );
    assert_eq!(
        status(&mut raw::ask(&host.url, "GET /v1/rooms", &[&slow])),
        200
    );
    drop(unread);
    wait_until("they were given back", || {
        status(&mut raw::ask(&host.url, NINE_MEGABYTES, &[&slow])) == 200
    });
}

#[test]
fn bodies_that_an_actor_leaves_unfinished_count_against_that_actor() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    let slow = token(&stock(database.location()), "slow", "player", "");
    let begin_command = |_| {
        let mut stream = raw::ask(
            &host.url,
            "POST /v1/rooms/r/commands",
            &[&bearer(&slow), "Content-Length: 1050000"],
        );
        // One that is refused is closed under us.
        let _ = stream.write_all(&[b' '; 1 << 20]);
        stream
    };
    let mut unfinished: Vec<_> = (0..32).map(begin_command).collect();

    let large = set("a", "x".repeat(70_000));
    wait_until("a large command was refused", || {
        let reply = host.try_command("r", &slow, "k1", &large);
        // That command may have crowded one of the others out.
        unfinished.push(begin_command(0));
        reply.is_some_and(|reply| reply.status == 429)
    });
    host.command("r", &slow, "k2", &set("a", 1)).ok();
    host.command("r", &gm, "k3", &large).ok();
}

#[test]
fn an_actor_has_only_so_many_requests_under_way() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "--requests-a-second 100");
    let slow = token(&stock(database.location()), "slow", "player", "");
    let begin_command = |_| {
        let headers = [&bearer(&slow), "Content-Length: 10", "Expect: 100-continue"];
        let mut stream = raw::ask(&host.url, "POST /v1/rooms/r/commands", &headers);
        assert_eq!(status(&mut stream), 100);
        stream
    };
    let _unfinished: Vec<_> = (0..256).map(begin_command).collect();
    let refusal = host
        .get("/v1/rooms/r/view", &slow)
        .problem(429, "RateLimited");
    assert_eq!(refusal["detail"], "you have too many requests under way");
    host.get("/v1/rooms/r/view", &gm).ok();
}

#[test]
fn clients_that_stall_do_not_spoil_a_drain() {
    let database = TestDatabase::sqlite();
    let roomlog = stock(database.location());
    roomlog.import(&raw::bulky_history("r", 2200));
    let host = Served::start(&roomlog, "");
    let auditor = bearer(&token(&roomlog, "audit", "auditor", ""));
    let _stalled = [
        "GET /v1/rooms/r/events",
        "GET /v1/history?room=r&limit=2200",
    ]
    .map(|request| {
        let mut stream = raw::ask(&host.url, request, &[&auditor]);
        assert_eq!(status(&mut stream), 200);
        stream
    });
    host.process.signal("TERM");
    assert_eq!(host.process.finish().status, Some(0));
}

#[test]
fn idle_connections_make_way_on_a_full_host() {
    let database = TestDatabase::sqlite();
    let mut clock = SkippingClock::default();
    let host = Served::start(
        &clock.given_to(&stock(database.location())),
        "--max-clients 6",
    );
    let answered = |_| {
        let mut stream = raw::ask(&host.url, "GET /healthz", &[]);
        assert_eq!(status(&mut stream), 200);
        stream
    };
    let mut idle: Vec<_> = (0..3).map(answered).collect();
    idle.extend((0..3).map(|_| raw::connect(&host.url)));
    for stream in &mut idle[4..] {
        stream.write_all(b"GET /never-finished").unwrap();
    }

    // Old enough to make way, and far from timing out.
    clock.skip(3, &host);
    let mut kept = Vec::new();
    wait_until("six others had got in", || {
        // So its silence is not what ends it.
        let _ = idle[0].write_all(raw::head("HEAD /healthz", &[]).as_bytes());
        let mut stream = raw::ask(&host.url, "GET /console", &[]);
        if status(&mut stream) == 200 {
            kept.push(stream);
        }
        kept.len() == 6
    });
}

#[test]
fn an_answer_that_leaves_the_body_unread_says_that_the_connection_ends() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    let mut refused = raw::ask(
        &host.url,
        "POST /v1/rooms/r/commands",
        &["Content-Length: 10"],
    );
    let head = raw::read_until(&mut refused, "\r\n\r\n");
    assert!(
        head.contains("401") && head.contains("connection: close"),
        "{head}"
    );

    let served = host.command("r", &gm, "k1", &set("a", 1));
    assert_eq!(
        (served.status, served.headers.get("connection")),
        (200, None)
    );
}
