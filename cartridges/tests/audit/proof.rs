use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use roomlog_core::{Hash, Record};
use roomlog_event_store::db::sql;

use self::Tampering::{Rewrite, Sql};
use crate::support::*;

on_both_backends!(
    every_tampering_is_caught,
    an_anchor_vouches_for_a_prefix_and_for_its_signer,
    archived_rooms_are_unchecked_until_their_files_are_given,
    writers_and_archivers_raise_no_false_alarm,
    a_personal_text_is_held_to_its_commitment,
);

/// Six records: a commit of two at 1@1 and 1@2, then 1@3, a checkout of 1@2, 2@3 and 2@4.
fn history(room: &str) -> String {
    let set = |n: u32, command: &str| {
        json!({ "room": room, "cartridge": "document", "type": "Set", "data": { "key": "k", "value": n },
            "actor": "ann", "time": "2021-05-19T07:18:21Z", "command": command })
    };
    let checkout = json!({ "room": room, "checkout": "1@2", "command": "undo" });
    [
        set(1, "a"),
        set(2, "a"),
        set(3, "b"),
        checkout,
        set(4, "c"),
        set(5, "d"),
    ]
    .map(|line| format!("{line}\n"))
    .concat()
}

fn one_more(room: &str, command: &str) -> String {
    json!({ "room": room, "type": "Set", "data": { "key": "k", "value": 0 }, "command": command })
        .to_string()
}

/// What someone who can write to the database does to a room.
enum Tampering {
    /// Statements, in which `ROOM` selects the room's rows.
    Sql(&'static [&'static str]),
    /// Changes the records, and then makes every hash and the room's row agree.
    Rewrite(fn(&mut Vec<Record>)),
}

async fn tamper(store: &roomlog::Store, name: &str, tampering: &Tampering) {
    let head = store.head(name).await.unwrap();
    let run = async |statement: &str| {
        let statement = statement.replace("ROOM", &format!("room = {}", head.room.key.id));
        store.db().execute(sql(statement)).await.unwrap()
    };
    let change = match tampering {
        Rewrite(change) => change,
        Sql(statements) => {
            for statement in *statements {
                assert!(run(statement).await > 0, "{statement}");
            }
            return;
        }
    };
    let mut records = Vec::new();
    for position in 1..=head.position {
        records.push(store.journal().record(&head.room, position).await.unwrap());
    }
    change(&mut records);
    run(&format!(
        "DELETE FROM roomlog_records WHERE ROOM AND position > {}",
        records.len()
    ))
    .await;
    let mut hash = Hash::default();
    for record in &records {
        hash = record.expected_hash(&head.room, hash);
        let Record {
            position, at, time, ..
        } = record;
        let bytes = format!("{{postgres: decode('{hash}', 'hex')}}{{sqlite: unhex('{hash}')}}");
        let set = format!(
            "SET position = {position}, branch = {}, seq = {}, hash = {bytes}",
            at.branch, at.seq
        );
        let update = sql(format!(
            "UPDATE roomlog_records {set}, data = $1, command = $2 WHERE room = $3 AND position = $4"
        ));
        let update = update
            .bind(record.data.as_str())
            .bind(record.command.as_str());
        store
            .db()
            .execute(update.bind(head.room.key.id).bind(*position))
            .await
            .unwrap();
        run(&format!(
            "UPDATE roomlog_rooms {set}, time = {} WHERE ROOM",
            time.micros()
        ))
        .await;
    }
}

