use roomlog::serde_json::json;

use crate::support::*;

on_both_backends!(
    commands_views_and_checkouts_over_http,
    a_failed_commit_is_never_seen_or_built_on,
    a_host_counts_a_damaged_snapshot_and_replaces_it,
    a_drain_snapshots_and_lets_go
);

async fn commands_views_and_checkouts_over_http(database: &TestDatabase) {
    let (host, gm) = hosting(database.location(), "");
    host.create("r", "document", &gm);
    host.send(
        "PUT",
        "/v1/rooms/r",
        &gm,
        &json!({ "cartridge": "tabletop" }),
    )
    .problem(409, "RoomExists");
    host.send("PUT", "/v1/rooms/x", &gm, &json!({ "cartridge": "chess" }))
        .problem(422, "UnknownCartridge");
    host.get("/v1/rooms/x/view", &gm).problem(404, "NotFound");

    let remove = json!({ "type": "Remove", "key": "a" });
    host.command("r", &gm, "k0", &remove)
        .problem(422, "NoSuchEntry");
    for _ in 0..2 {
        assert_eq!(host.command("r", &gm, "k1", &set("a", 1)).ok()["at"], "1@1");
        assert_eq!(host.command("r", &gm, "k2", &remove).ok()["at"], "1@2");
    }
    host.command("r", &gm, "k1", &set("a", 2))
        .problem(422, "CommandIdReused");
    let exact = "{\"command\": {\n\"value\": [1.0,\n18446744073709551616], \"key\": \"n\", \"type\": \"Set\"}}";
    host.try_send("POST", "/v1/rooms/r/commands", &gm, "k3", exact)
        .unwrap()
        .ok();
    assert!(
        host.get("/v1/rooms/r/view", &gm)
            .text
            .contains("[1.0, 18446744073709551616]")
    );

    let prepare = || {
        host.send(
            "POST",
            "/v1/rooms/r/checkouts",
            &gm,
            &json!({ "to": "1@1" }),
        )
        .ok()
    };
    let commit = |preview: &roomlog::serde_json::Value| {
        host.send(
            "POST",
            &format!(
                "/v1/rooms/r/checkouts/{}/commit",
                preview["candidate"].as_str().unwrap()
            ),
            &gm,
            &json!({}),
        )
    };
    let stale = prepare();
    assert_eq!(
        stale["diff"][1],
        json!({ "op": "add", "path": "/entries/a", "value": 1 })
    );
    host.command("r", &gm, "k4", &set("b", 1)).ok();
    commit(&stale).problem(409, "CheckoutCandidateInvalidated");
    let fresh = prepare();
    for _ in 0..2 {
        assert_eq!(commit(&fresh).ok()["at"], "2@1");
    }
    assert_eq!(
        fields(&host.get("/v1/rooms/r/view", &gm).ok(), ["at", "view"]),
        json!(["2@1", { "entries": { "a": 1 } }])
    );
    assert_eq!(
        host.command("r", &gm, "k2", &remove).ok()["at"],
        "1@2",
        "a command id does not rewind"
    );
    assert_eq!(
        [
            host.metric("checkout_candidate_invalidated_total"),
            host.metric("checkout_swap_duration_seconds_count")
        ],
        [1.0; 2]
    );
}

