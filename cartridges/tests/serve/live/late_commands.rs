use roomlog::serde_json::{Value, json};

use super::peer::Peer;
use crate::support::*;

fn remove(id: &str, at: &str, made_ms: u64) -> Value {
    json!({ "type": "command", "id": id, "command": { "type": "Remove", "key": "a" }, "at": at, "made_ms": made_ms })
}

#[test]
fn a_command_says_when_and_on_which_view_it_was_made() {
    let database = TestDatabase::sqlite();
    let (host, gm, mut clock) = hosting_with_clock(database.location(), "");
    host.command("r", &gm, "k1", &set("a", 1)).ok();
    let mut peer = Peer::join(&host.url, &gm);
    clock.skip(20, &host);
    host.command("r", &gm, "k2", &set("a", 2)).ok();

    peer.send(&remove("late", "1@1", 0));
    assert_eq!(
        fields(&peer.expect("refused"), ["id", "code"]),
        json!(["late", "IntentStale"])
    );
    peer.send(&remove("current", "1@2", 0));
    let ack = peer.expect("ack");
    assert_eq!(ack["at"], "1@3");
    assert!(ack["elapsed_ms"].as_u64() >= Some(20_000));
}
