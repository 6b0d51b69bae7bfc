use roomlog::serde_json::json;
use tungstenite::Message;
use tungstenite::protocol::CloseFrame;

use super::peer::*;
use crate::support::*;

#[test]
fn a_bad_frame_is_answered_with_the_close_code_for_it() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    let empty_fragments = [
        frame(FIRST_FRAGMENT, b""),
        frame(FRAGMENT, b"").repeat(20_000),
    ]
    .concat();
    for (what, bytes, code, reason) in [
        // It is far more than the sockets buffer, so the host must read it away or reset the
        // connection.
        (
            "too large",
            frame(TEXT, &vec![b' '; 20 << 20]),
            1009,
            "TooLarge",
        ),
        ("too many frames", empty_fragments, 1009, "TooLarge"),
        ("binary", frame(BINARY, b"{}"), 1003, "InvalidInput"),
        ("not UTF-8", frame(TEXT, b"\xff"), 1007, "InvalidInput"),
        ("not masked", b"\x81\x02{}".to_vec(), 1002, "InvalidInput"),
        ("a reserved opcode", frame(0x83, b""), 1002, "InvalidInput"),
        (
            "a reserved bit",
            frame(TEXT | 0x40, b"{}"),
            1002,
            "InvalidInput",
        ),
        ("a long ping", frame(PING, &[0; 126]), 1002, "InvalidInput"),
        (
            "a stray fragment",
            frame(LAST_FRAGMENT, b"{}"),
            1002,
            "InvalidInput",
        ),
    ] {
        let mut peer = Peer::join(&host.url, &gm);
        peer.send_bytes(&bytes);
        assert_eq!(
            peer.closed().summary(),
            json!([code, reason, "closing"]),
            "{what}"
        );
    }
}

#[test]
fn the_host_says_why_it_closes() {
    let database = TestDatabase::sqlite();
    let (host, gm, mut clock) = hosting_with_clock(database.location(), "");
    let (other, _) = hosting(database.location(), "");
    let stays = Peer::join(&host.url, &gm);
    assert_eq!(
        Peer::connect(&other.url, "r/live", &gm).closed().summary(),
        json!([4307, "Moved", "moved"])
    );
    assert_eq!(
        Peer::connect(&host.url, "none/live", &gm)
            .closed()
            .summary(),
        json!([4404, "NotFound", "closing"])
    );

    let mut outdated = Peer::connect(&host.url, "r/live?protocol=0", &gm);
    outdated.send(&json!({ "type": "ping" }));
    outdated.send(&json!({ "type": "intents", "at": "1@0", "intents": [] }));
    outdated.expect("intents");
    assert_eq!(
        outdated.closed().summary(),
        json!([4426, "UpdateRequired", "update_required"])
    );

    let brief = token(&stock(database.location()), "ann", "player", "--ttl 60s");
    let expiring = Peer::join(&host.url, &brief);
    clock.skip(60, &host);
    assert_eq!(
        expiring.closed().summary(),
        json!([1008, "Unauthenticated", "closing"])
    );

    host.process.signal("TERM");
    assert_eq!(
        stays.closed().summary(),
        json!([1001, "Draining", "closing"])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_room_that_cannot_be_had_closes_with_whether_to_try_again() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "--max-rooms 1");
    host.create("other", "document", &gm);
    run_sql(
        database.location(),
        "UPDATE roomlog_rooms SET cartridge = 'chess' WHERE name = 'r'",
    );
    let close = |path| Peer::connect(&host.url, path, &gm).closed().summary();
    assert_eq!(close("r/live"), json!([1011, "RoomUnreadable", "closing"]));
    assert_eq!(close("other/live"), json!([1013, "Overloaded", "closing"]));
}

#[test]
fn a_clients_close_is_answered_with_its_own_code() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    let mut peer = Peer::join(&host.url, &gm);
    peer.socket
        .close(Some(CloseFrame {
            code: 4000.into(),
            reason: "done".into(),
        }))
        .unwrap();
    assert_eq!(peer.closed().code, 4000);
}

#[test]
fn a_message_may_come_in_any_pieces() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    let mut peer = Peer::join(&host.url, &gm);
    let command = |id: &str, size| {
        json!({ "type": "command", "id": id, "command": set(id, "x".repeat(size)) }).to_string()
    };
    let large = command("large", 200_000);
    let (start, end) = large.as_bytes().split_at(100_000);
    // All at once, so that the next message is there while the large one's buffers are given back.
    let together = [
        frame(FIRST_FRAGMENT, start),
        frame(PING, b"between"),
        frame(LAST_FRAGMENT, end),
        frame(TEXT, command("next", 1).as_bytes()),
    ];
    peer.send_bytes(&together.concat());
    assert_eq!(peer.receive(), Message::Pong("between".into()));
    for byte in frame(TEXT, command("trickled", 200).as_bytes()) {
        peer.send_bytes(&[byte]);
    }
    assert_eq!(
        [(); 3].map(|()| peer.expect("ack")["at"].take()),
        ["1@1", "1@2", "1@3"]
    );
}
