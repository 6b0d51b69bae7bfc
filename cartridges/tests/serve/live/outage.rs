use roomlog::serde_json::json;
use test_support::OwnPostgres;

use super::peer::Peer;
use crate::support::*;

#[test]
fn a_connection_that_waits_for_a_read_only_database_is_heard_and_then_served() {
    let server = OwnPostgres::start_with("");
    let (host, gm) = hosting(server.url(), "");
    server.turn_read_only();
    let mut peer = Peer::connect(&host.url, "r/live", &gm);
    peer.expect("welcome");
    let refused = host
        .command("r", &gm, "k", &set("a", 1))
        .problem(503, "Unavailable");
    assert_eq!(refused["retry_after_ms"], 1000);
    peer.send(&json!({ "type": "ping" }));
    assert_eq!(peer.read()["type"], "pong");

    server.turn_writable();
    assert_eq!(peer.read()["type"], "view");
    assert_eq!(host.command("r", &gm, "k", &set("a", 1)).ok()["at"], "1@1");
}
