use roomlog::serde_json::{Value, json};

use crate::raw;
use crate::support::*;

fn ask_for_guest(host: &Served, token: &str) -> test_support::Reply {
    host.send("POST", "/v1/guests", token, &Value::Null)
}

#[test]
fn guests_are_off_unless_asked_for_and_then_their_tokens_stop_working() {
    let database = TestDatabase::sqlite();
    let (with, gm) = hosting(database.location(), "--guests");
    let guest = ask_for_guest(&with, "").ok();
    let token = guest["token"].as_str().unwrap();
    assert_ne!(ask_for_guest(&with, "").ok()["actor"], guest["actor"]);
    assert_eq!(ask_for_guest(&with, token).ok()["actor"], guest["actor"]);
    ask_for_guest(&with, &gm).problem(403, "Forbidden");

    let (without, _) = hosting(database.location(), "");
    assert!(ask_for_guest(&without, "").text.contains("--guests"));
    without
        .get("/v1/rooms/r/view", token)
        .problem(401, "Unauthenticated");
}

#[test]
fn each_address_has_a_rate_and_only_the_proxy_can_name_one() {
    let database = TestDatabase::sqlite();
    let status = |host: &Served, addresses: &str| {
        let header = format!("X-Forwarded-For: {addresses}");
        raw::status(&mut raw::ask(&host.url, "POST /v1/guests", &[&header]))
    };

    let (direct, _) = hosting(database.location(), "--guests --guests-a-minute 1");
    assert_eq!(
        ["192.0.2.1", "192.0.2.2"].map(|address| status(&direct, address)),
        [200, 429]
    );

    let flags = "--guests --guests-a-minute 1 --address-header X-Forwarded-For";
    let (proxied, _) = hosting(database.location(), flags);
    let addresses = [
        "192.0.2.1",
        "192.0.2.9, 192.0.2.1",
        "192.0.2.2",
        "2001:db8::1",
        "2001:db8::2",
    ];
    assert_eq!(
        addresses.map(|address| status(&proxied, address)),
        [200, 429, 200, 200, 429]
    );
}

#[test]
fn a_connection_outlives_its_first_token_only_with_another_of_the_same_actor_and_role() {
    let database = TestDatabase::sqlite();
    let (host, gm, mut clock) = hosting_with_clock(database.location(), "");
    let issue = |role, rest| token(&stock(database.location()), "ann", role, rest);
    let mut live = host.live("r", &issue("player", "--ttl 40s"));
    assert!(live.expect("welcome")["expires_in_ms"].as_u64().unwrap() <= 40_000);
    live.expect("view");

    for other in [
        gm,
        issue("gm", ""),
        issue("player", "--room s"),
        "nonsense".into(),
    ] {
        live.send(&json!({ "type": "renew", "id": "r", "token": other }));
        assert_eq!(
            fields(&live.read(), ["type", "id"]),
            json!(["refused", "r"])
        );
    }
    live.send(&json!({ "type": "renew", "token": issue("player", "--ttl 100s") }));
    live.expect("renewed");

    clock.skip(45, &host);
    live.send(&json!({ "type": "ping" }));
    assert_eq!(live.read()["type"], "pong");
    clock.skip(60, &host);
    assert_eq!(live.expect("closing")["code"], "Unauthenticated");
}