#[test]
fn bad_requests_are_problems() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "--max-payload-bytes 1000");
    let post = |key: &str, body: &str| {
        host.try_send("POST", "/v1/rooms/r/commands", &gm, key, body)
            .unwrap()
    };
    let deep = format!(
        r#"{{"command":{{"type":"Set","key":"k","value":{}{}}}}}"#,
        "[".repeat(400),
        "]".repeat(400)
    );
    for (key, body, says) in [
        (
            "",
            r#"{"command":{"type":"Remove","key":"k"}}"#,
            "Idempotency-Key",
        ),
        (
            "roomlog:timer:1@1",
            r#"{"command":{"type":"Remove","key":"k"}}"#,
            "the host's",
        ),
        ("k", "{", "not valid"),
        ("k", r#"{"command":[]}"#, "`type`"),
        ("k", r#"{"command":{"type":"Explode"}}"#, "unknown type"),
        (
            "k",
            r#"{"command":{"type":"Set","key":"k"}}"#,
            "missing field `value`",
        ),
        ("k", &deep, "nested more than 64"),
    ] {
        assert!(
            post(key, body).problem(400, "InvalidInput")["detail"]
                .as_str()
                .unwrap()
                .contains(says),
            "{says}"
        );
    }
    post("k", &" ".repeat(70_000)).problem(413, "TooLarge");
    host.get("/v1/rooms/a%00b/view", &gm)
        .problem(400, "InvalidInput");
    host.get("/v1/rooms/%ff/view", &gm)
        .problem(400, "InvalidInput");
    host.get("/v1/rooms/r/live", &gm)
        .problem(400, "InvalidInput");
    host.get("/v2", &gm).problem(404, "NotFound");
    host.send("DELETE", "/v1/rooms/r", &gm, &json!({}))
        .problem(405, "MethodNotAllowed");
    host.send(
        "POST",
        "/v1/rooms/r/checkouts",
        &gm,
        &json!({ "to": "1@9" }),
    )
    .problem(400, "InvalidInput");
    assert_eq!(host.get("/v1/rooms/r/view", &gm).ok()["at"], "1@0");
}

#[test]
fn a_websocket_carries_commands_visibility_intents_and_checkouts() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    let ann = token(&stock(database.location()), "ann", "player", "");
    let (mut table, mut player) = (host.live("r", &gm), host.live("r", &ann));
    assert_eq!(
        fields(&player.read(), ["type", "actor", "role"]),
        json!(["welcome", "ann", "player"])
    );
    player.expect("view");
    player.send(&json!({ "type": "command", "id": "c1", "command": set("long", "x".repeat(200)) }));
    assert_eq!(
        fields(&player.expect("ack"), ["id", "at"]),
        json!(["c1", "1@1"])
    );
    player.catch_up(&json!("1@1"));
    host.command("r", &gm, "c2", &set("a", 1)).ok();
    assert_eq!(
        player.expect("patch")["patch"],
        json!([{ "op": "add", "path": "/entries/a", "value": 1 }])
    );

    player.send(&json!({ "type": "checkout", "to": "1@0" }));
    assert_eq!(player.expect("refused")["code"], "Forbidden");
    player.send(&json!({ "type": "shout" }));
    assert_eq!(player.expect("refused")["code"], "InvalidInput");
    player.send(&json!({ "type": "visibility", "visible": false }));
    player.send(&json!({ "type": "intents", "at": "1@2", "intents": [{ "id": "i1", "command": set("b", 2) }] }));
    assert_eq!(
        player.expect("intents")["results"],
        json!([{ "id": "i1", "at": "1@3" }])
    );
    player.send(&json!({ "type": "visibility", "visible": true }));
    assert_eq!(player.expect("view")["view"]["entries"]["b"], 2);

    table.send(&json!({ "type": "checkout", "to": "1@1", "reason": "misclick" }));
    table.expect("checkout_preparing");
    let candidate = table.expect("checkout_ready")["candidate"].take();
    table.send(&json!({ "type": "confirm", "candidate": candidate }));
    assert_eq!(table.expect("ack")["at"], "2@1");
    assert_eq!(
        fields(&player.read(), ["type", "at"]),
        json!(["view", "2@1"]),
        "a player hears of no candidate"
    );

    let mut outdated = host.live("r/live?protocol=0", &ann);
    outdated.send(&json!({ "type": "intents", "at": "1@3", "intents": [{ "id": "i1", "command": set("b", 2) }, { "id": "i2", "command": set("c", 3) }] }));
    let [welcome, answer, last] = [(); 3].map(|()| outdated.read());
    assert_eq!(
        (&welcome["min_protocol"], &last["type"]),
        (&json!(1), &json!("update_required"))
    );
    assert_eq!(
        (
            &answer["results"][0]["at"],
            &answer["results"][1]["refused"]["code"]
        ),
        (&json!("1@3"), &json!("IntentForked"))
    );
}

async fn a_failed_commit_is_never_seen_or_built_on(database: &TestDatabase) {
    let (host, gm) = hosting(database.location(), "");
    let mut watcher = host.live("r", &gm);
    watcher.expect("view");
    run_sql(
        database.location(),
        "{postgres: ALTER TABLE roomlog_records ADD CHECK (data NOT LIKE '%poison%')}
         {sqlite: CREATE TRIGGER poison BEFORE INSERT ON roomlog_records WHEN new.data LIKE '%poison%' BEGIN SELECT RAISE(ABORT, 'no'); END}",
    );
    host.command("r", &gm, "k1", &set("a", "poison"))
        .problem(503, "Unavailable");
    host.command("r", &gm, "k2", &json!({ "type": "Remove", "key": "a" }))
        .problem(422, "NoSuchEntry");
    watcher.catch_up(&host.command("r", &gm, "k3", &set("b", 1)).ok()["at"]);
    assert!(!json!(watcher.received).to_string().contains("poison"));
    assert_eq!(
        watcher.view,
        stock(database.location()).get("state r --replay")["state"]
    );
}

