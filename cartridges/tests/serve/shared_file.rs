//! Many writers and several processes on one SQLite file.

use std::io::{BufRead, BufReader};

use roomlog::serde_json::json;

use crate::support::*;

const WRITERS: usize = 50;
const TURNS: usize = 40;

/// All turns together write more than twice the bound.
const VALUE_BYTES: usize = 80_000;
const LOG_BOUND: u64 = 64 << 20;

fn history(room: &str, events: usize) -> String {
    let line = |number| {
        let data = json!({ "key": "k", "value": format!("{number:0200}") });
        format!(
            "{}\n",
            json!({ "room": room, "cartridge": "document", "type": "Set", "data": data })
        )
    };
    (0..events).map(line).collect()
}

#[test]
fn no_lock_error_reaches_a_user_and_the_log_stays_bounded_behind_a_stalled_export() {
    let database = TestDatabase::sqlite();
    let roomlog = stock(database.location());
    roomlog.import(&history("long", 30_000));
    roomlog.get("snapshots schedule --release next --all");
    let workers = ["projections run", "snapshots work"].map(|worker| roomlog.start(worker));
    let (host, gm) = hosting(database.location(), "--requests-a-second 100000");
    let mut export = roomlog.start("export --room long");
    let mut exported = BufReader::new(export.0.stdout.take().unwrap()).lines();
    exported.next().unwrap().unwrap();

    let log_size = || {
        std::fs::metadata(format!("{}-wal", database.location()))
            .unwrap()
            .len()
    };
    let write = |room: String| {
        host.create(&room, "document", &gm);
        let turn = |turn: usize| {
            let stored = host
                .command(
                    &room,
                    &gm,
                    &turn.to_string(),
                    &set("k", "x".repeat(VALUE_BYTES)),
                )
                .ok();
            assert_eq!(stored["at"], format!("1@{turn}"));
            log_size()
        };
        (1..=TURNS).map(turn).max().unwrap()
    };
    let largest_log = std::thread::scope(|scope| {
        let writers: Vec<_> = (0..WRITERS)
            .map(|writer| scope.spawn(move || write(format!("w{writer}"))))
            .collect();
        for round in 0..5 {
            assert_eq!(
                roomlog.import(&history(&format!("imported{round}"), 500))["events"],
                500
            );
            roomlog.get("state long");
        }
        writers
            .into_iter()
            .map(|writer| writer.join().unwrap())
            .max()
            .unwrap()
    });
    assert!(
        largest_log <= LOG_BOUND,
        "the write-ahead log grew to {largest_log} bytes"
    );

    assert_eq!(
        export.0.try_wait().unwrap(),
        None,
        "the export was not stalled"
    );
    assert_eq!(
        (exported.count() + 1, export.finish().status),
        (30_000, Some(0))
    );
    wait_until("the read models caught up", || {
        roomlog
            .list("projections status")
            .iter()
            .all(|it| it["lag"] == 0)
    });
    for worker in workers {
        worker.signal("TERM");
        let ran = worker.finish();
        assert!(
            ran.status == Some(0) && !ran.stderr.contains("locked"),
            "{ran:?}"
        );
    }
}
