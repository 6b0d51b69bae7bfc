//! What branches cost.

use std::time::Instant;

use anyhow::{Result, ensure};
use roomlog::Origin;
use roomlog_core::{Commit, PreparedCheckout, RequestDigest};
use roomlog_event_store::Appended;
use roomlog_snapshotter::Snapshots;
use workload::Board;

use crate::bench::Bench;
use crate::fill;
use crate::game::replay;
use crate::report::{Report, milliseconds};

const EVENTS_A_BRANCH: u64 = 200;
const UNDONE_A_BRANCH: u64 = 5;
const CHECKOUTS_A_RUN: u32 = 7;

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let branches = bench.size(1000);
    let expected = Board::after(branches * EVENTS_A_BRANCH);
    for (backend, database) in fill::backends().await {
        let work = &format!("lineage, {backend}");
        let deep = (1..=branches).flat_map(branch_of_deep_room);
        let flat = (0..expected.actions).map(|nth| fill::line("flat", nth));
        let short = (0..100).map(|nth| fill::line("short", nth));
        let lines = deep.chain(flat).chain(short);
        let snapshots = fill::import(&database, lines).await?.snapshots;

        for _ in 0..bench.runs {
            for room in ["flat", "deep"] {
                let started = Instant::now();
                ensure!(
                    replay(snapshots.store(), room).await? == expected,
                    "the {room} room has another state"
                );
                let subject = format!("load of a {room} room");
                report.add(work, &subject, "ms", milliseconds(started.elapsed()));
            }
        }

        for (room, length) in [("short", "short"), ("flat", "long")] {
            let subject = format!("checkout record in a {length} room");
            for sample in checkouts(&snapshots, room, bench.runs * CHECKOUTS_A_RUN).await? {
                report.add(work, &subject, "ms", sample);
            }
        }
    }
    Ok(())
}

/// A branch's events, a few more, and the checkout that undoes those few.
fn branch_of_deep_room(branch: u64) -> impl Iterator<Item = String> {
    let end = branch * EVENTS_A_BRANCH;
    let undo = format!(r#"{{"room":"deep","checkout":"{branch}@{end}"}}"#);
    let events = end - EVENTS_A_BRANCH..end + UNDONE_A_BRANCH;
    events.map(|nth| fill::line("deep", nth)).chain([undo])
}

/// The time to store each checkout record, with its target's state already built, as a host has it.
async fn checkouts(snapshots: &Snapshots, room: &str, count: u32) -> Result<Vec<f64>> {
    let store = snapshots.store();
    let mut head = store.head(room).await?;
    let tree = store.journal().tree(&head).await?;
    let halfway = head.at.with_seq(head.at.seq / 2);
    let target = store.journal().point(&tree, halfway).await?;
    let mut state = snapshots.replay(&head, target.at, &|_| {}).await?.state;

    let mut samples = Vec::new();
    for _ in 0..count {
        let started = Instant::now();
        let commit = Commit::new(&fill::command_id(), RequestDigest::default())?;
        let origin = Origin::new("gm", store.now());
        let prepared = PreparedCheckout::new(commit, target.clone(), &mut state, &origin, None)?;
        let commit = prepared.confirm(&mut state, &origin)?;
        let append = commit.after(&head)?;
        head = append.head().clone();
        let appended = store.appender().append(append).await?;
        ensure!(appended == Appended::Stored, "a checkout was not stored");
        samples.push(milliseconds(started.elapsed()));
    }

    ensure!(
        store.head(room).await? == head,
        "the room lacks what was acknowledged"
    );
    Ok(samples)
}
