use crate::raw::{self, bearer};
use crate::support::*;

const FRIEND: &str = "Origin: https://play.example.com";
const STRANGER: &str = "Origin: https://other.example.com";
const PREFLIGHT: &str = "Access-Control-Request-Method: POST";
const SHARED: &str = "access-control-allow-origin: https://play.example.com";
const UPGRADE: [&str; 4] = [
    "Connection: Upgrade",
    "Upgrade: websocket",
    "Sec-WebSocket-Version: 13",
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
];

#[test]
fn with_no_origin_allowed_no_answer_is_shared_and_no_page_can_make_guests() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "--guests");
    for (request, header, start) in [
        ("GET /v1/rooms/r/view", &*bearer(&gm), "HTTP/1.1 200"),
        ("GET /assets/client.js", "Accept: */*", "HTTP/1.1 200"),
        ("OPTIONS /v1/rooms/r/commands", PREFLIGHT, "HTTP/1.1 403"),
        ("POST /v1/guests", "Accept: */*", "HTTP/1.1 403"),
    ] {
        let answer = raw::answer(&host.url, request, &[FRIEND, header]);
        assert!(answer.starts_with(start), "{answer}");
        assert!(!answer.contains("access-control-"), "{answer}");
    }

    let own_page = format!("Origin: {}", host.url);
    assert_eq!(
        raw::status(&mut raw::ask(&host.url, "POST /v1/guests", &[&own_page])),
        200
    );
}

#[test]
fn an_allowed_page_reads_answers_and_refusals_and_any_other_is_told_why_not() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(
        database.location(),
        "--allow-origin HTTPS://Play.Example.com:443/",
    );
    let signed = bearer(&gm);
    for (request, header, start) in [
        ("OPTIONS /v1/rooms/r/commands", PREFLIGHT, "HTTP/1.1 204"),
        ("GET /v1/rooms/r/view", &*signed, "HTTP/1.1 200"),
        ("GET /v1/rooms/r/view", "Accept: */*", "HTTP/1.1 401"),
    ] {
        let answer = raw::answer(&host.url, request, &[FRIEND, header]);
        assert!(
            answer.starts_with(start) && answer.contains(SHARED),
            "{answer}"
        );

        let answer = raw::answer(&host.url, request, &[STRANGER, header]);
        assert!(
            answer.starts_with("HTTP/1.1 403") && answer.contains("--allow-origin"),
            "{answer}"
        );
        assert!(!answer.contains("access-control-"), "{answer}");
    }

    let socket = |credentials: &str| {
        let headers = [&UPGRADE[..], &[STRANGER, credentials]].concat();
        raw::status(&mut raw::ask(&host.url, "GET /v1/rooms/r/live", &headers))
    };
    assert_eq!([socket(&signed), socket("Cookie: session=1")], [101, 403]);
}
