//! What each release stored still opens, whole. `ci/keep-formats` wrote the files: never write them
//! again.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use roomlog_event_store::db::{IDLE_LIMIT, sql};
use test_support::OwnPostgres;

use crate::support::*;

/// The one whose databases an older binary may still be using.
const FIRST: &str = "0.1.0";

fn formats() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats")
}

fn releases() -> Vec<PathBuf> {
    let folders = std::fs::read_dir(formats()).unwrap();
    let folders: Vec<_> = folders.map(|entry| entry.unwrap().path()).collect();
    assert!(folders.len() >= 2);
    folders
}

/// Each room, with its address and state as that release gave them.
fn states(release: &Path) -> Vec<(String, Value)> {
    let text = std::fs::read_to_string(release.join("states.txt")).unwrap();
    let rooms = text.lines().map(|line| line.split_once(' ').unwrap());
    rooms
        .map(|(room, state)| {
            (
                room.into(),
                fields(&state.parse().unwrap(), ["at", "state"]),
            )
        })
        .collect()
}

/// The same of this binary's `state`, without the fields that it has added.
fn as_released(answer: &Value, release: &Path) -> Value {
    let mut found = fields(answer, ["at", "state"]);
    if release.ends_with(FIRST) {
        for added in ["seats", "story", "title"] {
            found[1].as_object_mut().unwrap().remove(added);
        }
    }
    found
}

/// Paths may have spaces, which the tests' command lines cannot.
fn copy_of(release: &Path, name: &str, database: &TestDatabase) -> String {
    let copy = file(database, name);
    std::fs::copy(release.join(name), &copy).unwrap();
    copy
}

fn holds_everything(roomlog: &Binary, release: &Path) {
    // A command that writes, and so migrates.
    roomlog.get("projections run --until-idle");
    assert_eq!(
        roomlog.run("export").stdout,
        std::fs::read_to_string(release.join("export.jsonl")).unwrap()
    );
    has_the_same_rooms(roomlog, release);
    let set = json!({ "room": "later", "cartridge": "document", "type": "Set", "data": { "key": "k", "value": 1 } });
    assert_eq!(roomlog.import(&set.to_string())["events"], 1);
}

/// By the release's anchor, and its states.
fn has_the_same_rooms(roomlog: &Binary, release: &Path) {
    let files = TestDatabase::sqlite();
    let mut verify = format!(
        "audit verify --anchor {}",
        copy_of(release, "anchor", &files)
    );
    if !release.ends_with(FIRST) {
        verify += &format!(" --receipt {}", copy_of(release, "receipts.jsonl", &files));
    }
    assert_eq!(roomlog.get(&verify)["intact"], true);

    for (room, state) in states(release) {
        for how in ["", "--replay"] {
            assert_eq!(
                as_released(&roomlog.get(&format!("state {room} {how}")), release),
                state,
                "{room} {how}"
            );
        }
        assert!(
            !roomlog
                .list(&format!("projections query activity --room {room}"))
                .is_empty()
        );
    }
}

/// What only a database holds, and 0.1.0 did not have.
fn holds_totals_and_removals(roomlog: &Binary) {
    let events = |listing: &str| -> u64 {
        let rows = roomlog.list(&format!("projections query {listing}"));
        rows.iter().map(|row| row["events"].as_u64().unwrap()).sum()
    };
    assert_eq!(events("actors"), events("activity"));

    assert_eq!(roomlog.get("audit verify")["deletions"][0]["room"], "gone");
    let erasure = roomlog.get("privacy erase --subject forgotten --dry-run");
    assert_eq!(erasure["history"][0]["finished"], true);
}

fn holds_the_document(roomlog: &Binary) {
    let host = Served::start(roomlog, "");
    let gm = token(roomlog, "gm", "gm", "");
    let mut socket = test_support::web_socket(&host.url, "/v1/rooms/crypt/documents/notes", &gm);
    // The first step of a sync, from a client that has nothing.
    socket.send(vec![0, 0, 1, 0].into()).unwrap();

    let answer = loop {
        let message = socket.read().unwrap().into_data();
        if message.starts_with(&[0, 1]) {
            break message;
        }
    };
    assert!(String::from_utf8_lossy(&answer).contains("The key is under the mat."));
}

fn database_opens(roomlog: &Binary, database: &str, release: &Path) {
    if release.ends_with(FIRST) {
        holds_everything(roomlog, release);
        can_be_finished(roomlog, database, release);
    } else {
        holds_totals_and_removals(roomlog);
        holds_everything(roomlog, release);
        holds_the_document(roomlog);
    }
}

