//! The checks after a run.

use super::cluster::{Cluster, PROCESSES, ROOMS};
use super::history::History;
use super::journal::{Journal, has_timer_pending};
use crate::support::*;

/// Ends the processes, and panics unless everything holds.
pub fn check(mut cluster: Cluster, history: &History) -> Journal {
    settle(&mut cluster);
    let roomlog = cluster.roomlog();
    let journal = Journal::replay(&roomlog.list("export"));
    let problems = [
        history.problems(&journal),
        stored_problems(&roomlog, &journal),
    ]
    .concat();
    assert!(
        problems.is_empty(),
        "{} problems: {:#?}",
        problems.len(),
        &problems[..problems.len().min(20)]
    );
    journal
}

/// The hosts and workers that lived through the faults must catch up by themselves.
pub fn settle(cluster: &mut Cluster) {
    let roomlog = cluster.roomlog();
    for room in ROOMS {
        wait_until("every timer fired", || {
            !has_timer_pending(&roomlog.get(&format!("state {room}"))["state"])
        });
    }
    wait_until("the read models caught up", || {
        roomlog
            .list("projections status")
            .iter()
            .all(|build| build["lag"] == 0 && build["parked"] == 0)
    });
    cluster.assert_running();
    // A drain would snapshot every head, and leave no tail to check.
    for process in PROCESSES {
        cluster.stop(process, "KILL");
        cluster.wait_for_end(process);
    }
}

/// Where the hash chain is broken, or what was derived from the journal differs from it.
pub fn stored_problems(roomlog: &Binary, journal: &Journal) -> Vec<String> {
    let mut problems = Vec::new();
    for check in ["audit verify", "snapshots verify"] {
        let ran = roomlog.run(check);
        if ran.status != Some(0) {
            problems.push(format!("{check} failed: {ran:?}"));
        }
    }
    let mut snapshots = 0;
    for room in ROOMS {
        let [loaded, replayed] =
            ["", "--replay"].map(|how| roomlog.get(&format!("state {room} {how}")));
        snapshots += usize::from(!loaded["hydration"]["snapshot"].is_null());
        if [&loaded["state"], &replayed["state"]] != [journal.head(room); 2] {
            problems.push(format!(
                "a state differs from replay: {loaded} {replayed} {}",
                journal.head(room)
            ));
        }
    }
    if snapshots == 0 {
        problems.push("no room loads from a snapshot".into());
    }

    // A request that its client gave up on may have landed since the workers were seen to catch up.
    roomlog.get("projections run --until-idle");
    for name in ["activity", "rooms", "actors"] {
        let rows = || roomlog.list(&format!("projections query {name}"));
        let kept = rows();
        roomlog.get(&format!("projections rebuild {name}"));
        let rebuilt = rows();
        if kept != rebuilt || kept.is_empty() {
            problems.push(format!(
                "{name} differs from its rebuild: {kept:?} {rebuilt:?}"
            ));
        }
    }
    problems
}