async fn a_host_counts_a_damaged_snapshot_and_replaces_it(database: &TestDatabase) {
    let ((first, gm), roomlog) = (hosting(database.location(), ""), stock(database.location()));
    let drain = |host: Served| {
        host.process.signal("TERM");
        assert_eq!(host.process.finish().status, Some(0));
    };
    first.command("r", &gm, "k", &set("a", 1)).ok();
    drain(first);
    run_sql(
        database.location(),
        "UPDATE roomlog_snapshots SET bytes = substr(bytes, 2)",
    );

    let second = Served::start(&roomlog, "");
    let view = second.get("/v1/rooms/r/view", &gm).ok();
    assert_eq!(
        fields(&view, ["at", "view"]),
        json!(["1@1", { "entries": { "a": 1 } }])
    );
    assert_eq!(
        second.metric(r#"snapshots_ignored_total{flaw="damaged"}"#),
        1.0
    );
    drain(second);
    assert_eq!(
        fields(
            &roomlog.get("state r")["hydration"],
            ["snapshot", "ignored"]
        ),
        json!(["1@1", []])
    );
}

async fn a_drain_snapshots_and_lets_go(database: &TestDatabase) {
    let ((host, gm), roomlog) = (hosting(database.location(), ""), stock(database.location()));
    let mut client = host.live("r", &gm);
    client.catch_up(&host.command("r", &gm, "k", &set("a", 1)).ok()["at"]);
    host.process.signal("TERM");
    assert_eq!(client.expect("closing")["code"], "Draining");
    drop(client);
    assert_eq!(host.process.finish().status, Some(0));

    assert_eq!(roomlog.get("state r")["hydration"]["snapshot"], "1@1");
    assert!(
        roomlog
            .run("room diagnose r")
            .stdout
            .contains("with no host")
    );
    let story: Vec<_> = roomlog
        .list("room diagnose r")
        .iter()
        .map(|line| fields(line, ["event", "reason"]))
        .collect();
    assert_eq!(
        (&story[0], &story[1][0], &story[2]),
        (
            &json!(["Active", "hydration"]),
            &json!("loaded"),
            &json!(["Deactivated", "drain"])
        )
    );
}

#[test]
fn a_lookup_gives_a_round_and_a_checkout_can_snap_to_a_commit() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    let ann = token(&stock(database.location()), "ann", "player", "--room race");
    host.create("race", "route", &gm);
    let look_up = |rest: &str| host.get(&format!("/v1/rooms/race/lookups/{rest}"), &ann);
    let round = look_up("next_round?category=peaks&difficulty=hard").ok();
    assert_eq!(
        fields(&round, ["category", "difficulty"]),
        json!(["peaks", "hard"])
    );
    look_up("next_round?kategory=peaks").problem(400, "InvalidInput");
    look_up("last_round").problem(404, "NotFound");

    let start = json!({ "type": "Start", "mode": "solo", "round": round["id"] });
    let started = host.command("race", &ann, "start", &start).ok();
    let state = format!("state race --at {}", started["at"].as_str().unwrap());
    assert_eq!(stock(database.location()).get(&state)["at"], "1@3");
    let prepare = |snap: bool| {
        host.send(
            "POST",
            "/v1/rooms/race/checkouts",
            &gm,
            &json!({ "to": "1@1", "snap": snap }),
        )
    };
    prepare(false).problem(400, "InvalidInput");
    assert_eq!(prepare(true).ok()["to"], "1@3");
    let mut table = host.live("race", &gm);
    table.send(&json!({ "type": "checkout", "to": "1@2", "snap": true }));
    table.send(&json!({ "type": "checkout", "to": "1@0" }));
    while table.expect("checkout_ready")["to"] != "1@0" {}

    let mut player = host.live("race", &ann);
    let twice = json!({ "id": "i", "command": { "type": "Join" } });
    player
        .send(&json!({ "type": "intents", "id": "queue", "at": "1@3", "intents": [twice, twice] }));
    assert_eq!(player.expect("refused")["id"], "queue");
}
