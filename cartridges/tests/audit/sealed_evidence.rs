//! Whatever is done to a segment or to its indexes, `verify` names the room and the place.

use roomlog_event_store::db::sql;

use self::Tampering::{Repack, Sql};
use crate::support::*;

on_both_backends!(every_tampering_with_a_segment_is_caught);

enum Tampering {
    /// `ROOM` selects the room's rows.
    Sql(&'static str),
    /// Replaces some text in a part of the second segment, and gives it a new checksum.
    Repack(&'static str, &'static str, &'static str),
}

/// The room, what is done to it, and the position and the words of its problem. Each room has
/// segments of positions 1 to 3 and 4 to 6, and a row at 7.
#[rustfmt::skip]
const CASES: &[(&str, Tampering, Option<u64>, &str)] = &[
    ("cut", Sql("UPDATE roomlog_segments SET payloads = substr(payloads, 1, 40) WHERE ROOM AND last = 6"), Some(4), "positions 4 to 6"),
    ("envelopes", Sql("UPDATE roomlog_segments SET envelopes = hash WHERE ROOM AND last = 3"), Some(1), "positions 1 to 3"),
    ("swapped", Sql("UPDATE roomlog_segments SET payloads = (SELECT payloads FROM roomlog_segments WHERE ROOM AND last = 3) WHERE ROOM AND last = 6"), Some(4), "other records"),
    ("format", Sql("UPDATE roomlog_segments SET format = 9 WHERE ROOM AND last = 6"), Some(4), "its format"),
    ("deleted", Sql("DELETE FROM roomlog_segments WHERE ROOM AND last = 3"), Some(1), "missing"),
    ("stretched", Sql("UPDATE roomlog_segments SET last = 7 WHERE ROOM AND last = 6"), Some(4), "positions 4 to 7"),
    ("payload", Repack("payloads", "\"value\":6", "\"value\":9"), Some(6), "its hash"),
    ("actor", Repack("envelopes", "eve", "ann"), Some(5), "its hash"),
    ("summary", Sql("UPDATE roomlog_segments SET summary = replace(summary, 'eve', 'eva') WHERE ROOM"), Some(6), "its row says"),
    ("fork", Sql("UPDATE roomlog_segments SET checkouts = replace(checkouts, '1@2', '1@1') WHERE ROOM"), Some(6), "its row says"),
    ("mark", Sql("UPDATE roomlog_segments SET hash = substr(hash, 2) WHERE ROOM AND last = 3"), Some(3), "its row says"),
    ("hidden", Sql("DELETE FROM roomlog_sealed_actors WHERE ROOM AND actor = 'eve'"), None, "hidden from searches"),
    ("forgotten", Sql("UPDATE roomlog_sealed_commands SET entries = substr(entries, 11) WHERE ROOM"), None, "command ids"),
    ("out-of-reach", Sql("UPDATE roomlog_sealed_commands SET low = 1099511627775 WHERE ROOM"), None, "command ids"),
    ("shadowed", Sql("INSERT INTO roomlog_records SELECT part, room, 2, branch, seq, time, commit_index, commit_size, version, signpost, type, data, actor, 'x', cause, cartridge_version, entities, request, hash FROM roomlog_records WHERE ROOM"), None, "overlap"),
];

fn history(room: &str) -> String {
    let line = |position: u32| {
        let actor = if position == 5 { "eve" } else { "ann" };
        let line = if position == 4 {
            json!({ "room": room, "checkout": "1@2", "actor": actor })
        } else {
            let data = json!({ "key": "k", "value": position });
            json!({ "room": room, "cartridge": "document", "type": "Set", "data": data, "actor": actor })
        };
        format!("{line}\n")
    };
    (1..=7).map(line).collect()
}

async fn tamper(store: &roomlog::Store, room: &str, tampering: &Tampering) {
    let own = format!("room = {}", store.key(room).id);
    let changed = match tampering {
        Sql(statement) => {
            store
                .db()
                .execute(sql(statement.replace("ROOM", &own)))
                .await
        }
        Repack(part, old, new) => {
            let second = format!("WHERE {own} AND last = 6");
            let select = sql(format!("SELECT {part} FROM roomlog_segments {second}"));
            let (bytes,): (Vec<u8>,) = store.db().read_first(select).await.unwrap().unwrap();
            let text = String::from_utf8(zstd::decode_all(&bytes[..]).unwrap()).unwrap();
            let forged = zstd::bulk::compress(text.replace(old, new).as_bytes(), 1).unwrap();
            let update = sql(format!("UPDATE roomlog_segments SET {part} = $1 {second}"));
            store.db().execute(update.bind(&forged[..])).await
        }
    };
    assert!(changed.unwrap() > 0, "{room}");
}

async fn every_tampering_with_a_segment_is_caught(database: &TestDatabase) {
    let roomlog = stock(database).with("ROOMLOG_PARTITIONS", 2);
    let rooms = CASES.iter().map(|(room, ..)| *room).chain(["sound"]);
    roomlog.import(&rooms.map(history).collect::<String>());
    seal(database, 3, 6).await;
    assert_eq!(roomlog.get("audit verify")["intact"], true);

    let store = roomlog::Store::open(database.location()).await.unwrap();
    for (room, tampering, ..) in CASES {
        tamper(&store, room, tampering).await;
    }
    let found = roomlog.refused("audit verify");
    let problems = found["problems"].as_array().unwrap();
    for (room, _, position, words) in CASES {
        let problem = problems.iter().find(|problem| problem["room"] == *room);
        let problem = problem.expect(room);
        assert_eq!(problem["position"].as_u64(), *position, "{problem}");
        let cause = problem["cause"].as_str().unwrap();
        assert!(cause.contains(words), "{problem}");
    }
    assert_eq!(found["problem_count"], CASES.len());
    assert_eq!(roomlog.get("state sound")["at"], "2@5");
    roomlog
        .run("state cut")
        .could_not_run(&["positions 4 to 6"]);
}
