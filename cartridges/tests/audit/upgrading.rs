//! Verification on the first schema, and beside the writes of a binary that knows only that one.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;

use roomlog::Store;
use roomlog_event_store::db::sql;

use crate::support::*;

on_both_backends!(
    the_writes_of_an_older_binary_raise_no_alarm,
    the_rows_that_an_older_binary_deleted_are_made_from_the_archive,
);

/// Runs a statement on a SQLite file through Python, since opening a store to write would migrate
/// it.
fn run_unmigrated(database: &TestDatabase, statement: &str) {
    let script = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); assert db.execute(sys.argv[2]).rowcount; db.commit()";
    let ran = std::process::Command::new("python3")
        .args(["-c", script, database.location(), statement])
        .status();
    assert!(ran.unwrap().success(), "{statement}");
}

fn of_the_first_schema() -> TestDatabase {
    let database = TestDatabase::sqlite();
    let packed = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/0.1.0/sqlite.db.gz");
    let mut unpacked = flate2::read::GzDecoder::new(std::fs::File::open(packed).unwrap());
    let mut file = std::fs::File::create(database.location()).unwrap();
    std::io::copy(&mut unpacked, &mut file).unwrap();
    database
}

/// It answers health checks as a host of 0.1.0 does. Returns its address.
fn older_host() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let health = json!({ "serving": true, "address": address });
    std::thread::spawn(move || {
        for mut connection in listener.incoming().flatten() {
            let head = BufReader::new(&connection).lines().map_while(Result::ok);
            head.take_while(|line| !line.is_empty()).for_each(drop);
            let _ = write!(connection, "HTTP/1.0 200 OK\r\n\r\n{health}");
        }
    });
    address
}

#[test]
fn an_older_host_keeps_its_rooms_until_it_is_shut_out() {
    let database = of_the_first_schema();
    let owned = format!("UPDATE roomlog_rooms SET owner = '{}'", older_host());
    run_unmigrated(&database, &owned);
    let roomlog = stock(&database);
    let room = roomlog.list("audit events --limit 1")[0]["room"].take();
    let view = format!("/v1/rooms/{}/view", room.as_str().unwrap());

    let host = Served::start(&roomlog, "");
    let gm = token(&roomlog, "gm", "gm", "");
    host.get(&view, &gm).problem(307, "Moved");

    // The older binary would archive a room without its documents.
    let notes = view.replace("/view", "/documents/notes");
    let closing = test_support::web_socket(&host.url, &notes, &gm).read();
    assert!(
        closing
            .unwrap()
            .to_text()
            .unwrap()
            .contains("upgrade --finish")
    );
    roomlog.get("upgrade --finish");
    host.get(&view, &gm).ok();
}

#[test]
fn a_table_gets_no_event_that_an_older_binary_lacks_until_that_is_shut_out() {
    let database = of_the_first_schema();
    let roomlog = stock(&database);
    let host = Served::start(&roomlog, "--upkeep-interval-ms 50");
    let gm = token(&roomlog, "gm", "gm", "");
    host.create("new", "tabletop", &gm);
    let send = |key: &str, command: &Value| host.command("new", &gm, key, command);

    let cell = json!({ "x": 0, "y": 0 });
    let rat = json!({
        "type": "AddCreature", "creature": "rat", "name": "Rat", "side": "monster",
        "max_hp": 9, "armour": 9, "cell": cell,
    });
    let map = json!({ "type": "DrawMap", "map": { "width": 2, "height": 2 } });
    let heal = json!({ "type": "Heal", "target": "rat", "dice": { "count": 1, "sides": 4 } });
    for (key, command) in [("rat", &rat), ("map", &map), ("heal", &heal)] {
        send(key, command).ok();
    }
    let door = json!({ "type": "AddDoor", "cell": cell });
    send("door", &door).problem(422, "UpgradeUnfinished");
    let events = roomlog.list("audit events --room new");
    let kinds: Vec<_> = events.iter().map(|event| &event["type"]).collect();
    assert_eq!(kinds, ["CreatureAdded", "MapDrawn", "Rolled", "Healed"]);

    roomlog.get("upgrade --finish");
    test_support::wait_until("the host knew", || send("door", &door).status == 200);
}

#[test]
fn nor_does_a_race_when_the_host_itself_sends_the_command() {
    let database = of_the_first_schema();
    let roomlog = stock(&database);
    let mut clock = test_support::SkippingClock::default();
    let host = Served::start(&clock.given_to(&roomlog), "");
    let gm = token(&roomlog, "gm", "gm", "");
    host.create("new", "route", &gm);
    let join = json!({ "type": "Join" });
    for racer in ["ann", "bob"] {
        let token = token(&roomlog, racer, "player", "");
        host.command("new", &token, racer, &join).ok();
    }

    // Neither racer is connected, so the host tells the rules that they are away.
    for _ in 0..3 {
        clock.skip(6, &host);
    }
    host.command("new", &gm, "later", &join).ok();
    assert_eq!(
        roomlog.list("audit events --room new --type AwaySet"),
        [Value::Null; 0]
    );
}