fn move_fork(records: &mut [Record], seq: u64) {
    records[3].data = format!(r#"{{"to":"1@{seq}"}}"#);
    records[3..]
        .iter_mut()
        .zip(seq..)
        .for_each(|(record, seq)| record.at.seq = seq);
}

/// The room, what is done to it, and the position and the words of its problem.
type Case = (&'static str, Tampering, Option<u64>, &'static str);

#[rustfmt::skip]
const CAUGHT_ALONE: &[Case] = &[
    ("payload", Sql(&["UPDATE roomlog_records SET data = replace(data, '3', '9') WHERE ROOM AND position = 3"]), Some(3), "its hash"),
    ("actor", Sql(&["UPDATE roomlog_records SET actor = 'bob' WHERE ROOM AND position >= 2"]), Some(2), "its hash"),
    ("signpost", Sql(&["UPDATE roomlog_records SET signpost = 0 WHERE ROOM"]), Some(1), "hidden from searches"),
    ("time", Sql(&["UPDATE roomlog_records SET time = time + 1 WHERE ROOM AND position = 6"]), Some(6), "its hash"),
    ("entities", Sql(&["UPDATE roomlog_records SET entities = 'x' WHERE ROOM AND position = 1"]), Some(1), "malformed"),
    ("second-line", Sql(&["UPDATE roomlog_records SET data = data || '\n4' WHERE ROOM AND position = 6"]), Some(6), "malformed"),
    ("not-text", Sql(&["UPDATE roomlog_records SET data = data || {sqlite: CAST(x'ff' AS TEXT)}{postgres: chr(10)} WHERE ROOM AND position = 2"]), Some(2), "malformed"),
    ("deleted", Sql(&["DELETE FROM roomlog_records WHERE ROOM AND position = 3"]), Some(3), "missing"),
    ("tail-deleted", Sql(&["DELETE FROM roomlog_records WHERE ROOM AND position > 4"]), Some(5), "missing"),
    ("branch-deleted", Sql(&["DELETE FROM roomlog_records WHERE ROOM AND branch = 2"]), Some(4), "missing"),
    ("fork-edited", Sql(&["UPDATE roomlog_records SET data = replace(data, '@2', '@3') WHERE ROOM AND position = 4"]), Some(4), "its hash"),
    ("row-behind", Sql(&["UPDATE roomlog_rooms SET position = 5 WHERE ROOM"]), Some(6), "beyond the head"),
    ("row-negative", Sql(&["UPDATE roomlog_rooms SET position = -1 WHERE ROOM"]), None, "malformed"),
    ("row-seq", Sql(&["UPDATE roomlog_rooms SET seq = 3 WHERE ROOM"]), None, "branch or seq"),
    ("row-hash", Sql(&["UPDATE roomlog_rooms SET hash = substr(hash, 2) WHERE ROOM"]), None, "the hash in"),
    ("row-time", Sql(&["UPDATE roomlog_rooms SET time = 0 WHERE ROOM"]), None, "the time in"),
    ("row-types", Sql(&["UPDATE roomlog_rooms SET types = '' WHERE ROOM"]), None, "types"),
    ("row-cartridge", Sql(&["UPDATE roomlog_rooms SET cartridge = 'tabletop' WHERE ROOM"]), Some(1), "its hash"),
    ("half-a-commit", Rewrite(|records| records.truncate(1)), Some(2), "cut short"),
    ("two-commands", Rewrite(|records| records[1].command = "z".into()), Some(2), "rest of its commit"),
    ("seq-skipped", Rewrite(|records| records[5].at.seq += 1), Some(6), "out of order"),
    ("fork-in-commit", Rewrite(|records| move_fork(records, 1)), Some(4), "inside a commit"),
    ("fork-nowhere", Rewrite(|records| move_fork(records, 9)), Some(4), "does not exist"),
];

/// These leave a journal that could have been written so.
#[rustfmt::skip]
const NEED_THE_ANCHOR: &[Case] = &[
    ("truncated", Rewrite(|records| records.truncate(5)), Some(6), "cut short"),
    ("recomputed", Rewrite(|records| records[0].data = records[0].data.replace('1', "7")), Some(6), "rewritten"),
    ("branch-dropped", Rewrite(|records| records.truncate(3)), Some(4), "cut short"),
    ("fork-moved", Rewrite(|records| move_fork(records, 3)), Some(6), "rewritten"),
    ("room-dropped", Sql(&["DELETE FROM roomlog_records WHERE ROOM", "DELETE FROM roomlog_feed WHERE ROOM", "DELETE FROM roomlog_rooms WHERE ROOM"]), None, "gone"),
];

#[track_caller]
fn assert_finds<'a>(found: &Value, cases: impl IntoIterator<Item = &'a Case>) {
    let (problems, mut expected) = (found["problems"].as_array().unwrap(), 0);
    for (room, _, position, words) in cases {
        let problem = problems
            .iter()
            .find(|problem| problem["room"] == *room)
            .expect(room);
        assert_eq!(problem["position"].as_u64(), *position, "{problem}");
        assert!(
            problem["cause"].as_str().unwrap().contains(words),
            "{problem}"
        );
        expected += 1;
    }
    assert_eq!(
        fields(found, ["intact", "problem_count"]),
        json!([false, expected]),
        "{found}"
    );
}

