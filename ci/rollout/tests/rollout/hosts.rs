//! An old build that goes on serving while a new one writes.

use roomlog::serde_json::json;
use test_support::{Served, TestDatabase, on_both_backends, token};

use crate::support::*;

on_both_backends!(a_running_old_host_refuses_the_room_with_a_new_event_type_and_serves_the_rest);

async fn a_running_old_host_refuses_the_room_with_a_new_event_type_and_serves_the_rest(
    database: &TestDatabase,
) {
    let (old, new) = (
        old(database).with("ROOMLOG_SECRET", "a secret for the tests, and long enough"),
        new(database),
    );
    let (host, gm) = (Served::start(&old, ""), token(&old, "gm", "gm", ""));
    let earn = |room, key| host.command(room, &gm, key, &json!({ "type": "Earned", "coins": 1 }));
    for room in ["plain", "taxed"] {
        host.create(room, "ledger", &gm);
        earn(room, "before").ok();
    }
    new.import(&(events("taxed", "Taxed", 1, "") + &earnings("taxed", 1)));

    earn("taxed", "after").problem(500, "RoomUnreadable");
    host.get("/v1/rooms/taxed/view", &gm)
        .problem(500, "RoomUnreadable");
    assert_eq!(earn("plain", "after").ok()["at"], "1@2");

    host.process.signal("TERM");
    assert_eq!(host.process.finish().status, Some(0));
    let past_the_new_type =
        "SELECT s.seq FROM roomlog_snapshots s JOIN roomlog_rooms r ON r.room = s.room
        WHERE r.name = 'taxed' AND s.seq > 1";
    assert_eq!(integers(database, past_the_new_type).await, [0; 0]);
    assert_eq!(new.get("state taxed")["at"], "1@3");
}

#[test]
fn a_build_with_its_own_route_and_sign_in_keeps_the_flags_tokens_and_signals_of_serve() {
    let database = TestDatabase::sqlite();
    let new = new(&database);
    let host = Served::start(&new, "--requests-a-second 1 --guests");
    let gm = token(&new, "gm", "gm", "");
    host.create("plain", "ledger", &gm);

    assert_eq!(host.get("/ledger", &gm).text, "gm true");
    let elsewhere = token(&new, "gm-2", "gm", "--room other");
    host.get("/ledger", &elsewhere).problem(403, "Forbidden");
    host.get("/ledger", "session-ann").problem(404, "NotFound");
    assert_eq!(host.get("/ledger", "session-bob").text, "bob false");
    let refused = host
        .get("/ledger", "nonsense")
        .problem(401, "Unauthenticated");
    assert_eq!(refused["detail"], "there is no such session");
    host.get("/v1/rooms/plain/view", "session-ann")
        .problem(404, "NotFound");
    host.send("POST", "/v1/guests", "", &json!({})).ok();
    assert!((0..1000).any(|_| host.get("/ledger", "session-bob").status == 429));

    assert_eq!(host.metric("rooms{liveness=\"active\"}"), 1.0);
    host.process.signal("TERM");
    assert_eq!(host.process.finish().status, Some(0));
}