#[test]
fn a_dry_run_of_retention_reads_a_room_that_an_older_binary_left_half_archived() {
    let database = of_the_first_schema();
    run_unmigrated(&database, "UPDATE roomlog_rooms SET archived = 1");
    let folder = database.scratch().display();
    let dry_run = format!("retention run --idle-for 1d --archive-to {folder} --dry-run");
    assert_eq!(stock(&database).get(&dry_run)["rooms"], 0);
}

#[test]
fn a_database_of_the_first_schema_is_verified_and_anchored_as_it_is() {
    let database = of_the_first_schema();
    let (roomlog, anchor) = (stock(&database), file(&database, "anchor"));
    roomlog.get(&format!("audit anchor --out {anchor}"));
    roomlog.get(&format!("audit verify --anchor {anchor}"));
    assert_ne!(
        roomlog.get("privacy erase --subject player-1 --dry-run")["texts"],
        0
    );

    let room = roomlog.list("audit events --limit 1")[0]["room"].take();
    let state = format!("state {} --as player-1", room.as_str().unwrap());
    assert!(roomlog.get(&state)["view"].is_object());
    roomlog
        .run(&format!("{state} --at {}", "p".repeat(60)))
        .could_not_run(&["no position of this room"]);

    // Texts that are null by the time of the migration may have arrived so. Only an anchor knows
    // better.
    run_unmigrated(
        &database,
        "UPDATE roomlog_personal SET salt = NULL, value = NULL",
    );
    for _ in ["before the migration", "after it"] {
        roomlog.get("audit verify");
        let found = roomlog.refused(&format!("audit verify --anchor {anchor}"));
        assert!(
            found["problems"][0]["cause"]
                .to_string()
                .contains("no recorded erasure"),
            "{found}"
        );
        roomlog.get("projections run --until-idle");
    }
}

async fn the_writes_of_an_older_binary_raise_no_alarm(database: &TestDatabase) {
    let (roomlog, anchor) = (stock(database), file(database, "anchor"));
    roomlog.import(&(said("r", "ann", "one", LONG_AGO) + &said("r", "bob", "two", LONG_AGO)));
    roomlog.get(&format!("audit anchor --out {anchor}"));
    let store = Store::open(database.location()).await.unwrap();
    let run = async |statement: &'static str| store.db().execute(sql(statement)).await.unwrap();

    // Its erasure.
    run("UPDATE roomlog_personal SET salt = NULL, value = NULL WHERE subject = 'ann'").await;
    run("INSERT INTO roomlog_erasures (subject, time, actor, texts) VALUES ('ann', {now}, 'dpo', 1)").await;
    assert_eq!(
        roomlog.get(&format!("audit verify --anchor {anchor}"))["erasures"][0]["subject"],
        "ann"
    );

    // Its restore of a text that was erased elsewhere.
    run("INSERT INTO roomlog_personal (part, room, commitment, subject, position, salt, value)
         SELECT -1, room, commitment, subject, position, salt, value FROM roomlog_personal WHERE subject = 'bob'")
    .await;
    run("DELETE FROM roomlog_personal WHERE subject = 'bob' AND part >= 0").await;
    run(
        "INSERT INTO roomlog_personal (part, room, commitment, subject, position, salt, value)
         SELECT (SELECT part FROM roomlog_rooms), room, commitment, subject, position, NULL, NULL
         FROM roomlog_personal WHERE part = -1",
    )
    .await;
    run("DELETE FROM roomlog_personal WHERE part = -1").await;
    roomlog.get("audit verify");
}

async fn the_rows_that_an_older_binary_deleted_are_made_from_the_archive(database: &TestDatabase) {
    let roomlog = stock(database);
    let line = |words| said("r", "ann", words, LONG_AGO);
    roomlog.import(&(line("one") + &line("two") + r#"{"room":"r","checkout":"1@1"}"#));
    roomlog.import(&said("s", "ann", "three", LONG_AGO));
    let folder = database.scratch().join("archives");
    std::fs::create_dir(&folder).unwrap();
    roomlog.get(&format!("archive create r --out {}/r.gz", folder.display()));
    for table in ["rows", "checkpoints"] {
        run_sql(
            database,
            &format!("DELETE FROM roomlog_{table} WHERE build < -1000"),
        )
        .await;
    }

    let standing = |command: &str| {
        roomlog.get(command);
        let status = roomlog.list("projections status");
        let actors = status.iter().find(|build| build["name"] == "actors");
        let row = roomlog.get("projections query actors --key ann");
        json!([
            row["events"],
            row["rooms"],
            actors.unwrap()["lacking_rooms"]
        ])
    };
    assert_eq!(
        standing("projections run --until-idle"),
        json!([1, 1, ["r"]])
    );
    let with_archives = format!("projections rebuild actors --archives {}", folder.display());
    assert_eq!(standing(&with_archives), json!([2, 2, []]));
}