async fn every_tampering_is_caught(database: &TestDatabase) {
    // With two partitions, good and bad rooms share their pages.
    let (roomlog, anchor) = (
        stock(database).with("ROOMLOG_PARTITIONS", 2),
        file(database, "anchor"),
    );
    let cases = || CAUGHT_ALONE.iter().chain(NEED_THE_ANCHOR);
    let rooms: Vec<_> = cases()
        .map(|case| case.0)
        .chain(["good", "no-row", "only-feed", "renamed"])
        .collect();
    roomlog.import(&rooms.iter().map(|room| history(room)).collect::<String>());
    roomlog.get(&format!("audit anchor --out {anchor}"));
    let before = roomlog.get("audit verify");
    assert_eq!(
        fields(&before, ["intact", "rooms", "records"]),
        json!([true, rooms.len(), rooms.len() * 6])
    );
    assert!(
        roomlog
            .run("audit verify")
            .stdout
            .contains("a truncation or a dropped room would not show")
    );

    let store = roomlog::Store::open(database.location()).await.unwrap();
    for (room, tampering, ..) in cases() {
        tamper(&store, room, tampering).await;
    }
    assert_finds(&roomlog.refused("audit verify"), CAUGHT_ALONE);
    assert_finds(
        &roomlog.refused(&format!("audit verify --anchor {anchor}")),
        cases(),
    );
    assert_eq!(
        roomlog.get(&format!("audit verify --room good --anchor {anchor}"))["records"],
        6
    );
    assert!(
        roomlog
            .run("audit verify --room actor")
            .stdout
            .contains(r#"room "actor", journal position 2"#)
    );
    roomlog
        .run("audit verify --room never")
        .could_not_run(&["no room named"]);

    tamper(
        &store,
        "no-row",
        &Sql(&[
            "DELETE FROM roomlog_feed WHERE ROOM",
            "DELETE FROM roomlog_rooms WHERE ROOM",
        ]),
    )
    .await;
    tamper(
        &store,
        "only-feed",
        &Sql(&[
            "DELETE FROM roomlog_records WHERE ROOM",
            "DELETE FROM roomlog_rooms WHERE ROOM",
        ]),
    )
    .await;
    tamper(
        &store,
        "renamed",
        &Sql(&["UPDATE roomlog_rooms SET name = 'other' WHERE ROOM"]),
    )
    .await;
    store.close().await;
    let found = roomlog.refused("audit verify");
    let named = |room: Value| {
        found["problems"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["room"] == room)
            .count()
    };
    assert_eq!(
        (named(Value::Null), named(json!("other"))),
        (2, 1),
        "{found}"
    );
    for room in ["no-row", "only-feed"] {
        assert_eq!(
            roomlog.refused(&format!("audit verify --room {room}"))["problems"][0]["room"],
            room
        );
    }
}

async fn an_anchor_vouches_for_a_prefix_and_for_its_signer(database: &TestDatabase) {
    let roomlog = stock(database);
    let [key, other_key, signed, by_other, unsigned, copy] =
        ["key", "other-key", "signed", "by-other", "unsigned", "copy"]
            .map(|name| file(database, name));
    let public = roomlog
        .run(&format!("audit keygen --out {key}"))
        .stdout
        .trim()
        .to_owned();
    let other = roomlog.get(&format!("audit keygen --out {other_key}"))["public_key"]
        .as_str()
        .unwrap()
        .to_owned();
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&std::fs::metadata(&key).unwrap()) & 0o077,
        0
    );
    roomlog.import(&(history("a") + &history("b")));
    assert_eq!(
        roomlog.get(&format!("audit anchor --out {signed} --sign {key}"))["public_key"],
        public
    );
    roomlog
        .run(&format!("audit anchor --out {signed}"))
        .could_not_run(&["never overwritten"]);
    roomlog
        .run(&format!("audit keygen --out {key}"))
        .could_not_run(&["never overwritten"]);
    roomlog
        .run(&format!("audit anchor --out {copy} --sign {signed}"))
        .could_not_run(&["not a signing key"]);
    roomlog
        .run(&format!("audit verify --anchor {key}"))
        .could_not_run(&["not an anchor"]);

    let check = |anchor: &str| format!("audit verify --anchor {anchor} --public-key {public}");
    assert_eq!(
        fields(&roomlog.get(&check(&signed)), ["anchored", "caveat"]),
        json!([true, null])
    );
    roomlog.import(&(history("new") + &one_more("a", "later")));
    assert_eq!(roomlog.get(&check(&signed))["anchor"]["newer_records"], 7);
    let said = roomlog
        .run(&format!("audit verify --anchor {signed}"))
        .stdout;
    assert!(
        said.contains("7 records are newer") && said.contains("signer was not checked"),
        "{said}"
    );

    roomlog.get(&format!("audit anchor --out {by_other} --sign {other_key}"));
    roomlog.get(&format!("audit anchor --out {unsigned}"));
    let [signed, by_other, unsigned] =
        [signed, by_other, unsigned].map(|path| std::fs::read_to_string(path).unwrap());
    std::fs::write(
        &copy,
        format!("\u{feff}{}\r\n", signed.replace('\n', "\r\n")),
    )
    .unwrap();
    assert_eq!(roomlog.get(&check(&copy))["intact"], true);
    for (text, words) in [
        (unsigned, "not signed"),
        (by_other.replace(&other, &public), "signature is not valid"),
        (by_other, "another key"),
        (
            signed.replacen(r#""position":6"#, r#""position":5"#, 1),
            "digest",
        ),
        (signed.split_inclusive('\n').take(2).collect(), "cut short"),
        (signed.repeat(2), "after its trailer"),
        (
            signed.replace(
                r#""room":"a""#,
                &format!(r#""room":"{}""#, "a".repeat(5000)),
            ),
            "too long",
        ),
    ] {
        std::fs::write(&copy, text).unwrap();
        let found = roomlog.refused(&check(&copy));
        assert!(
            found["anchored"] == false && found["problems"][0]["cause"].to_string().contains(words),
            "{found}"
        );
    }
}

async fn archived_rooms_are_unchecked_until_their_files_are_given(database: &TestDatabase) {
    let roomlog = stock(database);
    let [anchor, early, late, damaged] =
        ["anchor", "early.gz", "late.gz", "damaged.gz"].map(|it| file(database, it));
    roomlog.import(&(history("live") + &history("old")));
    roomlog.get(&format!("archive create old --out {early}"));
    roomlog.get(&format!("archive restore {early}"));
    roomlog.import(&one_more("old", "later"));
    assert_eq!(
        roomlog.get(&format!("audit verify --archive {early}"))["records"],
        13,
        "the room outgrew its file"
    );
    roomlog.get(&format!("archive create old --out {late}"));
    assert_eq!(
        roomlog.get(&format!("audit anchor --out {anchor}"))["rooms"],
        2
    );

    let check = |archive: &str| format!("audit verify --anchor {anchor} --archive {archive}");
    let summary = |found: Value| fields(&found, ["rooms", "records", "unchecked"]);
    assert_eq!(
        summary(roomlog.refused(&format!("audit verify --anchor {anchor}"))),
        json!([1, 6, ["old"]])
    );
    assert_eq!(summary(roomlog.get(&check(&late))), json!([2, 13, []]));
    let stale = roomlog.refused(&format!("audit verify --archive {early}"));
    assert!(
        stale["problems"][0]["cause"].to_string().contains("marker"),
        "{stale}"
    );

    let offline = roomlog.with("ROOMLOG_DB", file(database, "none.db"));
    assert_eq!(
        summary(offline.refused(&check(&late))),
        json!([1, 7, ["live"]])
    );
    assert_eq!(
        fields(
            &offline.refused(&check(&early))["problems"][0],
            ["room", "position"]
        ),
        json!(["old", 7])
    );
    offline.import(&history("unrelated"));
    assert_eq!(
        summary(offline.get(&format!("audit verify --archive {late}"))),
        json!([2, 13, []])
    );

    let bytes = std::fs::read(&late).unwrap();
    std::fs::write(&damaged, &bytes[..bytes.len() - 20]).unwrap();
    assert_eq!(
        roomlog.refused(&check(&damaged))["problems"][0]["room"],
        "old"
    );
    run_sql(
        database,
        "UPDATE roomlog_rooms SET position = 3 WHERE name = 'old'",
    )
    .await;
    assert_eq!(
        roomlog.refused(&format!("audit verify --anchor {anchor}"))["problems"][0]["room"],
        "old"
    );
}

async fn writers_and_archivers_raise_no_false_alarm(database: &TestDatabase) {
    let (roomlog, anchor) = (
        stock(database).with("ROOMLOG_PARTITIONS", 1),
        file(database, "anchor"),
    );
    // Long rooms widen the gap between listing a room and reading it.
    roomlog.import(&(campaigns(2, 5000) + &["a", "b", "c"].map(history).concat()));
    roomlog.get(&format!("audit anchor --out {anchor}"));
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let verifier = scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                // A room that is archived just then is unchecked, which is no problem but no pass
                // either.
                let ran = roomlog.run(&format!("audit verify --anchor {anchor} --json"));
                let found: Value = ran.stdout.parse().expect(&ran.stderr);
                assert_eq!(found["problems"], json!([]));
                assert_eq!(ran.status == Some(0), found["unchecked"] == json!([]));
            }
        });
        let writer = scope.spawn(|| {
            for (round, room) in ["a", "b", "c"].repeat(2).into_iter().enumerate() {
                let archive = file(database, &format!("{round}.gz"));
                roomlog.import(&one_more(room, &format!("round-{round}")));
                roomlog.get(&format!("archive create {room} --out {archive}"));
                roomlog.get(&format!("archive restore {archive}"));
            }
        });
        let written = writer.join();
        done.store(true, Ordering::Relaxed);
        written.and(verifier.join()).unwrap();
    });
    assert_eq!(
        roomlog.get(&format!("audit verify --anchor {anchor}"))["anchor"]["newer_records"],
        6
    );
}