/// What the writes of 0.1.0 cannot do without.
const OLDER_WRITES: [&str; 10] = [
    "INSERT INTO roomlog_feed (part, feed, room, mark, time) VALUES (0, 999999, 1, 1, 1)",
    "INSERT INTO roomlog_leases (part, job, owner, token, expires) VALUES (0, 'j', 'old', 1, 1)",
    "INSERT INTO roomlog_workers (job, owner, expires) VALUES ('j', 'old', 1)",
    "INSERT INTO roomlog_rooms (part, room, name, cartridge, epoch, position, branch, seq, hash, time)
     VALUES (0, 0, 'new', 'document', 1, 0, 1, 0, '', 1)",
    "UPDATE roomlog_rooms SET epoch = epoch + 1, owner = 'http://old' WHERE name = 'crypt'",
    "INSERT INTO roomlog_snapshots (part, room, version, position, branch, seq, bytes)
     VALUES (0, 0, 1, 1, 1, 1, '')",
    "INSERT INTO roomlog_diagnostics (part, room, time, nth, host, event, reason)
     VALUES (0, 0, 1, 1, '', '', '')",
    "INSERT INTO roomlog_erasures (subject, time, actor, texts) VALUES ('ann', 1, 'dpo', 0)",
    "INSERT INTO roomlog_builds (build, name, version, state, successor, shape)
     VALUES (999, 'old', 1, 'live', 0, '')",
    "INSERT INTO roomlog_releases (name, targets, not_before, state, paid_until)
     VALUES ('old', '', 0, 'running', 0)",
];

#[tokio::main]
async fn older_writes_that_succeed(database: &str) -> usize {
    let store = roomlog::Store::open(database).await.unwrap();
    let mut succeeded = 0;
    for statement in OLDER_WRITES {
        let mut transaction = store.db().begin(IDLE_LIMIT).await.unwrap();
        match transaction.execute(sql(statement)).await {
            Ok(_) => succeeded += 1,
            Err(error) => {
                let error = error.to_string();
                let is_shut_out = error.contains("newer") || error.contains("null value");
                assert!(is_shut_out, "{error}");
            }
        }
        transaction.rollback().await.unwrap();
    }
    succeeded
}

/// An older binary is let in until the upgrade is finished, and only then is anything sealed or
/// trimmed.
fn can_be_finished(roomlog: &Binary, database: &str, release: &Path) {
    assert_eq!(older_writes_that_succeed(database), OLDER_WRITES.len());
    assert_eq!(
        roomlog.get("upgrade"),
        json!({ "finished": false, "pending": ["finish"] })
    );
    roomlog.run("compact").could_not_run(&["upgrade --finish"]);
    roomlog.import(&campaigns(1, 300));
    let exported = roomlog.run("export").stdout;
    for _ in ["the first time", "again"] {
        assert_eq!(
            roomlog.get("upgrade --finish"),
            json!({ "finished": true, "pending": [] })
        );
    }

    assert_eq!(older_writes_that_succeed(database), 0);

    roomlog.get("projections run --until-idle");
    let compacted = roomlog.get("compact");
    assert_eq!(compacted["sealed"], exported.lines().count());
    assert_ne!(compacted["trimmed"], 0);
    assert_eq!(roomlog.run("export").stdout, exported);
    has_the_same_rooms(roomlog, release);

    let events = |listing: &str| -> u64 {
        let rows = roomlog.list(&format!("projections query {listing}"));
        rows.iter().map(|row| row["events"].as_u64().unwrap()).sum()
    };
    let before = events("actors");
    roomlog.import(&said("later", "ann", "hello", None));
    roomlog.get("projections rebuild activity");
    assert_eq!(events("actors"), before + 1);
    assert_eq!(events("activity --archived"), before + 1);
    can_store_everything(roomlog);
}

/// What shuts an older binary out lets this one through.
fn can_store_everything(roomlog: &Binary) {
    let host = Served::start(roomlog, "--snapshot-every 1");
    let gm = token(roomlog, "gm", "gm", "");
    host.create("after", "tabletop", &gm);
    let say = json!({ "type": "Say", "text": "hello" });
    host.command("after", &gm, "k1", &say).ok();
    roomlog.get("privacy erase --subject gm");
    host.command("after", &gm, "k2", &say).ok();
    host.process.signal("TERM");
    let log = host.process.finish().stderr;
    assert!(
        !log.contains("newer") && !log.contains("null value"),
        "{log}"
    );
    assert!(!roomlog.get("state after")["hydration"]["snapshot"].is_null());

    let files = TestDatabase::sqlite();
    let archive = file(&files, "after.archive");
    roomlog.get(&format!("archive create after --out {archive}"));
    roomlog.get(&format!("archive restore {archive}"));
    roomlog.get("snapshots schedule --release after --all");
    roomlog.get("snapshots work --until-idle");
}

