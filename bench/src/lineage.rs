//! What branches cost.

use std::time::Instant;

use anyhow::{Result, ensure};
use roomlog::Origin;
use roomlog_core::{Commit, RequestDigest};
use roomlog_event_store::Appended;
use roomlog_snapshotter::Snapshots;
use workload::Board;

use crate::releasing::milliseconds;
use crate::replaying::replay;
use crate::report::Report;
use crate::{Bench, backends, fill};

const EVENTS_A_BRANCH: u64 = 200;
const UNDONE_A_BRANCH: u64 = 5;
const CHECKOUTS_A_RUN: u32 = 7;

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let branches = bench.size(1000);
    let expected = Board::after(branches * EVENTS_A_BRANCH);
    for (backend, database) in backends().await {
        let work = &format!("lineage, {backend}");
        let line = |room: &'static str| move |nth| fill::line(0, (room.into(), nth));
        let deep = (1..=branches).flat_map(|branch| {
            let end = branch * EVENTS_A_BRANCH;
            let undo = format!(r#"{{"room":"deep","checkout":"{branch}@{end}"}}"#);
            (end - EVENTS_A_BRANCH..end + UNDONE_A_BRANCH)
                .map(line("deep"))
                .chain([undo])
        });
        let flat = (0..expected.actions).map(line("flat"));
        let (snapshots, _) = fill::import(
            &database,
            deep.chain(flat).chain((0..100).map(line("short"))),
        )
        .await?;
        for room in (0..bench.runs).flat_map(|_| ["flat", "deep"]) {
            let started = Instant::now();
            ensure!(
                replay(snapshots.store(), room).await? == expected,
                "the {room} room has another state"
            );
            report.add(
                work,
                &format!("load of a {room} room"),
                "ms",
                milliseconds(started.elapsed()),
            );
        }
        for (room, length) in [("short", "short"), ("flat", "long")] {
            for sample in checkouts(&snapshots, room, bench.runs * CHECKOUTS_A_RUN).await? {
                report.add(
                    work,
                    &format!("checkout record in a {length} room"),
                    "ms",
                    sample,
                );
            }
        }
    }
    Ok(())
}

/// The time to store each checkout record, with its target's state already built, as a host has it.
async fn checkouts(snapshots: &Snapshots, room: &str, count: u32) -> Result<Vec<f64>> {
    let store = snapshots.store();
    let mut head = store.head(room).await?;
    let target = store
        .journal()
        .point(
            &store.journal().tree(&head).await?,
            head.at.with_seq(head.at.seq / 2),
        )
        .await?;
    let (mut state, mut samples) = (
        snapshots.replay(&head, target.at, &|_| {}).await?.state,
        Vec::new(),
    );
    for _ in 0..count {
        let (started, commit) = (
            Instant::now(),
            Commit::new(&fill::command_id(), RequestDigest::default())?,
        );
        let origin = Origin::new("gm", store.now());
        let prepared =
            roomlog_core::PreparedCheckout::new(commit, target.clone(), &mut state, &origin, None)?;
        let commit = prepared.confirm(&mut state, &origin)?;
        let append = commit.after(&head)?;
        head = append.head().clone();
        ensure!(
            store.appender().append(append).await? == Appended::Stored,
            "a checkout was not stored"
        );
        samples.push(milliseconds(started.elapsed()));
    }
    ensure!(
        store.head(room).await? == head,
        "the room lacks what was acknowledged"
    );
    Ok(samples)
}