async fn a_personal_text_is_held_to_its_commitment(database: &TestDatabase) {
    let roomlog = stock(database);
    let (host, gm) = (Served::start(&roomlog, ""), token(&roomlog, "gm", "gm", ""));
    for room in ["edited", "good", "moved"] {
        host.create(room, "tabletop", &gm);
        for text in ["yes", "no"] {
            host.command(room, &gm, text, &json!({ "type": "Say", "text": text }))
                .ok();
        }
    }
    host.create("empty", "tabletop", &gm);
    assert_eq!(roomlog.get("audit verify")["rooms"], 4);
    for (room, change) in [("edited", r#"value = '"yes"'"#), ("moved", "position = 1")] {
        let room = format!("(SELECT room FROM roomlog_rooms WHERE name = '{room}')");
        let update =
            format!("UPDATE roomlog_personal SET {change} WHERE position = 2 AND room = {room}");
        assert_eq!(run_sql(database, &update).await, 1);
    }
    let found = roomlog.refused("audit verify");
    let places: Vec<_> = found["problems"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| fields(it, ["room", "position"]))
        .collect();
    assert_eq!(places, [json!(["edited", 2]), json!(["moved", 1])]);
}

#[test]
fn the_python_verifier_agrees_with_the_binary() {
    let database = TestDatabase::sqlite();
    let (roomlog, anchor, path) = (
        stock(&database),
        file(&database, "anchor"),
        file(&database, "export"),
    );
    let odd = r#"
{"room":"salle é","cartridge":"document","type":"Set","data": { "key" :"clé 🎲",	"value":[1.50, 1e3 ,"\u00e9\"}"] } ,"actor":"zoë","time":"1969-12-31T23:59:59.5Z"}
{"room":"salle é","checkout":"1@0","reason":"a \"slip\" \\ 誤り /","time":"2021-05-19T07:18:21.123456+02:00"}
{"room":"salle é","type":"Set","data":{"key":"data","value":{"data":null}},"cause":"1@1"}
"#;
    roomlog.import(&(history("plain") + odd + &campaigns(1, 300)));
    roomlog.get(&format!("audit anchor --out {anchor}"));
    let python = |export: &str| {
        std::fs::write(&path, export).unwrap();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/verify.py");
        let ran = Command::new("python3")
            .args([script, &path])
            .env("PYTHONUTF8", "1")
            .output()
            .unwrap();
        (
            ran.status.code(),
            String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap(),
        )
    };
    let anchor = std::fs::read_to_string(anchor).unwrap();
    let heads = anchor
        .lines()
        .map(|line| line.parse::<Value>().unwrap())
        .filter_map(|head| {
            Some(format!(
                "{}\t{}\t{}\n",
                head["room"].as_str()?,
                head["position"],
                head["hash"].as_str()?
            ))
        });
    let export = roomlog.run("export").stdout;
    assert_eq!(python(&export), (Some(0), heads.collect()));
    for (from, to, position) in [("1e3 ,", "1e3,", 1), ("slip", "plan", 2)] {
        let (status, said) = python(&export.replace(from, to));
        assert!(
            status == Some(1) && said.contains(&format!("room salle é, position {position}")),
            "{said}"
        );
    }
    let (status, said) = python(&export.replace("Guest 2", "Forged"));
    assert!(
        status == Some(1) && said.contains("does not match its commitment"),
        "{said}"
    );
}
