//! A backup that is taken while a host writes carries on elsewhere, with no repair.

use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use roomlog_event_store::db::sql;
use test_support::{OwnPostgres, wait_until};

use crate::support::*;

const ROOMS: [&str; 3] = ["a", "b", "c"];

/// Short, since the backup holds the leases of workers that will never give them up.
const LEASE: &str = "2s";

fn at(location: &str) -> Binary {
    stock(&TestDatabase::sqlite())
        .with("ROOMLOG_DB", location)
        .with("ROOMLOG_LEASE", LEASE)
}

#[test]
fn a_dump_of_postgres_carries_on_in_a_fresh_cluster() {
    let (source, fresh, files) = (
        OwnPostgres::start(),
        OwnPostgres::start(),
        TestDatabase::sqlite(),
    );
    let dump = file(&files, "dump");
    let run = |command: &mut Command| assert!(command.status().unwrap().success(), "{command:?}");
    carries_on(source.url(), fresh.url(), || {
        run(source
            .program("pg_dump")
            .args(["--format=custom", "--file", &dump, source.url()]));
        run(fresh.program("pg_restore").args([
            "--single-transaction",
            "--no-owner",
            "--dbname",
            fresh.url(),
            &dump,
        ]));
    });
}

#[test]
fn a_copy_of_a_live_sqlite_file_carries_on() {
    let source = TestDatabase::sqlite();
    let copy = file(&source, "copy.db");
    carries_on(source.location(), &copy, || {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let read_only = roomlog_event_store::StoreOptions {
                read_only: true,
                ..Default::default()
            };
            let store = roomlog::Store::open_with(source.location(), &read_only)
                .await
                .unwrap();
            store
                .db()
                .read::<(i64,)>(sql("VACUUM INTO $1").bind(copy.as_str()))
                .await
                .unwrap();
        });
    });
}

fn carries_on(source: &str, copy: &str, back_up: impl FnOnce()) {
    let (source, copy, files) = (at(source), at(copy), TestDatabase::sqlite());
    let anchor = file(&files, "anchor");
    source.import(&campaigns(1, 300));
    for command in [
        "snapshots schedule --release r --all",
        "snapshots work --until-idle",
    ] {
        source.get(command);
    }
    source.get(&format!("audit anchor --out {anchor}"));
    let acknowledged = while_playing(&source, back_up);

    assert_eq!(
        copy.get(&format!("audit verify --anchor {anchor}"))["intact"],
        true
    );
    let (kept, all) = (copy.run("export").stdout, source.run("export").stdout);
    assert!(kept.len() < all.len() && kept.lines().all(|line| all.contains(line)));
    let loaded = copy.get("state campaign-1");
    assert_eq!(
        (&loaded["hydration"]["replayed"], &loaded["state"]),
        (&json!(0), &source.get("state campaign-1")["state"])
    );

    // The rooms still name the old host, which is gone.
    let (host, gm) = (Served::start(&copy, ""), token(&copy, "ann", "gm", ""));
    for room in ROOMS {
        assert_eq!(
            host.command(room, &gm, "c0", &set(0)).ok()["at"],
            "1@1",
            "a command id is remembered"
        );
        host.command(room, &gm, "new", &set(0)).ok();
    }
    drop(host);
    for command in [
        "projections run --until-idle",
        "snapshots work --until-idle",
        "snapshots verify",
        "audit verify",
    ] {
        copy.get(command);
    }
    for room in ROOMS {
        let (state, rows) = (
            copy.get(&format!("state {room}")),
            copy.list(&format!("projections query activity --room {room}")),
        );
        let events = rows[0]["events"].as_u64().unwrap();
        assert!(
            events > acknowledged,
            "{room} has {events} events, and {acknowledged} were there before the backup"
        );
        assert_eq!(
            (&state["at"], &state["hydration"]["replayed"]),
            (&json!(format!("1@{events}")), &json!(0))
        );
    }
}

/// Runs `back_up` while a host takes commands. Returns how many each room had acknowledged when it
/// began.
fn while_playing(roomlog: &Binary, back_up: impl FnOnce()) -> u64 {
    // The player goes as fast as it can, for as long as the backup takes.
    let host = Served::start(roomlog, "--requests-a-second 100000");
    let gm = token(roomlog, "ann", "gm", "");
    let rounds = AtomicU64::new(0);
    ROOMS
        .iter()
        .for_each(|room| host.create(room, "document", &gm));
    let played = || rounds.load(Ordering::SeqCst);
    std::thread::scope(|scope| {
        // Dropped even by a panic, so that the player always stops.
        let (_playing, stop) = std::sync::mpsc::channel::<()>();
        let (host, gm, rounds) = (&host, &gm, &rounds);
        scope.spawn(move || {
            while stop.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty) {
                for room in ROOMS {
                    host.command(room, gm, &format!("c{}", played()), &set(played()))
                        .ok();
                }
                rounds.fetch_add(1, Ordering::SeqCst);
            }
        });
        wait_until("play has begun", || played() >= 10);
        let before = played();
        back_up();
        let after = played();
        wait_until("play has gone on", || played() > after + 1);
        before
    })
}

fn set(value: u64) -> Value {
    json!({ "type": "Set", "key": "round", "value": value })
}
