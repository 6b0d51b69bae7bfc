//! Rebuilds, and two versions at once.

use roomlog::serde_json::json;
use test_support::{TestDatabase, fields, on_both_backends};

use super::*;
use crate::support::*;

on_both_backends!(
    readers_see_complete_rows_through_a_rebuild_that_is_killed_halfway,
    a_new_version_takes_over_is_rolled_back_and_is_retired,
    the_old_build_parks_only_the_room_with_a_new_event_type,
    rebuilding_a_parked_room_says_no_however_many_are_parked,
);

fn states(binary: &Binary) -> Value {
    builds(binary)
        .iter()
        .map(|build| fields(build, ["version", "state"]))
        .collect()
}

/// Reads and writes until `work` ends. Every read must have all rooms, each with at least `floor`
/// events. Returns the number of events written.
fn under_reads_and_writes(binary: &Binary, floor: u64, work: impl FnOnce() + Send) -> u64 {
    std::thread::scope(|scope| {
        let (work, mut written) = (scope.spawn(work), 0);
        loop {
            binary.import(&earnings("room-0", 1));
            written += 1;
            let counts = column(binary, "events");
            assert!(
                counts.len() == ROOMS && counts.iter().all(|count| *count >= floor),
                "{counts:?}"
            );
            if work.is_finished() {
                return written;
            }
        }
    })
}

async fn readers_see_complete_rows_through_a_rebuild_that_is_killed_halfway(
    database: &TestDatabase,
) {
    const EVENTS: u64 = 50 * ROOMS as u64;
    let old = brisk(old(database));
    earn_everywhere(&old, 50);
    old.get("projections run --until-idle");

    let mut written = under_reads_and_writes(&old, 50, || {
        let _killed = old
            .with("LEDGER_STALL_AFTER", EVENTS * 2 / 3)
            .start("projections rebuild totals");
        wait_until("the rebuild was under way", || {
            builds(&old)
                .get(1)
                .is_some_and(|build| build["lag"].as_u64().unwrap() < EVENTS)
        });
    });
    assert_eq!(states(&old), json!([[1, "live"], [1, "building"]]));
    written += under_reads_and_writes(&old, 50, || {
        assert_eq!(old.get("projections rebuild totals")["done"], true)
    });

    old.get("projections run --until-idle");
    assert_eq!(states(&old), json!([[1, "live"]]));
    let counts = column(&old, "events");
    assert_eq!(
        (counts[0], &counts[1..]),
        (50 + written, &[50; ROOMS - 1][..])
    );
}

async fn a_new_version_takes_over_is_rolled_back_and_is_retired(database: &TestDatabase) {
    let (old, new) = (brisk(old(database)), brisk(new(database)));
    earn_everywhere(&old, 2);
    let _old_worker = old.start("projections run");
    wait_for_counts(&old, 2);
    assert_eq!(
        column(&new, "version"),
        [1; ROOMS],
        "until its own is built, the new binary reads the live version"
    );

    let new_worker = new.start("projections run");
    wait_until("version 2 took over", || {
        states(&old) == json!([[1, "standby"], [2, "live"]])
    });
    earn_everywhere(&new, 1);
    for (binary, version) in [(&old, 1), (&new, 2)] {
        wait_for_counts(binary, 3);
        assert_eq!(column(binary, "version"), [version; ROOMS]);
    }
    old.run("projections retire totals --version 2")
        .could_not_run(&["is live"]);

    assert_eq!(old.get("projections activate totals")["done"], true);
    drop(new_worker);
    // A new binary that starts again must not undo the rollback.
    new.get("projections run --until-idle");
    assert_eq!(states(&old), json!([[1, "live"], [2, "standby"]]));

    assert_eq!(
        old.get("projections retire totals --version 2")["rows"],
        ROOMS
    );
    assert_eq!(states(&old), json!([[1, "live"]]));
    earn_everywhere(&old, 1);
    wait_for_counts(&old, 4);
}

async fn the_old_build_parks_only_the_room_with_a_new_event_type(database: &TestDatabase) {
    let (old, new) = (brisk(old(database)), brisk(new(database)));
    new.import(
        &(earnings("a-taxed", 2) + &events("a-taxed", "Taxed", 1, "") + &earnings("a-taxed", 1)),
    );
    new.import(&earnings("b-plain", 3));
    assert_eq!(old.get("projections run --until-idle")["parked"], 1);
    let status = &builds(&old)[0];
    let parked = &status["parked_rooms"][0];
    assert_eq!(
        (fields(parked, ["room", "place"]), &status["lag"]),
        (json!(["a-taxed", "1@3"]), &json!(2))
    );
    assert!(
        parked["cause"].as_str().unwrap().contains("Taxed"),
        "{parked}"
    );

    assert_eq!(
        old.get("projections retry totals --room b-plain")["rooms"],
        0
    );
    assert_eq!(old.get("projections retry totals")["rooms"], 1);
    old.import(&earnings("b-plain", 2));
    old.get("projections run --until-idle");
    assert!(builds(&old)[0]["parked_rooms"][0]["attempts"].as_u64() > parked["attempts"].as_u64());
    assert_eq!(column(&old, "events"), [2, 5]);

    new.get("projections run --until-idle");
    assert_eq!(column(&new, "events"), [4, 5]);
}

async fn rebuilding_a_parked_room_says_no_however_many_are_parked(database: &TestDatabase) {
    let (old, new) = (brisk(old(database)), brisk(new(database)));
    let mut history = earnings("sound", 1);
    // One more than a status lists.
    for number in 0..=100 {
        let room = format!("room-{number:03}");
        history += &earnings(&room, 1);
        history += &events(&room, "Taxed", 1, "");
    }
    new.import(&history);
    assert_eq!(old.get("projections run --until-idle")["parked"], 101);

    for room in ["room-000", "room-100"] {
        let report = old.refused(&format!("projections rebuild totals --room {room}"));
        assert_eq!(report["done"], false);
    }
    let report = old.get("projections rebuild totals --room sound");
    assert_eq!(report["done"], true);
}