#[test]
fn each_releases_sqlite_database_opens() {
    for release in releases() {
        let (database, packed) = (
            TestDatabase::sqlite(),
            std::fs::File::open(release.join("sqlite.db.gz")).unwrap(),
        );
        let mut unpacked = std::fs::File::create(database.location()).unwrap();
        std::io::copy(&mut flate2::read::GzDecoder::new(packed), &mut unpacked).unwrap();
        let roomlog = stock(&database);
        if release.ends_with(FIRST) {
            roomlog.run("compact").could_not_run(&["upgrade --finish"]);
            assert_eq!(
                roomlog.get("upgrade")["pending"],
                json!(["migration", "finish"])
            );
        }
        database_opens(&roomlog, database.location(), &release);
    }
}

fn restored(release: &Path) -> OwnPostgres {
    let server = OwnPostgres::start();
    let mut restore = server.program("pg_restore");
    restore
        .args([
            "--single-transaction",
            "--no-owner",
            "--dbname",
            server.url(),
        ])
        .arg(release.join("postgres.dump"));
    assert!(restore.status().unwrap().success());
    server
}

/// Each writer has one table, and asks for another once the migration waits for the first.
#[test]
fn a_migration_and_an_older_writer_never_deadlock() {
    let release = &formats().join(FIRST);
    for (first, second) in [
        ("leases", "checkpoints"),
        ("feed", "personal"),
        ("erasures", "feed"),
    ] {
        let server = restored(release);
        let transaction = format!(
            "DO $$ BEGIN
                LOCK roomlog_{first} IN ROW EXCLUSIVE MODE;
                RAISE NOTICE 'locked';
                WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted) LOOP
                    PERFORM pg_sleep(0.01);
                END LOOP;
                LOCK roomlog_{second} IN ROW EXCLUSIVE MODE;
            END $$"
        );
        let mut psql = server.program("psql");
        psql.args(["--dbname", server.url(), "--command", &transaction]);
        let mut writer = psql.stderr(Stdio::piped()).spawn().unwrap();
        let mut said = BufReader::new(writer.stderr.take().unwrap()).lines();
        assert!(said.any(|line| line.unwrap().contains("locked")));

        let roomlog = stock(&TestDatabase::sqlite()).with("ROOMLOG_DB", server.url());
        roomlog.import("");
        assert!(writer.wait().unwrap().success(), "{first}, {second}");
    }
}

#[test]
fn each_releases_postgres_dump_opens() {
    for release in releases() {
        let server = restored(&release);
        // The default search path now begins with a schema that is not the tables'.
        server.administer(&["CREATE SCHEMA AUTHORIZATION CURRENT_USER"]);
        let roomlog = stock(&TestDatabase::sqlite()).with("ROOMLOG_DB", server.url());
        database_opens(&roomlog, server.url(), &release);
        // This fails if a migration has put anything there.
        server.administer(&["DO $$ BEGIN EXECUTE format('DROP SCHEMA %I', current_user); END $$"]);
    }
}

#[test]
fn each_releases_archive_and_export_open() {
    for release in releases() {
        let database = TestDatabase::sqlite();
        let (roomlog, archive) = (
            stock(&database),
            copy_of(&release, "crypt.archive", &database),
        );
        roomlog.get(&format!("archive restore {archive}"));
        let (_, state) = states(&release)
            .into_iter()
            .find(|(room, _)| room == "crypt")
            .unwrap();
        assert_eq!(as_released(&roomlog.get("state crypt"), &release), state);
        roomlog.get(&format!(
            "import {}",
            copy_of(&release, "export.jsonl", &database)
        ));
        holds_everything(&roomlog, &release);
        if !release.ends_with(FIRST) {
            holds_the_document(&roomlog);
        }
    }
}

#[test]
fn each_later_releases_schema_lock_is_a_base_for_this_one() {
    let database = TestDatabase::sqlite();
    let lock = concat!(env!("CARGO_MANIFEST_DIR"), "/../schemas/roomlog.lock.json");
    let roomlog = stock(&database).with("ROOMLOG_LOCK", lock);
    for release in releases()
        .iter()
        .filter(|release| !release.ends_with(FIRST))
    {
        let base = copy_of(release, "roomlog.lock.json", &database);
        roomlog.get(&format!("schema check --base {base}"));
    }
}
