//! `snapshots work`: pre-generating snapshots for the open releases.

use std::slice;

use roomlog_event_store::WorkerOptions;
use roomlog_snapshotter::{Pregenerator, Releases};
use serde_json::json;

use super::report::release_line;
use super::status::open_releases;
use crate::cli::context::{Context, OpenMode};
use crate::cli::output::{count, number};
use crate::cli::workers::run_workers;

/// The snapshots written, and the events folded for them.
pub(in crate::cli) struct Pregenerated {
    pub snapshots: u64,
    pub events: u64,
}

pub(in crate::cli) async fn pregenerate(
    context: &Context,
    options: WorkerOptions,
    until_idle: bool,
) -> anyhow::Result<Pregenerated> {
    let snapshots = context.snapshots(OpenMode::Write).await?;
    let open = open_releases(&Releases::of(&snapshots)).await?;
    let events_left = open.iter().map(|status| status.total.events_left).sum();
    let total = until_idle.then_some(events_left);
    let bar = context.progress("Pre-generating", "events", total);

    let mut worker = Pregenerator::new(&snapshots, options);
    let workers = slice::from_mut(&mut worker);
    let events = run_workers(snapshots.store(), workers, options, until_idle, &bar).await?;

    Ok(Pregenerated {
        snapshots: worker.written(),
        events,
    })
}

pub(super) async fn run(
    context: &Context,
    options: WorkerOptions,
    until_idle: bool,
) -> anyhow::Result<()> {
    let Pregenerated { snapshots, events } = pregenerate(context, options, until_idle).await?;

    let releases = context.releases(OpenMode::Write).await?;
    let mut open = open_releases(&releases).await?;
    open.retain(|status| status.release.suits(context.cartridges()));
    let pending: u64 = open.iter().map(|status| status.total.pending).sum();
    let failed: u64 = open.iter().map(|status| status.total.failed).sum();

    let mut text = format!(
        "Wrote {} from {}. ",
        count(snapshots, "snapshot"),
        count(events, "event")
    );
    if open.is_empty() {
        text += "No open release wants this binary's snapshots.";
    } else {
        let rooms = count(pending, "room");
        text += &format!("{rooms} pending, {} failed.", number(failed));
    }
    for status in &open {
        text += &format!("\n{}", release_line(&status.release));
    }

    let report = json!({
        "snapshots": snapshots,
        "events": events,
        "pending": pending,
        "failed": failed,
    });
    context.out.result(&report, text)?;
    Ok(())
}
