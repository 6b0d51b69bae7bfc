use std::io::Write;

use crate::raw::{self, bearer, read_until};
use crate::support::*;

const HANDSHAKE: &str = "GET /v1/rooms/r/live HTTP/1.1\r\nHost: test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
    Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAECAwQFBgcICQoLDA0ODw==\r\n";

#[test]
fn the_opening_handshake_follows_the_standard() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    let answer_with = |usual: &str, instead: &str| {
        let mut stream = raw::connect(&host.url);
        write!(
            stream,
            "{}{}\r\n\r\n",
            HANDSHAKE.replace(usual, instead),
            bearer(&gm)
        )
        .unwrap();
        read_until(&mut stream, "\r\n\r\n")
    };
    for (usual, instead, status) in [
        ("Upgrade: websocket", "Upgrade: h2c, WebSocket", "101"),
        (
            "Connection: Upgrade",
            "Connection: keep-alive\r\nConnection: upgrade",
            "101",
        ),
        ("AAECAwQFBgcICQoLDA0ODw==", "x", "400"),
        ("Host: test\r\n", "", "400"),
        ("Version: 13", "Version: 8", "400"),
        ("Upgrade: websocket\r\n", "", "400"),
    ] {
        assert_eq!(
            answer_with(usual, instead).split(' ').nth(1),
            Some(status),
            "{usual} as {instead}"
        );
    }

    let offering = |offer: &str| {
        answer_with(
            "Host: test",
            &format!("Host: test\r\nSec-WebSocket-Protocol: {offer}"),
        )
    };
    assert!(offering("graphql-ws, roomlog").contains("sec-websocket-protocol: roomlog"));
    assert!(!offering("graphql-ws").contains("sec-websocket-protocol"));
}
