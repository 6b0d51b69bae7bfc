//! Two rooms that differ only in what is hidden give a player the same bytes.

use roomlog::serde_json::{Value, json};

use super::table::*;
use crate::support::*;

/// Blanks times and tokens. Any other `at` fails the test.
fn blanked(mut message: Value) -> Value {
    if let Some(results) = message.get_mut("results").and_then(Value::as_array_mut) {
        *results = results.drain(..).map(blanked).collect();
    }
    if let Some(at) = message.get_mut("at") {
        assert!(is_token(at), "{at}");
        *at = json!(text(at).len());
    }
    for clock in ["time", "elapsed_ms", "expires_in_ms"] {
        if let Some(time) = message.get_mut(clock) {
            *time = Value::Null;
        }
    }
    message
}

/// All that `ann` gets in one evening. `aside` is what the GM does between her steps.
fn evening(table: &Table, room: &str, aside: impl Fn(u16)) -> Vec<Value> {
    let mut got = Vec::new();
    let mut socket = table.ann_joins(room);
    let joined_at = socket.at.clone();
    let dice = json!({ "count": 1, "sides": 6 });
    let attack = json!({ "type": "Attack", "by": "hero", "target": "spider", "damage": dice });

    aside(1);
    for (id, command) in [("guess", &attack), ("walk", &step("hero", 2))] {
        let reply = table.host.command(room, &table.ann, id, command);
        let mut headers = reply.headers.clone();
        headers.remove("date");
        got.push(json!([reply.status, format!("{headers:?}")]));
        got.push(blanked(reply.text.parse().unwrap()));
    }
    socket.expect("patch");

    aside(2);
    let guessed = intend(&mut socket, &joined_at, &[], "i1", &attack);
    assert_eq!(guessed["refused"]["code"], "NoSuchCreature");
    for forged in ["1@0", "1@2", "1@4", "1@6", "1@999", "2@1"] {
        intend(&mut socket, &json!(forged), &[], "i2", &attack);
        let late = json!({ "type": "command", "id": forged, "command": attack, "at": forged });
        socket.send(&late);
        socket.expect("refused");
    }

    aside(3);
    let walked = intend(&mut socket, &joined_at, &["walk"], "i3", &step("hero", 3));
    assert!(is_token(&walked["at"]), "{walked}");
    while socket.view["creatures"]["hero"]["cell"]["x"] != 3 {
        socket.read();
    }

    aside(4);
    got.push(blanked(table.anns_view(room)));
    // An answer and its patch may come in either order.
    socket
        .received
        .sort_by_key(|message| message["type"] == "patch");
    got.extend(socket.received.into_iter().map(blanked));
    got
}

#[test]
fn a_hidden_monster_and_a_note_change_nothing_that_a_player_gets() {
    let database = TestDatabase::sqlite();
    let table = Table::with_rooms(&database, &["calm", "haunted", "crowded"]);
    let calm = evening(&table, "calm", |_| {});

    let haunted = evening(&table, "haunted", |turn| {
        if turn == 1 {
            table.gm_does("haunted", &hidden_monster("spider"));
        }
        table.gm_does("haunted", &step("spider", 4 + turn));
        table.gm_does("haunted", &note(&format!("turn {turn}")));
    });
    assert_eq!(calm, haunted);

    table.gm_does("crowded", &monster("wolf"));
    assert_ne!(calm, evening(&table, "crowded", |_| {}), "she sees a wolf");
}

#[test]
fn a_hidden_fighter_leaves_no_trace_in_the_order() {
    let database = TestDatabase::sqlite();
    let table = Table::with_rooms(&database, &["calm", "haunted"]);
    let fight = |room: &str, order: &[&str]| {
        let started = json!({ "room": room, "type": "FightStarted", "data": { "order": order } });
        table.roomlog.import(&started.to_string());
        // The host finds the import when it next writes.
        table.gm_does(room, &note("to arms"));
        let before = blanked(table.anns_view(room));
        let ended = table
            .host
            .command(room, &table.ann, "end", &json!({ "type": "EndTurn" }));
        [before, blanked(ended.ok()), blanked(table.anns_view(room))]
    };

    table.gm_does("haunted", &hidden_monster("spider"));
    let calm = fight("calm", &["hero", "ogre"]);
    assert_eq!(calm[2]["view"]["turns"]["active"], "ogre");
    assert_eq!(calm, fight("haunted", &["spider", "hero", "ogre"]));
}

#[test]
fn a_preview_is_the_difference_between_the_gms_own_views() {
    let database = TestDatabase::sqlite();
    let table = Table::with_rooms(&database, &["r"]);
    // A view has a creature's senses under another path than the state.
    let senses = json!({ "type": "SetSenses", "creature": "ogre", "darkvision": 9, "torch": 0 });
    table.gm_does("r", &senses);
    table.gm_does("r", &step("ogre", 5));

    let checkout = json!({ "type": "checkout", "to": "1@2" });
    let mut socket = table.host.live("r", &table.gm);
    socket.send(&checkout);
    let over_socket = socket.expect("checkout_ready");
    let over_http = table
        .host
        .send("POST", "/v1/rooms/r/checkouts", &table.gm, &checkout)
        .ok();

    let diff = json!([
        { "op": "replace", "path": "/creatures/ogre/cell/x", "value": 1, "was": 5 },
        { "op": "replace", "path": "/creatures/ogre/senses/darkvision", "value": 0, "was": 9 },
    ]);
    for preview in [over_socket, over_http] {
        assert_eq!(fields(&preview, ["diff", "changes"]), json!([diff, 2]));
    }
    let whole = table.roomlog.get("audit diff r 1@4 1@2");
    assert!(whole.to_string().contains("ogre/darkvision"), "{whole}");
}
