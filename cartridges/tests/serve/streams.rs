//! Event streams: their bounds, and what a browser's `EventSource` gets.

use std::net::TcpStream;

use test_support::OwnPostgres;

use crate::raw::{self, bearer, read_until, status};
use crate::support::*;

const EVENTS: &str = "GET /v1/rooms/r/events";
const ACCEPT: &str = "Accept: text/event-stream";

fn auditor(database: &str, rest: &str) -> String {
    token(&stock(database), "audit", "auditor", rest)
}

#[track_caller]
fn open(host: &Served, request: &str, headers: &[&str]) -> TcpStream {
    let mut stream = raw::ask(&host.url, request, headers);
    assert_eq!(status(&mut stream), 200);
    stream
}

/// The `Cookie` header that a browser would send after signing in.
fn sign_in(host: &Served, token: &str) -> String {
    let reply = host
        .try_send("POST", "/v1/rooms/r/events/sign-in", token, "", "")
        .unwrap();
    assert_eq!(reply.status, 204);
    format!(
        "Cookie: theme=dark; {}",
        reply.headers["set-cookie"]
            .to_str()
            .unwrap()
            .split(';')
            .next()
            .unwrap()
    )
}

#[test]
fn readers_that_stall_hold_little_memory() {
    const RECORDS: usize = 4000;
    const STALLED: u64 = 60;
    let database = TestDatabase::sqlite();
    let roomlog = stock(database.location());
    roomlog.import(&raw::bulky_history("r", RECORDS));
    roomlog.get("projections run --until-idle");
    // With an arena for each thread, the peak depends on which threads happen to do the work.
    let host = Served::start(&roomlog.with("MALLOC_ARENA_MAX", 1), "");
    let auditor = auditor(database.location(), "");
    let read_all = || {
        assert_eq!(
            host.events("/v1/rooms/r/events", &auditor, None)
                .take(RECORDS)
                .count(),
            RECORDS
        )
    };

    let stall = |readers: u64| -> Vec<_> {
        (0..readers)
            .map(|_| open(&host, EVENTS, &[&bearer(&auditor)]))
            .collect()
    };

    // What all readers share, such as the database's caches, is in use after these.
    let _first = stall(10);
    read_all();
    let before = host.process.peak_memory();

    let _stalled = stall(STALLED);
    read_all();
    let each = (host.process.peak_memory() - before) / STALLED;
    assert!(each < 1 << 20, "each holds {each} bytes");
}

#[test]
fn large_records_that_a_reader_leaves_unread_count_against_that_reader() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    for number in 0..4 {
        host.command(
            "r",
            &gm,
            &format!("k{number}"),
            &set("a", "x".repeat(1_000_000)),
        )
        .ok();
    }
    let [slow, other] =
        ["slow", "other"].map(|actor| token(&stock(database.location()), actor, "auditor", ""));
    let mut stalled = Vec::new();
    // Each stream that has begun to send holds a megabyte or two.
    let refusal = (0..40).find_map(|_| {
        let mut stream = open(&host, EVENTS, &[&bearer(&slow)]);
        let is_refused = read_until(&mut stream, "data: ").contains("event: problem");
        let rest = is_refused.then(|| read_until(&mut stream, "\n"));
        stalled.push(stream);
        rest
    });
    assert!(refusal.is_some_and(|problem| problem.contains("RateLimited")));
    assert_eq!(
        host.events("/v1/rooms/r/events", &other, None)
            .take(4)
            .count(),
        4
    );
}

#[test]
fn streams_on_silent_rooms_ask_nothing_while_another_room_is_played() {
    const STREAMS: usize = 200;
    const COMMANDS: usize = 20;
    let server = OwnPostgres::start();
    let (host, gm) = hosting(server.url(), "");
    let auditor = auditor(server.url(), "");
    let _silent: Vec<_> = (0..STREAMS)
        .map(|number| {
            host.create(&format!("silent-{number}"), "document", &gm);
            open(
                &host,
                &format!("GET /v1/rooms/silent-{number}/events"),
                &[&bearer(&auditor)],
            )
        })
        .collect();
    let mut played = host.events("/v1/rooms/r/events", &auditor, None);
    let mut play = |number: usize| {
        host.command("r", &gm, &format!("k{number}"), &set("a", number))
            .ok();
        assert_eq!(played.next().unwrap().0, number as u64);
    };

    play(1);
    let reads_of_heads = || {
        server
            .client_log()
            .iter()
            .filter(|line| line.contains("cartridge, epoch, position"))
            .count()
    };
    let before = reads_of_heads();
    (2..=COMMANDS).for_each(&mut play);
    let reads = reads_of_heads() - before;
    assert!((COMMANDS - 1..STREAMS).contains(&reads), "{reads} reads");
}

