//! The tokens that a player gets in place of `B@S`.

use std::collections::BTreeSet;

use roomlog::serde_json::{Value, json};
use roomlog::server::ServerOptions;
use roomlog::{App, At, Caller, Position, Store};
use roomlog_cartridges::tabletop::Tabletop;

use super::table::*;
use crate::support::*;

on_both_backends!(
    a_token_is_good_on_every_host_and_after_a_restart,
    an_embedder_seals_and_opens_as_the_routes_do,
    each_database_has_a_key_of_its_own
);

async fn a_token_is_good_on_every_host_and_after_a_restart(database: &TestDatabase) {
    let table = Table::with_rooms(database, &["r"]);
    let seen = table.anns_view("r")["at"].take();
    let walk = |table: &Table| {
        table
            .host
            .command("r", &table.ann, "walk", &step("hero", 2))
            .ok()
    };
    let first = walk(&table);
    table.gm_does("r", &note("unseen"));
    assert_eq!(walk(&table), first);

    let second = Served::start(&table.roomlog, "");
    let auditor = token(&table.roomlog, "audrey", "auditor", "");
    let path = format!("/v1/rooms/r/explain?at={}", text(&first["at"]));
    assert_eq!(second.get(&path, &auditor).ok()["event"]["at"], "1@3");

    let table = table.restarted();
    assert_eq!(walk(&table), first);
    let mut socket = table.ann_joins("r");
    socket.send(&json!({ "type": "command", "id": "walk", "command": step("hero", 2) }));
    assert_eq!(socket.expect("ack")["at"], first["at"]);
    let result = intend(&mut socket, &seen, &["walk"], "on", &step("hero", 3));
    assert_eq!(table.open("r", &result["at"]), "1@5");
}

async fn an_embedder_seals_and_opens_as_the_routes_do(database: &TestDatabase) {
    let table = Table::with_rooms(database, &["r"]);
    let store = Store::open(database.location()).await.unwrap();
    let options = ServerOptions::at("http://127.0.0.1:1");
    let server = App::new()
        .cartridge::<Tabletop>()
        .start(&store, options)
        .unwrap();
    let anns = server.positions("r", &Caller::player("ann"));
    let at: At = "1@2".parse().unwrap();

    let given: Position = text(&table.anns_view("r")["at"]).parse().unwrap();
    assert_eq!(anns.open(&given, false), at);
    assert_eq!(table.open("r", &json!(anns.seal(at, false))), "1@2");
    assert_eq!(anns.open(&at.into(), false), At::NOWHERE);
    assert_eq!(anns.open(&at.into(), true), at);
    assert_eq!(anns.seal(at, true), at.into());
    assert_eq!(
        server.positions("r", &Caller::gm("gm")).seal(at, false),
        at.into()
    );

    let furthest = At {
        branch: u32::MAX,
        seq: u64::MAX,
    };
    let token = anns.seal(furthest, false).to_string();
    assert_eq!(token.len(), given.to_string().len());
    assert_eq!(anns.open(&token.parse().unwrap(), false), furthest);
    for place in 0..token.len() {
        let mut altered = token.clone();
        let other = if token[place..].starts_with('A') {
            "B"
        } else {
            "A"
        };
        altered.replace_range(place..=place, other);
        assert_eq!(anns.open(&altered.parse().unwrap(), false), At::NOWHERE);
    }

    // As a player's lookup has them.
    let cartridges = roomlog_core::Cartridges::default();
    let read_models = server
        .projections()
        .for_request(None)
        .for_player(&cartridges);
    assert_eq!(read_models.open_position("r", &given).await.unwrap(), at);
    assert!(read_models.open_position("r", &at.into()).await.is_err());
    let waited = read_models.wait_for("activity", "r", at.with_seq(9), Default::default());
    let refusal = waited.await.unwrap_err().to_string();
    assert_eq!(refusal, "activity does not reflect that position");
    server.drain().await;
}

async fn each_database_has_a_key_of_its_own(database: &TestDatabase) {
    let other = match database.location().starts_with("postgres") {
        true => TestDatabase::postgres().await,
        false => TestDatabase::sqlite(),
    };
    let one = Store::open(database.location()).await.unwrap();
    let other = Store::open(other.location()).await.unwrap();
    let token = one.position_key().seal("r", At::START);
    assert_eq!(one.position_key().open("r", &token), Ok(At::START));
    assert!(other.position_key().open("r", &token).is_err());
}

#[test]
fn no_token_shows_whether_the_room_has_moved() {
    let database = TestDatabase::sqlite();
    let table = Table::with_rooms(&database, &["r"]);
    let mut socket = table.ann_joins("r");
    let seen = socket.at.clone();
    // The ogre is too healthy, so it stores nothing.
    let idle = json!({ "type": "Finish", "by": "hero", "target": "ogre", "at_most_hp": 1 });

    let mut tokens = Vec::new();
    for head in ["1@2", "1@3"] {
        for _ in 0..2 {
            socket.send(&json!({ "type": "command", "id": "idle", "command": idle }));
            let answers = [
                socket.expect("ack"),
                table.host.command("r", &table.ann, "idle", &idle).ok(),
                intend(&mut socket, &seen, &[], "idle", &idle),
                table.anns_view("r"),
            ];
            for answer in answers {
                assert_eq!(table.open("r", &answer["at"]), head);
                tokens.push(text(&answer["at"]));
            }
        }
        table.gm_does("r", &note(head));
    }
    assert_eq!(BTreeSet::from_iter(&tokens).len(), tokens.len());
}

