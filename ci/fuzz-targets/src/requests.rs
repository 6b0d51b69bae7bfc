//! The parts of an HTTP request, and the live WebSocket.

use roomlog::axum::body::Body;
use roomlog::axum::extract::Request;
use roomlog::axum::http::{HeaderMap, HeaderName, HeaderValue, Uri, header};
use roomlog::fuzzing::{
    bearer_token, check_origin, client_message, cookie_for, cookie_token, count_frames, handshake,
    idempotency_key, query,
};

use crate::Target;
use crate::checks::accepted;
use crate::input::{seeds, text};

pub const TARGETS: &[Target] = &[
    Target {
        name: "bearer_token",
        seeds: || {
            seeds([
                "authorization:Bearer a.b.c",
                "sec-websocket-protocol:roomlog, bearer.a.b.c",
            ])
        },
        run: |input| bearer_token(&headers(input)).is_some(),
    },
    Target {
        name: "cookie",
        seeds: || {
            seeds([
                "cookie:a=b; roomlog_events=a%20b%C3%A9\norigin:https://a\nsec-fetch-site:cross-site",
            ])
        },
        run: cookie,
    },
    Target {
        name: "origin_header",
        seeds: || {
            seeds([
                "origin:https://play.example.com",
                "origin:http://a:1\nhost:a:1\nsec-fetch-site:same-origin",
            ])
        },
        run: origin,
    },
    Target {
        name: "idempotency_key",
        seeds: || seeds(["idempotency-key:c1", r#"idempotency-key:"c\"1";a=1"#]),
        run: |input| accepted(idempotency_key(&headers(input))).is_some(),
    },
    Target {
        name: "query_string",
        seeds: || seeds(["/?index=n&from=%2D1&descending=true&limit=10&room=a+b"]),
        run: query_string,
    },
    Target {
        name: "websocket_handshake",
        seeds: || seeds([HANDSHAKE]),
        run: opening,
    },
    Target {
        name: "websocket_frames",
        seeds: || seeds(FRAMES),
        run: frames,
    },
    Target {
        name: "client_message",
        seeds: || seeds(MESSAGES),
        run: |input| accepted(client_message(&text(input))).is_some(),
    },
];

const HANDSHAKE: &str = "host:a
connection:keep-alive, Upgrade
upgrade:websocket
sec-websocket-version:13
sec-websocket-key:AAAAAAAAAAAAAAAAAAAAAA==
sec-websocket-protocol:bearer.a.b.c, roomlog";

/// A text in two frames with a ping between, and the starts of two long messages.
const FRAMES: [&[u8]; 3] = [
    b"\x01\x82mask{}\x89\x80mask\x80\x81mask ",
    b"\x82\xfe\x01\x00mask",
    b"\x82\xff\0\0\0\0\0\x10\0\0mask",
];

const MESSAGES: [&str; 8] = [
    r#"{"type":"command","id":"c1","command":{"type":"Join"},"at":"1@2","made_ms":5}"#,
    r#"{"type":"intents","at":"1@2","after":["c1"],"intents":[{"id":"c2","command":{}}]}"#,
    r#"{"type":"checkout","to":"1@2","snap":true,"reason":"misclick"}"#,
    r#"{"type":"confirm","candidate":"a"}"#,
    r#"{"type":"cancel_checkout"}"#,
    r#"{"type":"ping","id":null}"#,
    r#"{"type":"renew","token":"a.b.c"}"#,
    r#"{"type":"visibility","visible":false}"#,
];

/// Each line is `name:value`. Those that no request could have are left out.
fn headers(input: &[u8]) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for line in input.split(|byte| *byte == b'\n') {
        if let Some(colon) = line.iter().position(|byte| *byte == b':')
            && let Ok(name) = HeaderName::from_bytes(&line[..colon])
            && let Ok(value) = HeaderValue::from_bytes(&line[colon + 1..])
        {
            headers.append(name, value);
        }
    }
    headers
}

fn cookie(input: &[u8]) -> bool {
    let sent = headers(input);
    let Some(token) = cookie_token(&sent) else {
        return false;
    };
    if let Some(cookie) = accepted(cookie_for(&token, &sent)) {
        let returned = HeaderMap::from_iter([(header::COOKIE, cookie.parse().unwrap())]);
        assert_eq!(cookie_token(&returned), Some(token));
    }
    true
}

fn origin(input: &[u8]) -> bool {
    let allowed = ["https://play.example.com".parse().unwrap()];
    accepted(check_origin(&allowed, &headers(input))).is_some()
}

fn query_string(input: &[u8]) -> bool {
    let Ok(uri) = Uri::try_from(input) else {
        return false;
    };
    accepted(query(&uri)).is_some()
}

fn opening(input: &[u8]) -> bool {
    let mut request = Request::new(Body::empty());
    *request.headers_mut() = headers(input);
    accepted(handshake(&request)).is_some()
}

/// A sender must not escape the limits by the way that it cuts its stream into packets.
fn frames(input: &[u8]) -> bool {
    let at_once = count_frames([input].into_iter());
    for size in [1, 3, 13] {
        assert_eq!(count_frames(input.chunks(size)), at_once);
    }
    let (frames, _bytes) = at_once;
    frames > 0
}