#[test]
fn once_its_last_stream_has_closed_an_idle_host_sends_the_database_nothing() {
    let server = OwnPostgres::start();
    let (host, _) = hosting(
        server.url(),
        "--upkeep-interval-ms 50 --poll 50ms --lease 1s",
    );
    drop(open(&host, EVENTS, &[&bearer(&auditor(server.url(), ""))]));
    wait_until("the server's log went quiet for twenty polls", || {
        let logged = server.client_log();
        std::thread::sleep(std::time::Duration::from_secs(1));
        server.client_log() == logged
    });
}

#[test]
fn a_stream_opens_unbuffered_and_ends_with_its_token() {
    let database = TestDatabase::sqlite();
    let (host, _, mut clock) = hosting_with_clock(database.location(), "");
    let brief = bearer(&auditor(database.location(), "--ttl 80s"));
    let mut stream = raw::ask(&host.url, EVENTS, &[&brief, "Last-Event-ID:"]);
    let mut answer = read_until(&mut stream, "retry: 1000\n");
    clock.skip(80, &host);
    // The last chunk is empty.
    answer += &read_until(&mut stream, "\r\n0\r\n");
    for expected in [
        "200 OK",
        "x-accel-buffering: no",
        "cache-control: no-store",
        "retry: 1000\n",
        "the token has expired",
    ] {
        assert!(answer.contains(expected), "no {expected:?} in {answer}");
    }
}

#[test]
fn the_cookie_opens_event_streams_and_nothing_else() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    host.create("s", "document", &gm);
    let auditor = auditor(database.location(), "--room r");
    let cookie = sign_in(&host, &auditor);
    open(&host, EVENTS, &[ACCEPT, &cookie]);
    for (request, refusal) in [
        ("GET /v1/rooms/s/events", 403),
        ("GET /v1/rooms/r/branches", 401),
        ("POST /v1/rooms/r/events/sign-in", 401),
    ] {
        assert_eq!(
            status(&mut raw::ask(&host.url, request, &[ACCEPT, &cookie])),
            refusal,
            "{request}"
        );
    }
    let answer = raw::answer(
        &host.url,
        "POST /v1/rooms/r/events/sign-in",
        &[&bearer(&auditor), "Origin: https://game.test"],
    );
    assert!(
        answer.contains("; HttpOnly; SameSite=Strict; Secure\r\n"),
        "{answer}"
    );
}

#[test]
fn a_browser_is_made_to_come_back_after_a_problem_that_will_pass() {
    let database = TestDatabase::sqlite();
    let (host, _) = hosting(database.location(), "--max-clients-an-actor 1");
    let auditor = auditor(database.location(), "");
    let cookie = sign_in(&host, &auditor);
    let only = open(&host, EVENTS, &[ACCEPT, &cookie]);

    let answer = raw::answer(&host.url, EVENTS, &[ACCEPT, &cookie]);
    for expected in [
        "200 OK",
        "text/event-stream",
        "event: problem\n",
        "RateLimited",
        "retry: 1000\n",
    ] {
        assert!(answer.contains(expected), "no {expected:?} in {answer}");
    }
    let as_program = || {
        status(&mut raw::ask(
            &host.url,
            EVENTS,
            &[ACCEPT, &bearer(&auditor)],
        ))
    };
    assert_eq!(as_program(), 429);
    drop(only);
    wait_until("the closed stream gave its seat back", || {
        as_program() == 200
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn a_browser_is_made_to_stop_at_a_history_that_cannot_be_read() {
    let database = TestDatabase::sqlite();
    stock(database.location()).import(&raw::bulky_history("r", 1));
    run_sql(database.location(), "UPDATE roomlog_records SET data = '7'");
    let host = Served::start(&stock(database.location()), "");
    let cookie = sign_in(&host, &auditor(database.location(), ""));

    let mut stream = open(&host, EVENTS, &[ACCEPT, &cookie]);
    assert!(read_until(&mut stream, "id: ended\n").contains("RoomUnreadable"));
    assert_eq!(
        status(&mut raw::ask(
            &host.url,
            EVENTS,
            &[ACCEPT, &cookie, "Last-Event-ID: ended"]
        )),
        204
    );
}
