//! The projection `totals`, under workers that are real processes.

mod faults;
mod versions;

use roomlog::serde_json::Value;
use test_support::{Binary, Running, wait_until};

use crate::support::earnings;

/// Enough for every partition to have some.
const ROOMS: usize = 64;

fn brisk(binary: Binary) -> Binary {
    binary
        .with("ROOMLOG_LEASE", "1s")
        .with("ROOMLOG_POLL", "50ms")
}

fn earn_everywhere(binary: &Binary, count: usize) {
    binary.import(
        &(0..ROOMS)
            .map(|number| earnings(&format!("room-{number}"), count))
            .collect::<String>(),
    );
}

/// One field of every row that this binary reads.
fn column(binary: &Binary, field: &str) -> Vec<u64> {
    binary
        .list("projections query totals")
        .iter()
        .map(|row| row[field].as_u64().unwrap())
        .collect()
}

/// The status of each build of `totals`, oldest first.
fn builds(binary: &Binary) -> Vec<Value> {
    binary
        .list("projections status")
        .into_iter()
        .filter(|build| build["name"] == "totals")
        .collect()
}

/// How many partitions of the oldest build this worker holds.
fn share(status: &Value, worker: &Running) -> u64 {
    let (holders, prefix) = (
        status["holders"].as_object().unwrap(),
        format!("{}-", worker.0.id()),
    );
    holders
        .iter()
        .filter(|(holder, _)| holder.starts_with(&prefix))
        .map(|(_, held)| held.as_u64().unwrap())
        .sum()
}

fn wait_for_counts(binary: &Binary, count: u64) {
    wait_until("there was no lag", || {
        builds(binary).iter().all(|build| build["lag"] == 0)
    });
    assert_eq!(column(binary, "events"), [count; ROOMS]);
}