#[test]
fn a_position_that_the_host_did_not_make_dates_nothing() {
    let database = TestDatabase::sqlite();
    let table = Table::with_rooms(&database, &["r", "other"]);
    table
        .host
        .command("r", &table.ann, "stored", &say("one"))
        .ok();
    let mut socket = table.ann_joins("r");

    let mut forged = vec![table.anns_view("other")["at"].take(), json!("p".repeat(60))];
    forged.extend(["1@0", "1@3", "1@4", "2@3"].map(Value::from));
    let mut answers = BTreeSet::new();
    for (number, at) in forged.iter().enumerate() {
        let intents = json!([
            { "id": "stored", "command": say("one") },
            { "id": "new", "command": say("two") },
        ]);
        socket.send(&json!({ "type": "intents", "at": at, "intents": intents }));
        let results = socket.expect("intents")["results"].take();
        assert_eq!(table.open("r", &results[0]["at"]), "1@3");
        assert_eq!(results[1]["refused"]["code"], "IntentStale");

        socket.send(&json!({ "type": "command", "id": format!("c{number}"), "command": say("two"), "at": at }));
        let refused = fields(&socket.expect("refused"), ["code", "detail"]);
        assert_eq!(refused[0], "IntentStale");
        answers.insert(format!("{} {refused}", results[1]));
    }
    assert_eq!(answers.len(), 1, "{answers:?}");

    socket.send(&json!({ "type": "intents", "at": "yesterday", "intents": [] }));
    assert_eq!(socket.expect("refused")["code"], "InvalidInput");
}

#[test]
fn commands_that_are_named_in_after_make_no_intent_stale() {
    let database = TestDatabase::sqlite();
    let table = Table::with_rooms(&database, &["r"]);
    let seen = table.anns_view("r")["at"].take();
    table
        .host
        .command("r", &table.ann, "first", &step("hero", 2))
        .ok();

    let mut socket = table.ann_joins("r");
    let unnamed = intend(&mut socket, &seen, &[], "a", &step("hero", 3));
    assert_eq!(unnamed["refused"]["code"], "IntentStale");
    let named = intend(
        &mut socket,
        &seen,
        &["unknown", "first"],
        "b",
        &step("hero", 3),
    );
    assert_eq!(table.open("r", &named["at"]), "1@4");

    table.gm_does("r", &step("hero", 9));
    let moved = intend(&mut socket, &seen, &["first", "b"], "c", &step("hero", 4));
    assert_eq!(moved["refused"]["code"], "IntentStale");

    let after = vec!["first"; 257];
    socket.send(&json!({ "type": "intents", "at": seen, "after": after, "intents": [] }));
    assert_eq!(socket.expect("refused")["code"], "InvalidInput");
}

#[test]
fn whatever_takes_a_position_takes_a_token() {
    let database = TestDatabase::sqlite();
    let table = Table::with_rooms(&database, &["r", "other"]);
    let Table {
        roomlog, host, gm, ..
    } = &table;
    let before = text(&table.anns_view("r")["at"]);
    table.gm_does("r", &step("ogre", 5));
    let after = text(&table.anns_view("r")["at"]);
    let foreign = text(&table.anns_view("other")["at"]);
    let with = |text: &str, from: &str, to: &str| text.replace("$from", from).replace("$to", to);

    for command in [
        "state r --at $to",
        "audit explain r $to",
        "audit diff r $from $to",
        "projections query activity --room r --at $to --wait 90s",
    ] {
        let sealed = roomlog.list(&with(command, &before, &after));
        assert_eq!(sealed, roomlog.list(&with(command, "1@2", "1@3")));
        let refused = roomlog.run(&with(command, &before, &foreign));
        refused.could_not_run(&["no position of this room"]);
    }

    let auditor = token(roomlog, "audrey", "auditor", "");
    for path in [
        "/v1/rooms/r/state?at=$to",
        "/v1/rooms/r/explain?at=$to",
        "/v1/rooms/r/diff?from=$from&to=$to",
        "/v1/projections/activity?room=r&at=$to&wait_ms=30000",
    ] {
        let get = |from: &str, to: &str| host.get(&with(path, from, to), &auditor);
        assert_eq!(get(&before, &after).ok(), get("1@2", "1@3").ok());
        get(&before, &foreign).problem(400, "InvalidInput");
    }

    let prepare = |to: &str| host.send("POST", "/v1/rooms/r/checkouts", gm, &json!({ "to": to }));
    assert_eq!(prepare(&before).ok()["to"], "1@2");
    prepare(&foreign).problem(400, "InvalidInput");
    let mut socket = host.live("r", gm);
    socket.send(&json!({ "type": "checkout", "to": foreign }));
    assert_eq!(socket.expect("refused")["code"], "InvalidInput");
    socket.send(&json!({ "type": "checkout", "to": before }));
    assert_eq!(socket.expect("checkout_ready")["to"], "1@2");
}
