use std::io::Write;

use roomlog::serde_json::{Value, json};

use super::peer::*;
use crate::support::*;

fn text(message: Value) -> Vec<u8> {
    frame(TEXT, message.to_string().as_bytes())
}

fn visibility(visible: bool) -> Value {
    json!({ "type": "visibility", "visible": visible })
}

#[test]
fn every_kind_of_message_counts_against_the_rate_on_all_of_an_actors_sockets() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "--requests-a-second 2");
    let ann = token(&stock(database.location()), "ann", "player", "");
    let floods = [
        [text(visibility(false)), text(visibility(true))].concat(),
        text(json!({ "type": "ping" })),
        text(json!({ "type": "cancel_checkout" })),
        text(json!({ "type": "intents", "at": "1@0", "intents": [] })),
        text(
            json!({ "type": "command", "id": "c", "command": { "type": "Remove", "key": "none" } }),
        ),
        frame(TEXT, b"not JSON"),
        frame(PING, b""),
        frame(0x8a, b"a pong that nobody asked for"),
    ];
    let mut peers = floods.each_ref().map(|_| Peer::join(&host.url, &ann));
    for (peer, flood) in peers.iter_mut().zip(&floods) {
        peer.send_bytes(&flood.repeat(500));
    }
    host.command("r", &gm, "k", &set("a", 1)).ok();
    for peer in peers {
        let closed = peer.closed();
        assert_eq!(closed.summary(), json!([4429, "RateLimited", "closing"]));
        assert!(closed.messages.last().unwrap()["retry_after_ms"].is_u64());
    }
}

#[test]
fn a_return_to_the_foreground_that_is_past_the_rate_is_put_off_and_not_lost() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "--requests-a-second 1");
    let mut peer = Peer::join(&host.url, &gm);
    loop {
        peer.send(&visibility(false));
        peer.send(&visibility(true));
        if peer.read()["code"] == "RateLimited" {
            break;
        }
    }
    let ann = token(&stock(database.location()), "ann", "player", "");
    let at = host.command("r", &ann, "k", &set("a", 1)).ok()["at"].take();
    while peer.read()["at"] != at {}
}

#[test]
fn large_messages_on_many_sockets_cost_the_memory_of_a_few() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting_with_one_arena(database.location(), "--requests-a-second 100000");
    let mut peers: Vec<_> = (0..200).map(|_| Peer::join(&host.url, &gm)).collect();
    let before = host.process.peak_memory();
    let message = frame(TEXT, &vec![b'x'; 1 << 20]);
    let (most, last_byte) = message.split_at(message.len() - 1);
    // Each sends as much as is taken of it, short of its end, and only then do they all finish.
    let mut sent = Vec::new();
    for peer in &mut peers {
        let stream = peer.socket.get_mut();
        stream.set_nonblocking(true).unwrap();
        sent.push(stream.write(most).unwrap());
        stream.set_nonblocking(false).unwrap();
    }
    let mut small = Peer::join(&host.url, &gm);
    small.send(&json!({ "type": "command", "id": "c", "command": set("a", 1) }));
    small.expect("ack");
    std::thread::scope(|scope| {
        for (peer, sent) in peers.iter_mut().zip(sent) {
            scope.spawn(move || {
                peer.send_bytes(&most[sent..]);
                peer.send_bytes(last_byte);
                assert_eq!(peer.expect("refused")["code"], "InvalidInput");
            });
        }
    });
    let grown = host.process.peak_memory() - before;
    assert!(grown < 100 << 20, "{grown}");
}

#[test]
fn large_views_on_many_sockets_that_are_not_read_cost_the_memory_of_a_few() {
    const SOCKETS: usize = 40;
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting_with_one_arena(database.location(), "");
    for key in ["a", "b", "c", "d", "e", "f", "g", "h"] {
        host.command("r", &gm, key, &set(key, "x".repeat(1_000_000)))
            .ok();
    }
    let ann = token(&stock(database.location()), "ann", "player", "");
    let mut watching = Peer::join(&host.url, &gm);
    let before = host.process.peak_memory();

    let mut unread = Vec::new();
    for number in 0..SOCKETS {
        let mut peer = Peer::connect(&host.url, "r/live", &ann);
        peer.expect("welcome");
        unread.push(peer);
        // So each joins at another view. The GM is not held up.
        host.command("r", &gm, &number.to_string(), &set("count", number))
            .ok();
        watching.expect("patch");
    }
    let grown = host.process.peak_memory() - before;
    assert!(grown < 160 << 20, "they hold {grown} bytes");

    let mut last = unread.pop().unwrap();
    drop(unread);
    assert_eq!(last.expect("view")["view"]["entries"]["count"], SOCKETS - 1);
}

#[test]
fn heartbeats_keep_no_room_active() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "--room-dormant-after-ms 500");
    let mut peer = Peer::join(&host.url, &gm);
    peer.send(&visibility(false));
    let dormant = || host.metric(r#"room_dormant_total{reason="grace_elapsed"}"#);
    let mut ping = || {
        peer.send(&json!({ "type": "ping", "id": "p" }));
        assert_eq!(fields(&peer.read(), ["type", "id"]), json!(["pong", "p"]));
    };
    wait_until("the room went Dormant", || {
        ping();
        dormant() == 1.0
    });
    ping();
    assert_eq!(
        [dormant(), host.metric(r#"rooms{liveness="active"}"#)],
        [1.0, 0.0]
    );
}
